// The life of an application, on keelson with the stock controller manager and scheduler.

package interop

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
)

const namespace = "shop"

type controlPlane struct {
	*cluster
	components []*daemon
}

func TestControlPlane(t *testing.T) {
	c := controlPlane{cluster: startCluster(t)}
	c.components = []*daemon{
		c.startComponent(t, "kube-scheduler"),
		c.startComponent(t, "kube-controller-manager", "--use-service-account-credentials",
			"--controllers=*,bootstrapsigner,tokencleaner", "--root-ca-file="+c.file("pki/ca.crt"),
			"--service-account-private-key-file="+c.file("pki/service-account.key"),
			"--cluster-signing-cert-file="+c.file("pki/ca.crt"), "--cluster-signing-key-file="+c.file("pki/ca.key"),
			"--flex-volume-plugin-dir="+t.TempDir()),
	}
	c.startNode(t)

	// Each stage starts from what the one before it left.
	_ = t.Run("Helm", c.helm) &&
		t.Run("kubectl", c.kubectl) &&
		t.Run("crash", c.crash) &&
		t.Run("namespace deletion", c.namespaceDeletion) &&
		t.Run("bootstrap roles", c.bootstrapRoles)
}

// startComponent runs a program as kubeadm does, but with no port, and with a lease that
// outlasts any pause of a busy machine.
func (c *cluster) startComponent(t *testing.T, name string, flags ...string) *daemon {
	return startDaemon(t, stock(t, name), append(flags, "--kubeconfig="+c.kubeconfigOf(t, "system:"+name),
		"--secure-port=0", "--leader-elect", "--leader-elect-lease-duration=2m", "--leader-elect-renew-deadline=100s")...)
}

func (c *controlPlane) helm(t *testing.T) {
	c.expect(t, 0, "helm -n shop install shop testdata/shop --create-namespace --wait", "STATUS: deployed")
	c.awaitWebPods(t, 2, "web:1")
	c.expect(t, 0, "helm -n shop upgrade shop testdata/shop --set version=2,replicas=3 --wait", "REVISION: 2")
	c.awaitWebPods(t, 3, "web:2")
	c.expect(t, 0, "helm -n shop rollback shop 1 --wait")
	c.awaitWebPods(t, 2, "web:1")
	c.expect(t, 0, "helm -n shop history shop", "Rollback to 1")
}

func (c *controlPlane) kubectl(t *testing.T) {
	const account = " --as=system:serviceaccount:shop:web"
	for _, step := range []struct {
		line     string
		exitCode int
		phrase   string
	}{
		{"get deployment web", 0, "NAME READY UP-TO-DATE AVAILABLE AGE web 2/2 2 2"},
		{"get all -o wide", 0, "statefulset.apps/db 1/1"},
		{"get endpointslices", 0, "web-"},
		{"describe deployment web", 0, "ScalingReplicaSet"},
		{"describe pod db-0", 0, "Successfully assigned shop/db-0 to worker"},
		{"describe node worker", 0, "shop db-0"},
		{"explain deployment.spec.replicas", 0, "FIELD: replicas <integer>"},
		{"diff -f testdata/greeting.yaml", 1, "+ to: world"},
		{"apply -f testdata/greeting.yaml", 0, "configmap/greeting created"},
		{"diff -f testdata/greeting.yaml", 0, ""},
		{"apply -f testdata/greeting.yaml", 0, "configmap/greeting unchanged"},
		{`patch configmap greeting -p {"data":{"to":"moon"}}`, 0, "patched"},
		{"diff -f testdata/greeting.yaml", 1, "- to: moon + to: world"},
		{"apply --server-side -f testdata/greeting.yaml", 1, `conflict with "kubectl-patch"`},
		{"apply -f testdata/greeting.yaml", 0, "configmap/greeting configured"},
		{"auth can-i get configmaps" + account, 0, "yes"},
		{"auth can-i get secrets" + account, 1, "no"},
		{"auth can-i --list" + account, 0, "configmaps [] [] [get]"},
		{"scale deployment web --replicas=4", 0, "scaled"},
	} {
		c.expect(t, step.exitCode, "kubectl -n shop "+step.line, step.phrase)
	}
	c.awaitWebPods(t, 4, "web:1")
}

