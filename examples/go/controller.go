// Package greeter is an operator that keeps a ConfigMap for each Greeting.
package greeter

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type reconciler struct{ client.Client }

// Register adds the operator to a manager.
func Register(manager ctrl.Manager) error {
	AddToScheme(manager.GetScheme())
	return ctrl.NewControllerManagedBy(manager).
		For(&Greeting{}).
		Owns(&corev1.ConfigMap{}).
		Complete(reconciler{manager.GetClient()})
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var greeting Greeting
	if err := r.Get(ctx, request.NamespacedName, &greeting); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	card := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: greeting.Namespace, Name: greeting.Name}}
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, card, func() error {
		card.Data = map[string]string{"text": fmt.Sprintf("%s, %s!", greeting.Spec.Salutation, greeting.Spec.Name)}
		return ctrl.SetControllerReference(&greeting, card, r.Scheme())
	})
	if err != nil {
		return ctrl.Result{}, err
	}
	greeting.Status.ObservedGeneration = greeting.Generation
	return ctrl.Result{}, r.Status().Update(ctx, &greeting)
}
