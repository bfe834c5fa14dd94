// A TCP relay that can hold traffic back, as a broken network does, and deliver it late.

package interop

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

type partition struct {
	url     string
	changed *sync.Cond
	// Its arguments are the first bytes that the caller sent, and the direction.
	holds func(opening []byte, isAnswer bool) bool
	// Counts the times that held traffic was thrown away.
	resets int
}

func startPartition(t *testing.T, target string) *partition {
	p := &partition{url: loopbackURL(t, "http"), changed: sync.NewCond(&sync.Mutex{})}
	listener, err := net.Listen("tcp", strings.TrimPrefix(p.url, "http://"))
	check(t, err)
	t.Cleanup(func() {
		_ = listener.Close()
		p.mend(true)
	})
	go func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			go p.join(caller, strings.TrimPrefix(target, "http://"))
		}
	}()
	return p
}

func (p *partition) hold(holds func(opening []byte, isAnswer bool) bool) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	p.holds = holds
}

// mend delivers what was held, even if its sender has hung up since, or else breaks those connections.
func (p *partition) mend(resets bool) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	p.holds = nil
	if resets {
		p.resets++
	}
	p.changed.Broadcast()
}

func (p *partition) join(caller net.Conn, target string) {
	server, err := net.Dial("tcp", target)
	if err != nil {
		caller.Close()
		return
	}
	first := make([]byte, 4096)
	length, _ := caller.Read(first)
	opening := bytes.Clone(first[:length])
	go p.carry(caller, server, nil, opening, true)
	p.carry(server, caller, opening, opening, false)
}

func (p *partition) carry(to, from net.Conn, chunk, opening []byte, isAnswer bool) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		p.changed.L.Lock()
		resets, wasHeld := p.resets, false
		for len(chunk) > 0 && p.holds != nil && p.holds(opening, isAnswer) {
			wasHeld = true
			p.changed.Wait()
		}
		isReset := p.resets != resets
		p.changed.L.Unlock()
		if isReset {
			return
		}
		if _, err := to.Write(chunk); err != nil {
			return
		}
		if wasHeld {
			// A late request has its effect before the news that its sender gave it up.
			time.Sleep(50 * time.Millisecond)
		}
		length, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunk = buffer[:length]
	}
}
