// An operator built on controller-runtime, which keeps a ConfigMap for each Banner and serves the kind's webhooks.

package interop

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const (
	bannerFinalizer = "signs.example.com/take-down"
	// The operator keeps its finalizer on a deleted Banner for as long as that has this label.
	pinnedLabel = "pinned"
)

// startBannerOperator installs the operator, and runs it with only the rights of its role.
func (c *cluster) startBannerOperator(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	check(t, err)
	port := freePort(t)
	webhooks := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, TLSOpts: []func(*tls.Config){
		func(config *tls.Config) {
			config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }
		},
	}})

	installation, err := os.ReadFile("testdata/banners.yaml")
	check(t, err)
	blanks := strings.NewReplacer("${URL}", fmt.Sprint("https://127.0.0.1:", port), "${CA}", base64.StdEncoding.EncodeToString(certificate))
	c.expect(t, 0, "kubectl create -f "+manifest(t, "%s", blanks.Replace(string(installation))))
	c.expect(t, 0, "kubectl wait crd/banners.signs.example.com --for=condition=Established --timeout=3m")

	// The logger and the controllers' names belong to the process, which may run this test again.
	ctrl.SetLogger(logr.Discard())
	skipNameValidation := true
	manager, err := ctrl.NewManager(operatorConfigFrom(t, c.kubeconfigOf(t, "banner-operator")), ctrl.Options{
		Scheme:                 bannerScheme(),
		Logger:                 logr.FromSlogHandler(slog.NewTextHandler(createLog(t, "operator"), nil)),
		Controller:             config.Controller{SkipNameValidation: &skipNameValidation},
		WebhookServer:          webhooks,
		Metrics:                metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress: "0",
	})
	check(t, err)
	operator := bannerOperator{manager.GetClient()}
	check(t, ctrl.NewWebhookManagedBy(manager).For(&bannerV2{}).WithDefaulter(operator).WithValidator(operator).Complete())
	check(t, ctrl.NewControllerManagedBy(manager).For(&bannerV2{}).Owns(&corev1.ConfigMap{}).
		Complete(reconcile.AsReconciler(manager.GetClient(), operator)))

	ended := make(chan error)
	go func() { ended <- manager.Start(t.Context()) }()
	t.Cleanup(func() { check(t, <-ended) })
	eventually(t, func() error { return webhooks.StartedChecker()(nil) })
}

// operatorConfigFrom leaves the encoding to controller-runtime: protobuf for built-in kinds, and JSON for custom ones.
func operatorConfigFrom(t *testing.T, kubeconfig string) *rest.Config {
	config := configFrom(t, kubeconfig)
	config.ContentType, config.AcceptContentTypes = "", ""
	return config
}

type bannerOperator struct{ client.Client }

func (o bannerOperator) Reconcile(ctx context.Context, banner *bannerV2) (ctrl.Result, error) {
	if banner.DeletionTimestamp != nil {
		return ctrl.Result{}, o.takeDown(ctx, banner)
	}
	return ctrl.Result{}, o.hang(ctx, banner)
}

func (o bannerOperator) hang(ctx context.Context, banner *bannerV2) error {
	if controllerutil.AddFinalizer(banner, bannerFinalizer) {
		if err := o.Update(ctx, banner); err != nil {
			return err
		}
	}
	owned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: banner.Namespace, Name: banner.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, o, owned, func() error {
		owned.Data = map[string]string{"look": banner.Spec.Color + " " + banner.Spec.size()}
		return ctrl.SetControllerReference(banner, owned, o.Scheme())
	})
	if err != nil {
		return err
	}
	return o.report(ctx, banner, "Hanging")
}

func (o bannerOperator) takeDown(ctx context.Context, banner *bannerV2) error {
	if metav1.HasLabel(banner.ObjectMeta, pinnedLabel) {
		return o.report(ctx, banner, "Pinned")
	}
	if controllerutil.RemoveFinalizer(banner, bannerFinalizer) {
		return o.Update(ctx, banner)
	}
	return nil
}

func (o bannerOperator) report(ctx context.Context, banner *bannerV2, phase string) error {
	status := bannerStatus{phase, banner.Generation}
	if banner.Status == status {
		return nil
	}
	banner.Status = status
	return o.Status().Update(ctx, banner)
}

func (bannerOperator) Default(_ context.Context, object runtime.Object) error {
	spec := &object.(*bannerV2).Spec
	spec.Color = cmp.Or(spec.Color, "white")
	return nil
}

func (bannerOperator) ValidateCreate(_ context.Context, object runtime.Object) (warnings admission.Warnings, _ error) {
	spec := object.(*bannerV2).Spec
	if spec.Height > spec.Width {
		warnings = append(warnings, spec.size()+" is taller than wide")
	}
	return warnings, unless(spec.Height <= 10, "no wall is %d high", spec.Height)
}

func (bannerOperator) ValidateUpdate(_ context.Context, old, object runtime.Object) (admission.Warnings, error) {
	from, to := old.(*bannerV2).Spec.size(), object.(*bannerV2).Spec.size()
	return nil, unless(from == to, "cannot resize from %s to %s", from, to)
}

func (bannerOperator) ValidateDelete(_ context.Context, object runtime.Object) (admission.Warnings, error) {
	return admission.Warnings{object.(*bannerV2).Spec.size() + " comes down"}, nil
}
