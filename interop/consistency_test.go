// Campaigns in which clients record all that they see while faults strike. `cargo xtask faults` runs them.

package interop

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

var (
	historySeed       = flag.Uint64("history.seed", 1, "picks the requests and the faults, but not their timing")
	historyFaults     = flag.Int("history.faults", 0, "how many faults at least; 0 skips the campaigns")
	historyOperations = flag.Int("history.operations", 0, "how many checked operations at least")
	historyLongest    = flag.Duration("history.longest", 12*time.Second, "how long a fault on etcd may last")
	historyReport     = flag.String("history.report", "", "a file for the counts, in JSON")
)

// A campaign is a series of rounds. Each has a namespace of its own, and is checked by itself.
type campaign struct {
	t       *testing.T
	servers []*apiServer
	random  *rand.Rand
	counts  map[string]int
	checked map[historyVerb]int
	// How each round ended, by namespace. It leaves out what a write in doubt may still change.
	endings map[string]map[int]version
	// Whether a write can take effect after its server has given it up.
	hasLateWrites bool
	// Stands between the clients and the servers, until a round is being closed.
	bug func(*http.Request, http.RoundTripper) (*http.Response, error)
}

func newCampaign(t *testing.T, servers ...*apiServer) *campaign {
	return &campaign{t: t, servers: servers, random: rand.New(rand.NewPCG(*historySeed, 0)),
		counts: map[string]int{}, checked: map[historyVerb]int{}, endings: map[string]map[int]version{}}
}

func prepareCampaign(t *testing.T) {
	if *historyFaults == 0 {
		t.Skip("`cargo xtask faults` runs this")
	}
	// client-go would log each connection that a fault breaks.
	klog.SetLogger(logr.Discard())
}

func serveOnDisk(t *testing.T, data string) *apiServer {
	return credentialsOnly(t).serve(t, keelson(), freePort(t), "--data-dir="+data, "--advertise-address=127.0.0.1")
}

func TestHistoryOnDisk(t *testing.T) {
	prepareCampaign(t)
	data := t.TempDir()
	s := serveOnDisk(t, data)
	c := newCampaign(t, s)
	stopBallast := keepCheckpointing(t, s)
	// Of those that strike a server which is ready.
	const during, outside = "kills during a checkpoint", "kills between checkpoints"
	between := min(max(*historyOperations / *historyFaults, 200), 1500)
	c.run(func(r *round) {
		for range 3 {
			r.await(c.random.IntN(2 * between))
			// The kills are spread over the operations.
			if done, wanted := c.counts["checked operations"], *historyOperations; done < wanted && c.counts["kills"]*wanted > done*(*historyFaults) {
				continue
			}
			// Checkpoints are brief, so few kills would meet one by chance.
			if c.random.IntN(4) == 0 {
				awaitCheckpoint(data)
			}
			// One kill in four is followed by another, while the server starts.
			for isFirst := true; isFirst || c.random.IntN(4) == 0; isFirst = false {
				s.mustBeRunning(t)
				s.kill()
				if isFirst {
					c.counts[map[bool]string{true: during, false: outside}[isCheckpointing(data)]]++
				}
				c.counts["kills"]++
				c.counts["faults"]++
				s.relaunch(t, s.command)
				time.Sleep(time.Duration(c.random.IntN(60)) * time.Millisecond)
			}
			s.awaitReady(t)
		}
	})
	stopBallast(c.counts)
	check(t, unless(*historyFaults < 100 || min(c.counts[during], c.counts[outside]) > 0, "the kills do not test checkpoints: %v", c.counts))
	c.report()
}

// run plays rounds until the counts are reached. `strike` must leave everything running.
func (c *campaign) run(strike func(*round)) {
	calm := c.play(func(r *round) { r.await(300) })
	check(c.t, c.judge(calm))
	// On a busy machine etcd has elections of its own.
	if !c.hasLateWrites {
		check(c.t, checkNothingFailed(calm))
	}
	for reported := time.Now(); c.counts["faults"] < *historyFaults || c.counts["checked operations"] < *historyOperations; {
		check(c.t, c.judge(c.play(strike)))
		if time.Since(reported) > time.Minute {
			reported = time.Now()
			c.checkEndings()
			fmt.Printf("%d faults, %d checked operations\n", c.counts["faults"], c.counts["checked operations"])
		}
	}
	c.checkEndings()
	check(c.t, checkVerbs(c.checked))
	check(c.t, unless(c.counts["watches resumed"] > 0, "no watch was resumed"))
	for _, s := range c.servers {
		check(c.t, unless(!bytes.Contains(s.log(c.t), []byte("panicked")), "a server has panicked"))
	}
}

func checkNothingFailed(h *history) error {
	return unless(len(h.failures) == 0, "with no fault there are %v", h.failures)
}

// checkVerbs finds a verb that mostly fails, which no other checker minds. Each is at least a tenth of the requests.
func checkVerbs(checked map[historyVerb]int) error {
	all := 0
	for _, count := range checked {
		all += count
	}
	for _, verb := range historyVerbs {
		if checked[verb] <= all/50 {
			return fmt.Errorf("too few answers to a %s: %v", verb, checked)
		}
	}
	return nil
}

func (c *campaign) report() {
	report, err := json.Marshal(c.counts)
	check(c.t, err)
	c.t.Logf("%s", report)
	if *historyReport != "" {
		check(c.t, os.WriteFile(*historyReport, report, 0o600))
	}
}

func (c *campaign) judge(h *history) error {
	if err := checkLinearizable(h, true); err != nil {
		return fmt.Errorf("%s: %w", h.namespace, err)
	}
	if err := checkWatches(h); err != nil {
		return fmt.Errorf("%s: %w", h.namespace, err)
	}
	ending := map[int]version{}
	for key, version := range h.ending.objects {
		ending[key] = version
	}
	for _, o := range h.operations {
		if o.outcome != inDoubt {
			c.counts["checked operations"]++
			c.checked[o.verb]++
			continue
		}
		c.counts["writes in doubt"]++
		if c.hasLateWrites {
			delete(ending, o.key)
		}
	}
	c.endings[h.namespace] = ending
	for what, count := range h.failures {
		c.counts[what] += count
	}
	for _, s := range h.streams {
		c.counts["checked watch events"] += len(s.events)
		c.counts["watches resumed"] += s.resumptions
		if s.hasExpired {
			c.counts["watches that expired"]++
		}
	}
	return nil
}

// checkEndings finds what a later fault has done to an earlier round.
func (c *campaign) checkEndings() {
	var list *corev1.ConfigMapList
	eventually(c.t, func() (err error) {
		list, err = c.servers[0].client.CoreV1().ConfigMaps("").List(c.t.Context(), metav1.ListOptions{LabelSelector: "side"})
		return err
	})
	found := map[string]map[int]version{}
	for _, object := range list.Items {
		if found[object.Namespace] == nil {
			found[object.Namespace] = map[int]version{}
		}
		found[object.Namespace][keyOf(&object)] = versionOf(&object)
	}
	for namespace, ending := range c.endings {
		for key, wanted := range ending {
			check(c.t, unless(found[namespace][key] == wanted, "%s ended with %v at key %d, and now has %v", namespace, wanted, key, found[namespace][key]))
		}
	}
}
