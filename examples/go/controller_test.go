package greeter

import (
	"context"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func TestGreetingGetsAConfigMap(t *testing.T) {
	api, ctx := startOperator(t), t.Context()
	greeting := &Greeting{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "world"}}
	if err := api.Create(ctx, greeting); !apierrors.IsInvalid(err) {
		t.Fatalf("a Greeting for nobody: %v", err)
	}

	greeting.Spec.Name = "world"
	check(t, api.Create(ctx, greeting))
	key, card := client.ObjectKeyFromObject(greeting), &corev1.ConfigMap{}
	greets := func() bool { return api.Get(ctx, key, card) == nil && card.Data["text"] == "Hello, world!" }
	eventually(t, greets)
	eventually(t, func() bool { return api.Get(ctx, key, greeting) == nil && greeting.Status.ObservedGeneration == 1 })

	// What the operator owns comes back.
	check(t, api.Delete(ctx, card))
	eventually(t, greets)
}

func startOperator(t *testing.T) client.Client {
	ctrl.SetLogger(logr.Discard())
	environment := &envtest.Environment{CRDDirectoryPaths: []string{"crd.yaml"}, ErrorIfCRDPathMissing: true}
	config, err := environment.Start()
	check(t, err)
	t.Cleanup(func() { check(t, environment.Stop()) })

	manager, err := ctrl.NewManager(config, ctrl.Options{Metrics: metrics.Options{BindAddress: "0"}})
	check(t, err)
	check(t, Register(manager))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { check(t, <-stopped) })

	api, err := client.New(config, client.Options{Scheme: manager.GetScheme()})
	check(t, err)
	return api
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	check(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return holds(), nil }))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
