// client-go's informers and leader election, in protobuf.

package interop

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestInformer(t *testing.T) {
	for _, streaming := range []bool{false, true} {
		t.Run(fmt.Sprint("streaming list ", streaming), func(t *testing.T) {
			featurestesting.SetFeatureDuringTest(t, features.WatchListClient, streaming)
			c := startCluster(t)
			write := func(verb, name, text string) {
				configMaps := c.admin.CoreV1().ConfigMaps("default")
				object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"text": text}}
				var err error
				switch verb {
				case "add":
					_, err = configMaps.Create(t.Context(), object, metav1.CreateOptions{})
				case "update":
					_, err = configMaps.Update(t.Context(), object, metav1.UpdateOptions{})
				case "delete":
					err = configMaps.Delete(t.Context(), name, metav1.DeleteOptions{})
				}
				check(t, err)
			}
			write("add", "a", "one")

			client, traffic := c.observedClient(t)
			events := watchConfigMaps(t, client)
			receive(t, events, "add a one")
			for _, change := range [][]string{{"add", "b", "two"}, {"update", "a", "three"}, {"delete", "b", "two"}} {
				write(change[0], change[1], change[2])
				receive(t, events, strings.Join(change, " "))
			}
			// client-go falls back to a list in silence when streaming fails.
			lists := traffic.lists.Load()
			check(t, unless((lists == 0) == streaming, "the informer sent %d lists", lists))

			c.server.kill()
			c.start(t)
			write("add", "c", "four")
			receive(t, events, "add c four")
		})
	}
}

func watchConfigMaps(t *testing.T, client kubernetes.Interface) <-chan string {
	events := make(chan string, 16)
	report := func(verb string, object any) {
		configMap := object.(*corev1.ConfigMap)
		events <- fmt.Sprint(verb, " ", configMap.Name, " ", configMap.Data["text"])
	}
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace("default"))
	_, err := factory.Core().V1().ConfigMaps().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { report("add", object) },
		DeleteFunc: func(object any) { report("delete", object) },
		UpdateFunc: func(old, object any) {
			// A new list repeats what has not changed.
			if old.(metav1.Object).GetResourceVersion() != object.(metav1.Object).GetResourceVersion() {
				report("update", object)
			}
		},
	})
	check(t, err)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	return events
}

func TestLeaderElection(t *testing.T) {
	c := startCluster(t)
	client, _ := c.observedClient(t)
	leaders := make(chan string, 8)
	resign := map[string]func(){}
	for _, name := range []string{"a", "b", "c"} {
		ctx, cancel := context.WithCancel(t.Context())
		stopped := make(chan struct{})
		resign[name] = func() {
			cancel()
			<-stopped
		}
		go leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: "default", Name: "election"},
				Client:     client.CoordinationV1(),
				LockConfig: resourcelock.ResourceLockConfig{Identity: name},
			},
			LeaseDuration: time.Hour, RenewDeadline: patience, RetryPeriod: 20 * time.Millisecond,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(context.Context) { leaders <- name },
				OnStoppedLeading: func() { close(stopped) },
			},
		})
	}

	leases := c.admin.CoordinationV1().Leases("default")
	for term := range int32(len(resign)) {
		leader := receive(t, leaders, "a", "b", "c")
		elected := time.Now()
		eventually(t, func() error {
			lease, err := leases.Get(t.Context(), "election", metav1.GetOptions{})
			check(t, err)
			spec := lease.Spec
			check(t, unless(*spec.HolderIdentity == leader && *spec.LeaseTransitions == term && len(leaders) == 0,
				"%s does not lead alone in term %d: %v", leader, term, &spec))
			return unless(spec.RenewTime.Sub(elected) > 100*time.Millisecond, "%s does not renew", leader)
		})
		// ReleaseOnCancel would race with a renewal that is still on its way.
		resign[leader]()
		_, err := leases.Patch(t.Context(), "election", types.MergePatchType, []byte(`{"spec": {"holderIdentity": ""}}`), metav1.PatchOptions{})
		check(t, err)
	}
}

// receive takes the next value, which must be one of those wanted.
func receive(t *testing.T, channel <-chan string, wanted ...string) (found string) {
	t.Helper()
	select {
	case found = <-channel:
	case <-time.After(patience):
	}
	check(t, unless(slices.Contains(wanted, found), "received %q, not %q", found, wanted))
	return found
}

type traffic struct {
	http.RoundTripper
	lists, notProtobuf atomic.Int32
}

// observedClient fails the test if any answer to it is not protobuf.
func (c *cluster) observedClient(t *testing.T) (kubernetes.Interface, *traffic) {
	seen := &traffic{}
	config := configFrom(t, c.file("kubeconfig"))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		seen.RoundTripper = next
		return seen
	})
	t.Cleanup(func() { check(t, unless(seen.notProtobuf.Load() == 0, "some answers were not protobuf")) })
	return kubernetes.NewForConfigOrDie(config), seen
}

func (seen *traffic) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet && !request.URL.Query().Has("watch") {
		seen.lists.Add(1)
	}
	response, err := seen.RoundTripper.RoundTrip(request)
	if err == nil && !strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		seen.notProtobuf.Add(1)
	}
	return response, err
}