func (c *controlPlane) crash(t *testing.T) {
	kept := c.contents(t)
	// The server is killed in the middle of these writes.
	acknowledged := make(chan *corev1.ConfigMap)
	go func() {
		defer close(acknowledged)
		for range 1000 {
			sent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "write-"}}
			created, err := c.admin.CoreV1().ConfigMaps(namespace).Create(t.Context(), sent, metav1.CreateOptions{})
			if err != nil {
				return
			}
			acknowledged <- created
		}
	}()
	writes := 0
	for created := range acknowledged {
		kept[created.UID] = "configmaps/" + created.Name
		if writes++; writes == 20 {
			go c.server.kill()
		}
	}
	check(t, unless(writes >= 20, "only %d writes were acknowledged", writes))
	c.server.kill()
	c.start(t)
	restarted := time.Now()

	found := c.contents(t)
	for uid, name := range kept {
		check(t, unless(found[uid] == name, "%s is lost", name))
	}
	c.expect(t, 0, "kubectl -n shop scale deployment web --replicas=5")
	c.awaitWebPods(t, 5, "web:1")
	for _, component := range c.components {
		eventually(t, func() error {
			component.mustBeRunning(t)
			lease, err := c.admin.CoordinationV1().Leases("kube-system").Get(t.Context(), component.name, metav1.GetOptions{})
			check(t, err)
			return unless(lease.Spec.RenewTime.After(restarted), "%s has not renewed its lease", component.name)
		})
	}
}

func (c *controlPlane) namespaceDeletion(t *testing.T) {
	c.expect(t, 0, "kubectl delete namespace shop", "deleted")
	c.expect(t, 1, "kubectl get namespace shop", "NotFound")
	left := c.contents(t)
	check(t, unless(len(left) == 0, "the namespace still holds %v", left))
}

func (c *controlPlane) bootstrapRoles(t *testing.T) {
	refusal := regexp.MustCompile(`.*is forbidden: User .*`)
	for _, component := range c.components {
		line := refusal.Find(component.log(t))
		check(t, unless(line == nil, "%s lacks a permission: %s", component.name, line))
	}
}

// awaitWebPods waits until the Deployment has just these Pods, running on the node.
func (c *cluster) awaitWebPods(t *testing.T, count int, image string) {
	t.Helper()
	wanted := slices.Repeat([]string{fmt.Sprint(image, " Running on ", nodeName)}, count)
	eventually(t, func() error {
		pods, err := c.admin.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=web"})
		check(t, err)
		var found []string
		for _, pod := range pods.Items {
			found = append(found, fmt.Sprint(pod.Spec.Containers[0].Image, " ", pod.Status.Phase, " on ", pod.Spec.NodeName))
		}
		return unless(slices.Equal(found, wanted), "the Pods are %q, not %q", found, wanted)
	})
}

// contents names every object in the namespace, of every resource in discovery.
func (c *cluster) contents(t *testing.T) map[types.UID]string {
	t.Helper()
	lists, err := c.admin.Discovery().ServerPreferredNamespacedResources()
	check(t, err)
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists))
	check(t, err)
	client := metadata.NewForConfigOrDie(configFrom(t, c.file("kubeconfig")))
	names := map[types.UID]string{}
	for resource := range resources {
		list, err := client.Resource(resource).Namespace(namespace).List(t.Context(), metav1.ListOptions{})
		check(t, err)
		for _, object := range list.Items {
			names[object.UID] = resource.Resource + "/" + object.Name
		}
	}
	return names
}
