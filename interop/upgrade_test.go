// One etcd goes from 1.28 to 1.34, with stock serving the second release and the last.

package interop

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestUpgrade(t *testing.T) {
	c, e, ctx := credentialsOnly(t), startEtcd(t), t.Context()
	common := []string{"--etcd-servers=" + e.url, "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"}
	emulating := func(minor int) []string { return append(common, fmt.Sprint("--emulated-version=1.", minor)) }
	revision := func() int64 {
		answer, err := e.Get(ctx, "/")
		check(t, err)
		return answer.Header.Revision
	}
	node, zone := "n", "z"
	endpoints := []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.7"}, NodeName: &node, Zone: &zone}}
	addresses := map[string]string{}

	visit := func(s *apiServer, name string) {
		t.Helper()
		services, slices := s.client.CoreV1().Services("default"), s.client.DiscoveryV1().EndpointSlices("default")
		create := func(name, address string) (*corev1.Service, error) {
			spec := corev1.ServiceSpec{ClusterIP: address, Ports: []corev1.ServicePort{{Port: 80}}}
			return services.Create(ctx, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
		}
		for earlier, address := range addresses {
			service, err := services.Get(ctx, earlier, metav1.GetOptions{})
			check(t, err)
			check(t, unless(service.Spec.ClusterIP == address, "%s moved %s to %s", name, earlier, service.Spec.ClusterIP))
			_, err = create("rival", address)
			check(t, unless(strings.Contains(fmt.Sprint(err), "already allocated"), "%s, asked for %s: %v", name, address, err))
			slice, err := slices.Get(ctx, earlier, metav1.GetOptions{})
			check(t, err)
			check(t, unless(reflect.DeepEqual(slice.Endpoints, endpoints), "%s reads %s as %v", name, earlier, slice.Endpoints))
		}
		service, err := create(name, "")
		check(t, err)
		addresses[name] = service.Spec.ClusterIP
		_, err = slices.Create(ctx, &discoveryv1.EndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Name: name}, AddressType: "IPv4", Endpoints: endpoints}, metav1.CreateOptions{})
		check(t, err)
		s.kill()
	}

	visit(c.serve(t, keelson(), freePort(t), emulating(28)...), "keelson-28")
	for key, version := range map[string]string{
		"/registry/endpointslices/default/keelson-28": "discovery.k8s.io/v1beta1",
		"/registry/flowschemas/exempt":                "flowcontrol.apiserver.k8s.io/v1beta3",
	} {
		check(t, unless(strings.Contains(e.value(t, key)[:60], version), "%s is not stored as %s", key, version))
	}
	visit(c.serve(t, stockOf(t, "1.29", "kube-apiserver"), freePort(t), common...), "stock-29")

	before, skipping := revision(), c.commandLine(t, keelson(), freePort(t), emulating(31)...)
	output, code := run(t, nil, skipping[0], skipping[1:]...)
	check(t, unless(code == 1 && strings.Contains(output, "--emulated-version=1.29"), "exit %d: %s", code, output))
	check(t, unless(revision() == before, "the start that was refused wrote to etcd"))

	for minor := 30; minor <= 34; minor++ {
		visit(c.serve(t, keelson(), freePort(t), emulating(minor)...), fmt.Sprint("keelson-", minor))
	}
	visit(c.serve(t, stock(t, "kube-apiserver"), freePort(t), common...), "stock-34")
}

func TestStartOnDataOfUnknownRelease(t *testing.T) {
	c, e := credentialsOnly(t), startEtcd(t)
	put, err := e.Put(t.Context(), "/registry/apiregistration.k8s.io/apiservices/v1.", "k8s:enc:aescbc:v1:lost:")
	check(t, err)
	command := c.commandLine(t, keelson(), freePort(t), "--etcd-servers="+e.url, "--advertise-address=127.0.0.1")
	output, code := run(t, nil, command[0], command[1:]...)
	check(t, unless(code == 1 && strings.Contains(output, "which release last served"), "exit %d: %s", code, output))
	after, err := e.Get(t.Context(), "/")
	check(t, err)
	check(t, unless(after.Header.Revision == put.Header.Revision, "the start that was refused wrote to etcd"))
}
