// keelson on etcd: several servers, failures, access rules, and data that others wrote.

package interop

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// credentialsOnly is a cluster whose keys are for other servers to use.
func credentialsOnly(t *testing.T) *cluster {
	c := startCluster(t)
	c.server.kill()
	return c
}

// etcdOverTLS has etcd also listen for clients with a certificate from the cluster's CA, and gives that URL.
func (c *cluster) etcdOverTLS(t *testing.T, e *etcd) string {
	url := loopbackURL(t, "https")
	e.command = append(e.command, "--listen-client-urls="+e.url+","+url, "--client-cert-auth", "--trusted-ca-file="+c.file("pki/ca.crt"),
		"--cert-file="+c.file("pki/apiserver.crt"), "--key-file="+c.file("pki/apiserver.key"))
	return url
}

// etcdClientFlags make a server known to etcd as the user `server`.
func (c *cluster) etcdClientFlags(t *testing.T, urls ...string) []string {
	user, folder := configFrom(t, c.kubeconfigOf(t, "server")), t.TempDir()
	check(t, os.WriteFile(filepath.Join(folder, "crt"), user.CertData, 0o600))
	check(t, os.WriteFile(filepath.Join(folder, "key"), user.KeyData, 0o600))
	return []string{"--etcd-servers=" + strings.Join(urls, ","), "--etcd-cafile=" + c.file("pki/ca.crt"),
		"--etcd-certfile=" + filepath.Join(folder, "crt"), "--etcd-keyfile=" + filepath.Join(folder, "key")}
}

func TestHighAvailability(t *testing.T) {
	c := credentialsOnly(t)
	peers := []string{loopbackURL(t, "http"), loopbackURL(t, "http"), loopbackURL(t, "http")}
	var members []*etcd
	var urls []string
	for n, peer := range peers {
		e := prepareEtcd(t, etcd36(t), fmt.Sprint("m", n), peer, fmt.Sprintf("--initial-cluster=m0=%s,m1=%s,m2=%s", peers[0], peers[1], peers[2]))
		urls, members = append(urls, c.etcdOverTLS(t, e)), append(members, e)
		e.launch(t)
	}
	front, addresses := startBalancer(t, c), []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}
	var servers []*apiServer
	for n, address := range addresses {
		members[n].await(t)
		flags := append(c.etcdClientFlags(t, urls...), "--advertise-address="+address, "--shutdown-delay-duration=1s")
		servers = append(servers, c.serve(t, keelson(), freePort(t), flags...))
		front.add(t, servers[n])
	}
	expectEndpoints(t, servers[0], addresses...)
	expectExactAllocation(t, servers...)

	// Each write is read back at once, on another connection and so often through another server.
	var load sync.WaitGroup
	running, stop := context.WithTimeout(t.Context(), patience)
	defer load.Wait()
	defer stop()
	for worker := range 4 {
		writer, reader := front.client(), front.client()
		load.Add(1)
		go func() {
			defer load.Done()
			for n := 0; running.Err() == nil; n++ {
				if err := writeAndRead(t.Context(), writer, reader, fmt.Sprint("load-", worker, "-", n)); err != nil {
					t.Errorf("a request failed during the restarts: %v", err)
					return
				}
				time.Sleep(20 * time.Millisecond)
			}
		}()
	}
	for n, s := range servers {
		s.terminate(t)
		expectEndpoints(t, servers[(n+1)%3], slices.Delete(slices.Clone(addresses), n, n+1)...)
		s.start(t)
		front.await(t, s)
	}
	stop()
	load.Wait()

	for n, s := range servers {
		s.kill()
		check(t, writeAndRead(t.Context(), servers[(n+1)%3].client, servers[(n+2)%3].client, fmt.Sprint("no-server-", n)))
		s.start(t)
	}
	events := watchConfigMapsNamed(t, servers[0].client)
	for n, e := range members {
		e.kill()
		for m, s := range servers {
			name := fmt.Sprint("no-member-", n, "-", m)
			check(t, writeAndRead(t.Context(), s.client, servers[(m+1)%3].client, name))
			receive(t, events, name)
		}
		e.restart(t)
	}
}

