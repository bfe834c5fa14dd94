// A TCP load balancer that checks readiness, as the one in front of a cluster's API servers does.

package interop

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

type balancer struct {
	config *rest.Config
	mutex  sync.Mutex
	// By address.
	ready map[string]bool
}

func startBalancer(t *testing.T, c *cluster) *balancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	b := &balancer{config: configFrom(t, c.file("kubeconfig")), ready: map[string]bool{}}
	b.config.Host = "https://" + listener.Addr().String()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go b.relay(client)
		}
	}()
	return b
}

// add has the server probed for the rest of the test, and waits until it gets connections.
func (b *balancer) add(t *testing.T, s *apiServer) {
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			ready := s.ready(ctx) == nil
			cancel()
			b.mutex.Lock()
			b.ready[strings.TrimPrefix(s.config.Host, "https://")] = ready
			b.mutex.Unlock()
		}
	}()
	b.await(t, s)
}

func (b *balancer) await(t *testing.T, s *apiServer) {
	eventually(t, func() error {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		return unless(b.ready[strings.TrimPrefix(s.config.Host, "https://")], "%s is not in service", s.config.Host)
	})
}

// client has connections of its own.
func (b *balancer) client() kubernetes.Interface {
	config := rest.CopyConfig(b.config)
	config.Dial = (&net.Dialer{}).DialContext
	return kubernetes.NewForConfigOrDie(config)
}

func (b *balancer) relay(client net.Conn) {
	defer client.Close()
	var addresses []string
	b.mutex.Lock()
	for address, ready := range b.ready {
		if ready {
			addresses = append(addresses, address)
		}
	}
	b.mutex.Unlock()
	if len(addresses) == 0 {
		return
	}
	server, err := net.Dial("tcp", addresses[rand.IntN(len(addresses))])
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
