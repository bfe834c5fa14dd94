// A stand-in for a kubelet. It has a node's credentials and nothing more, and runs no container.

package interop

import (
	"context"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

const nodeName = "worker"

func (c *cluster) startNode(t *testing.T) {
	ctx := t.Context()
	client := kubernetes.NewForConfigOrDie(configFrom(t, c.kubeconfigOf(t, "system:node:"+nodeName, "system:nodes")))
	_, err := client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName},
		Status: corev1.NodeStatus{
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Capacity: corev1.ResourceList{
				"cpu": resource.MustParse("8"), "memory": resource.MustParse("32Gi"), "pods": resource.MustParse("110"),
			},
		},
	}, metav1.CreateOptions{})
	check(t, err)
	leases := client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}, metav1.CreateOptions{})
	check(t, err)

	// Both loops drop their errors and try again, since the server may be down.
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if lease, err := leases.Get(ctx, lease.Name, metav1.GetOptions{}); err == nil {
			lease.Spec.RenewTime = &metav1.MicroTime{Time: time.Now()}
			_, _ = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
	}, 2*time.Second)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodeName}); err == nil {
			for _, pod := range pods.Items {
				advance(ctx, client, &pod)
			}
		}
	}, 200*time.Millisecond)
}

// advance starts a Pod or ends it. One that is never restarted, as a Job's, succeeds at once.
func advance(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) {
	pods := client.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil:
		_ = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		return
	case pod.Status.Phase != corev1.PodPending:
		return
	case pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		pod.Status.Phase = corev1.PodSucceeded
	default:
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = append(pod.Status.Conditions,
			corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
	}
	_, _ = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
}