func createConfigMap(ctx context.Context, client kubernetes.Interface, namespace, name string) error {
	_, err := client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

func writeAndRead(ctx context.Context, writer, reader kubernetes.Interface, name string) error {
	if err := createConfigMap(ctx, writer, "default", name); err != nil {
		return err
	}
	_, err := reader.CoreV1().ConfigMaps("default").Get(ctx, name, metav1.GetOptions{})
	return err
}

// watchConfigMapsNamed is one watch, which is never opened again, of what changes from now on.
func watchConfigMapsNamed(t *testing.T, client kubernetes.Interface) <-chan string {
	list, err := client.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{Limit: 1})
	check(t, err)
	watch, err := client.CoreV1().ConfigMaps("default").Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	check(t, err)
	names := make(chan string, 64)
	go func() {
		for event := range watch.ResultChan() {
			if object, is := event.Object.(*corev1.ConfigMap); is {
				names <- object.Name
			}
		}
	}()
	return names
}

func expectEndpoints(t *testing.T, s *apiServer, wanted ...string) {
	t.Helper()
	eventually(t, func() error {
		endpoints, err := s.client.CoreV1().Endpoints("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})
		if err != nil {
			return err
		}
		slice, err := s.client.DiscoveryV1().EndpointSlices("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})
		if err != nil {
			return err
		}
		var listed, sliced []string
		for _, subset := range endpoints.Subsets {
			for _, address := range subset.Addresses {
				listed = append(listed, address.IP)
			}
		}
		for _, endpoint := range slice.Endpoints {
			sliced = append(sliced, endpoint.Addresses...)
		}
		return unless(slices.Equal(listed, wanted) && slices.Equal(sliced, wanted), "the endpoints are %v and %v", listed, sliced)
	})
}

// expectExactAllocation has all servers race for the same addresses, node ports and quota.
func expectExactAllocation(t *testing.T, servers ...*apiServer) {
	t.Helper()
	const rounds = 8
	core := servers[0].client.CoreV1()
	_, err := core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "race"}}, metav1.CreateOptions{})
	check(t, err)
	hard := corev1.ResourceList{"configmaps": *resource.NewQuantity(rounds, resource.DecimalSI)}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "few"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}
	quota, err = core.ResourceQuotas("race").Create(t.Context(), quota, metav1.CreateOptions{})
	check(t, err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: hard, Used: corev1.ResourceList{"configmaps": resource.MustParse("0")}}
	_, err = core.ResourceQuotas("race").UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
	check(t, err)
	// Admission goes by what each server has heard.
	for _, s := range servers {
		eventually(t, func() error {
			heard, err := s.client.CoreV1().ResourceQuotas("race").Get(t.Context(), "few", metav1.GetOptions{ResourceVersion: "0"})
			return unless(err == nil && len(heard.Status.Hard) == 1, "%v", err)
		})
	}

	service := func(s *apiServer, name string, spec corev1.ServiceSpec) error {
		_, err := s.client.CoreV1().Services("race").Create(t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
		return err
	}
	for what, claim := range map[string]func(s *apiServer, name string, round int) error{
		"address": func(s *apiServer, name string, round int) error {
			return service(s, name, corev1.ServiceSpec{ClusterIP: fmt.Sprint("127.96.0.", 100+round), Ports: []corev1.ServicePort{{Port: 80}}})
		},
		"port": func(s *apiServer, name string, round int) error {
			return service(s, name, corev1.ServiceSpec{Type: "NodePort", Ports: []corev1.ServicePort{{Port: 80, NodePort: int32(30001 + round)}}})
		},
		"quota": func(s *apiServer, name string, _ int) error {
			// Stock gives up on a quota that others keep changing.
			err := createConfigMap(t.Context(), s.client, "race", name)
			for try := 0; errors.IsConflict(err) && try < 20; try++ {
				err = createConfigMap(t.Context(), s.client, "race", name)
			}
			return err
		},
	} {
		outcomes, counts := make(chan string), map[string]int{}
		for round := range rounds {
			for n, s := range servers {
				go func() { outcomes <- outcome(claim(s, fmt.Sprint(what, "-", round, "-", n), round)) }()
			}
		}
		for range rounds * len(servers) {
			counts[<-outcomes]++
		}
		refused := counts["Invalid"] + counts["Forbidden"]
		check(t, unless(counts["<nil>"] == rounds && refused == rounds*(len(servers)-1), "the race for %s ended in %v", what, counts))
	}
}

