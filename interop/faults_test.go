// What client-go makes of the faults that `keelson run` injects.

package interop

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
)

// TestFaults runs itself again, under `keelson run`.
func TestFaults(t *testing.T) {
	if os.Getenv("UNDER_FAULTS") == "" {
		strikes := map[string]string{
			"conflict,resource=configmaps,times=2": "2 requests",
			"throttle=0,verb=create,times=3":       "3 requests",
			"throttle=1,resource=secrets":          "1 request",
			"delay=1h,verb=get,resource=services":  "1 request",
			"expire,resource=configmaps,times=2":   "2 requests",
			"conflict,resource=deployments.apps":   "0 requests",
		}
		arguments := []string{"run"}
		for fault := range strikes {
			arguments = append(arguments, "--fault="+fault)
		}
		output, code := run(t, []string{"UNDER_FAULTS=1"}, keelson(), append(arguments, "--", os.Args[0], "-test.run=^TestFaults$")...)
		check(t, unless(code == 0, "%s", output))
		for fault, count := range strikes {
			check(t, unless(strings.Contains(output, fault+" struck "+count+"\n"), "%s:\n%s", fault, output))
		}
		return
	}
	ctx, core := t.Context(), kubernetes.NewForConfigOrDie(configFrom(t, os.Getenv("KUBECONFIG"))).CoreV1()
	maps := core.ConfigMaps("default")

	// The client waits and tries again by itself.
	object, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	check(t, err)
	err = core.RESTClient().Get().Resource("secrets").MaxRetries(0).Do(ctx).Error()
	seconds, _ := apierrors.SuggestsClientDelay(err)
	check(t, unless(apierrors.IsTooManyRequests(err) && seconds == 1, "%v", err))

	tries := 0
	check(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		tries++
		_, err := maps.Update(ctx, object, metav1.UpdateOptions{})
		return err
	}))
	check(t, unless(tries == 3, "%d tries", tries))

	err = core.RESTClient().Get().Namespace("default").Resource("services").Name("kubernetes").Param("timeout", "20ms").Do(ctx).Error()
	check(t, unless(apierrors.IsTimeout(err), "%v", err))

	watcher, err := maps.Watch(ctx, metav1.ListOptions{ResourceVersion: object.ResourceVersion})
	check(t, err)
	event := <-watcher.ResultChan()
	check(t, unless(event.Type == watch.Error && apierrors.IsResourceExpired(apierrors.FromObject(event.Object)), "%v", event))

	// An informer lists again.
	var lists atomic.Int32
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			lists.Add(1)
			return maps.List(ctx, options)
		},
		WatchFuncWithContext: maps.Watch,
	}
	go cache.NewSharedInformer(source, object, 0).RunWithContext(ctx)
	eventually(t, func() error { return unless(lists.Load() == 2, "%d lists", lists.Load()) })
}
