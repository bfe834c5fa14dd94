// The campaign on three servers over three etcd members, with a relay on every path between them.

package interop

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

type etcdCampaign struct {
	*campaign
	members [3]*etcd
	// By server, and then by member.
	links [3][3]*partition
	// What each member's peers call.
	peers [3]*partition
}

// A fault strikes the server or the member with a number, and returns its cure.
type etcdFault struct {
	countsAs string
	strike   func(c *etcdCampaign, n int) (cure func())
}

var etcdFaults = []etcdFault{
	{"kills", func(c *etcdCampaign, n int) func() { return c.kill(c.members[n].daemon, c.members[n].command) }},
	{"pauses", func(c *etcdCampaign, n int) func() { return c.pause(c.servers[n].daemon) }},
	{"partitions", func(c *etcdCampaign, n int) func() { return c.cut(c.links[n][:]...) }},
	{"kills", func(c *etcdCampaign, n int) func() { return c.kill(c.servers[n].daemon, c.servers[n].command) }},
	{"pauses", func(c *etcdCampaign, n int) func() { return c.pause(c.members[n].daemon) }},
	{"partitions", (*etcdCampaign).isolate},
	{"partitions", func(c *etcdCampaign, n int) func() { return c.cut(c.links[0][n], c.links[1][n], c.links[2][n]) }},
}

func TestHistoryOnEtcd(t *testing.T) {
	prepareCampaign(t)
	c := startEtcdCampaign(t)
	var deck []int
	c.run(func(r *round) {
		r.await(c.random.IntN(300))
		// Two at once, at different numbers. They can take the quorum away.
		var cures []func()
		first := c.random.IntN(3)
		for n := range 1 + c.random.IntN(2) {
			if len(deck) == 0 {
				deck = c.random.Perm(len(etcdFaults))
			}
			fault := etcdFaults[deck[0]]
			cures, deck = append(cures, fault.strike(c, (first+n)%3)), deck[1:]
			c.counts[fault.countsAs]++
			c.counts["faults"]++
		}
		// Most are over before a call to etcd times out, and some after.
		time.Sleep(min(time.Duration(c.random.Int64N(int64(*historyLongest)))>>(2*c.random.IntN(2))*3/2, *historyLongest))
		if c.counts["rounds"]%2 == 0 {
			c.compact((first + 2) % 3)
		}
		for _, cure := range cures {
			cure()
		}
		c.awaitAll()
		r.await(200)
	})
	c.report()
}

func startEtcdCampaign(t *testing.T) *etcdCampaign {
	c, credentials := &etcdCampaign{campaign: newCampaign(t)}, credentialsOnly(t)
	c.hasLateWrites = true
	var listening, advertised [3]string
	for n := range c.peers {
		listening[n] = loopbackURL(t, "http")
		c.peers[n] = startPartition(t, listening[n])
		advertised[n] = fmt.Sprintf("m%d=%s", n, c.peers[n].url)
	}
	for n := range c.members {
		c.members[n] = prepareEtcd(t, etcd36(t), fmt.Sprint("m", n), c.peers[n].url, "--initial-cluster="+strings.Join(advertised[:], ","),
			"--listen-peer-urls="+listening[n], "--heartbeat-interval=50", "--election-timeout=500", "--log-level=error")
		c.members[n].launch(t)
	}
	for n := range c.links {
		c.members[n].await(t)
		var urls []string
		for m, member := range c.members {
			c.links[n][m] = startPartition(t, member.url)
			urls = append(urls, c.links[n][m].url)
		}
		c.servers = append(c.servers, credentials.serve(t, keelson(), freePort(t), "--etcd-servers="+strings.Join(urls, ","),
			"--etcd-compaction-interval=5s", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"))
	}
	return c
}

func (c *etcdCampaign) kill(d *daemon, command []string) func() {
	d.mustBeRunning(c.t)
	d.kill()
	return func() { d.relaunch(c.t, command) }
}

func (c *etcdCampaign) pause(d *daemon) func() {
	check(c.t, d.process.Signal(syscall.SIGSTOP))
	return func() { check(c.t, d.process.Signal(syscall.SIGCONT)) }
}

// cut holds the requests, the answers, or both.
func (c *etcdCampaign) cut(links ...*partition) func() {
	way, resets := c.random.IntN(3), c.random.IntN(2) == 0
	for _, link := range links {
		link.hold(func(_ []byte, isAnswer bool) bool { return way == 2 || isAnswer == (way == 1) })
	}
	return func() {
		for _, link := range links {
			link.mend(resets)
		}
	}
}

// isolate parts a member from its peers, and not from the servers. A member names its URL in each call.
func (c *etcdCampaign) isolate(n int) func() {
	for m, peer := range c.peers {
		peer.hold(func(opening []byte, _ bool) bool { return m == n || bytes.Contains(opening, []byte(c.peers[n].url)) })
	}
	return func() {
		for _, peer := range c.peers {
			peer.mend(false)
		}
	}
}

// compact drops all history, unless the member has no quorum.
func (c *etcdCampaign) compact(n int) {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
	defer cancel()
	if latest, err := c.members[n].Get(ctx, "none"); err == nil {
		if _, err := c.members[n].Compact(ctx, latest.Header.Revision); err == nil {
			c.counts["compactions"]++
		}
	}
}

func (c *etcdCampaign) awaitAll() {
	for n, member := range c.members {
		eventually(c.t, func() error {
			member.mustBeRunning(c.t)
			ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
			defer cancel()
			_, err := member.Get(ctx, "none")
			return err
		})
		c.servers[n].awaitReady(c.t)
	}
}