func TestEtcdOutageAndForeignData(t *testing.T) {
	e, events := startEtcd(t), startEtcd(t)
	for key, value := range map[string]string{
		"/registry/configmaps/default/json":    `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json", "namespace": "default"}, "data": {"a": "b"}}`,
		"/registry/secrets/kube-public/broken": "k8s\x00\xff",
		"/registry/someone/else":               "theirs",
	} {
		_, err := e.Put(t.Context(), key, value)
		check(t, err)
	}
	c := startCluster(t, "--etcd-servers="+e.url, "--etcd-servers-overrides=/events#"+events.url)
	c.expect(t, 0, "kubectl get configmap json -o jsonpath={.data.a}", "b")
	c.expect(t, 0, "kubectl patch configmap json --type=merge -p {}")
	check(t, unless(strings.HasPrefix(e.value(t, "/registry/configmaps/default/json"), "k8s\x00"), "it is still JSON"))
	c.expect(t, 1, "kubectl get secrets --all-namespaces", "/registry/secrets/kube-public/broken")
	c.expect(t, 0, "kubectl create secret generic sound")
	c.expect(t, 0, "kubectl get secrets", "sound")
	_, err := e.Delete(t.Context(), "/registry/secrets/kube-public/broken")
	check(t, err)
	c.expect(t, 0, "kubectl get secrets --all-namespaces", "sound")
	check(t, unless(e.value(t, "/registry/someone/else") == "theirs", "a foreign key was changed"))

	c.expect(t, 0, "kubectl create serviceaccount guarded")
	c.expect(t, 0, `kubectl run guarded --image=none --overrides={"spec":{"serviceAccountName":"guarded"}}`)
	c.expect(t, 0, `kubectl patch pod guarded --subresource=status -p {"status":{"phase":"Running"}}`)
	_, err = e.Put(t.Context(), "/registry/poddisruptionbudgets/default/broken", "k8s\x00\xff")
	check(t, err)
	err = c.admin.CoreV1().Pods("default").EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: "guarded"}})
	check(t, unless(strings.Contains(fmt.Sprint(err), "poddisruptionbudgets/default/broken"), "an eviction past an unreadable budget: %v", err))

	event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "note"}, InvolvedObject: corev1.ObjectReference{Namespace: "default"}}
	_, err = c.admin.CoreV1().Events("default").Create(t.Context(), event, metav1.CreateOptions{})
	check(t, err)
	stored, err := events.Get(t.Context(), "/registry/events/default/note")
	check(t, unless(err == nil && len(stored.Kvs) == 1 && stored.Kvs[0].Lease != 0, "%v, %v", stored, err))

	// Only Events need their cluster.
	events.kill()
	c.expect(t, 1, "kubectl get --raw /readyz", "[+]etcd ok", "[-]etcd-override-0 failed", "[-]etcd-override-readiness-0 failed")
	c.expect(t, 0, "kubectl get --raw /livez?exclude=etcd-override-0")
	c.expect(t, 0, "kubectl get --raw /livez?exclude=etcd&verbose", "[+]etcd-override-0 excluded with etcd: ok")
	c.expect(t, 1, "kubectl create secret generic sound", "already exists")
	c.expect(t, 1, "kubectl delete secret absent", "NotFound")
	c.expect(t, 1, "kubectl get --raw /apis/absent.example/v1/things", "NotFound")
	events.restart(t)

	names := watchConfigMapsNamed(t, c.admin)
	e.kill()
	c.expect(t, 1, "kubectl get --raw /readyz", "[-]etcd-readiness failed")
	c.expect(t, 0, "kubectl get --raw /livez?exclude=etcd")
	err = createConfigMap(t.Context(), c.admin, "default", "during")
	check(t, unless(errors.IsServiceUnavailable(err), "%v", err))
	e.restart(t)
	eventually(t, func() error { return createConfigMap(t.Context(), c.admin, "default", "after") })
	receive(t, names, "after")
	eventually(t, func() error { return c.admin.Discovery().RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error() })
}

func TestEtcdWithOtherSettings(t *testing.T) {
	c, e := credentialsOnly(t), startEtcd(t)
	serve := func(address, reconciler, mediaType string) *apiServer {
		return c.serve(t, keelson(), freePort(t), "--etcd-servers="+e.url, "--advertise-address="+address,
			"--endpoint-reconciler-type="+reconciler, "--apiserver-count=2", "--storage-media-type="+mediaType)
	}
	one := serve("192.0.2.1", "master-count", "application/json")
	serve("192.0.2.2", "master-count", "application/json").kill()
	unlisted := serve("192.0.2.9", "none", "application/yaml")
	expectEndpoints(t, one, "192.0.2.1", "192.0.2.2")
	three := serve("192.0.2.3", "master-count", "application/json")
	expectEndpoints(t, one, "192.0.2.1", "192.0.2.3")
	three.terminate(t)
	expectEndpoints(t, one, "192.0.2.1")

	check(t, writeAndRead(t.Context(), one.client, unlisted.client, "json"))
	check(t, writeAndRead(t.Context(), unlisted.client, one.client, "yaml"))
	for name, start := range map[string]string{"json": `{"kind":"ConfigMap"`, "yaml": "apiVersion: v1\n"} {
		stored := e.value(t, "/registry/configmaps/default/"+name)
		check(t, unless(strings.HasPrefix(stored, start), "%q", stored))
	}
}

// A member that has joined, and is not yet promoted, takes connections and refuses every call.
func TestEtcdWithALearner(t *testing.T) {
	c, e, peer := credentialsOnly(t), startEtcdFrom(t, etcd36(t)), loopbackURL(t, "http")
	added, err := e.MemberAddAsLearner(t.Context(), []string{peer})
	check(t, err)
	voter := added.Members[slices.IndexFunc(added.Members, func(it *etcdserverpb.Member) bool { return !it.IsLearner })]
	learner := prepareEtcd(t, etcd36(t), "learner", peer, "--initial-cluster-state=existing", "--initial-cluster=learner="+peer+",default="+voter.PeerURLs[0])
	learner.launch(t)
	eventually(t, func() error {
		_, err := e.Status(t.Context(), learner.url)
		return err
	})
	// A server begins with a member that it picks at random.
	s := c.serve(t, keelson(), freePort(t), "--advertise-address=192.0.2.1", "--etcd-servers="+strings.Repeat(learner.url+",", 9)+e.url)
	check(t, writeAndRead(t.Context(), s.client, s.client, "written"))
}

func TestEtcdThatAllowsOnlyThePrefix(t *testing.T) {
	c := credentialsOnly(t)
	confined := func(program string) (*etcd, []string) {
		e := prepareLoneEtcd(t, program)
		flags := append(c.etcdClientFlags(t, c.etcdOverTLS(t, e)), "--advertise-address=192.0.2.1")
		e.restart(t)
		for _, line := range []string{"user add root:root", "user grant-role root root", "role add server",
			"role grant-permission server --prefix readwrite /registry/", "user add server:unused", "user grant-role server server", "auth enable"} {
			output, code := run(t, nil, stock(t, "etcdctl"), append(strings.Fields(line), "--endpoints="+e.url)...)
			check(t, unless(code == 0, "%s: %s", line, output))
		}
		return e, flags
	}

	_, flags := confined(stock(t, "etcd"))
	command := c.commandLine(t, keelson(), freePort(t), flags...)
	output, code := run(t, nil, command[0], command[1:]...)
	check(t, unless(code != 0 && strings.Contains(output, "3.4.31"), "on an etcd that reports progress too early: %s", output))

	e, flags := confined(etcd36(t))
	one, other := c.serve(t, keelson(), freePort(t), flags...), c.serve(t, keelson(), freePort(t), flags...)
	root, err := clientv3.New(clientv3.Config{Endpoints: []string{e.url}, Username: "root", Password: "root"})
	check(t, err)
	defer root.Close()
	for n := range 20 {
		name := fmt.Sprint("n", n)
		check(t, createConfigMap(t.Context(), one.client, "default", name))
		_, err := root.Put(t.Context(), "elsewhere", name)
		check(t, err)
		_, err = other.client.CoreV1().ConfigMaps("default").Get(t.Context(), name, metav1.GetOptions{})
		check(t, err)
	}
}
