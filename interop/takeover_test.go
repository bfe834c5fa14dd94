// keelson takes a cluster over from stock, one server at a time, and gives it back.

package interop

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

var boats = schema.GroupVersionResource{Group: "harbour.example.com", Version: "v1", Resource: "boats"}

func TestTakeover(t *testing.T) {
	t.Run("1.34 on etcd 3.6", func(t *testing.T) { takeOver(t, "1.34", etcd36(t)) })
	t.Run("1.29 on etcd 3.4", func(t *testing.T) { takeOver(t, "1.29", stock(t, "etcd")) })
}

func takeOver(t *testing.T, release, etcdProgram string) {
	t.Parallel()
	c, e := credentialsOnly(t), startEtcdFrom(t, etcdProgram)
	common := []string{"--etcd-servers=" + e.url, secretsEncrypted(t), "--shutdown-delay-duration=1s"}
	old := c.serve(t, stockOf(t, release, "kube-apiserver"), freePort(t),
		append(common, "--advertise-address=192.0.2.1", "--shutdown-send-retry-after")...)
	front := startBalancer(t, c)
	front.add(t, old)
	c.expect(t, 0, "kubectl apply --server-side -f testdata/takeover.yaml --server "+old.config.Host)
	events := watchConfigMaps(t, front.client())
	// An informer must hear of each of these, whichever servers have come and gone.
	announce := func(s *apiServer, name string) {
		t.Helper()
		check(t, createConfigMap(t.Context(), s.client, "default", name))
		receive(t, events, "add "+name+" ")
		boat := map[string]any{"apiVersion": "harbour.example.com/v1", "kind": "Boat",
			"metadata": map[string]any{"name": name}, "spec": map[string]any{"crew": 2}}
		eventually(t, func() error {
			_, err := dynamic.NewForConfigOrDie(s.config).Resource(boats).Namespace("default").
				Create(t.Context(), &unstructured.Unstructured{Object: boat}, metav1.CreateOptions{})
			return err
		})
		c.expect(t, 0, "kubectl create secret generic "+name+" --from-literal=a=for-no-disk-to-see --server "+s.config.Host)
		stored := e.value(t, "/registry/secrets/default/"+name)
		check(t, unless(strings.HasPrefix(stored, "k8s:enc:aescbc:") && !strings.Contains(stored, "no-disk"), "%q", stored))
	}
	announce(old, "before")

	ours := c.serve(t, keelson(), freePort(t), append(common, "--advertise-address=192.0.2.2", "--emulated-version="+release)...)
	front.add(t, ours)
	expectEndpoints(t, ours, "192.0.2.1", "192.0.2.2")
	expectSameObjects(t, old, ours)
	announce(ours, "joined")
	announce(old, "beside")
	expectExactAllocation(t, old, ours)
	expectSameBytes(t, e, old, ours)
	expectPeace(t, e)

	old.terminate(t)
	expectEndpoints(t, ours, "192.0.2.2")
	announce(ours, "alone")
	held := everything(t, ours)

	old.start(t)
	front.await(t, old)
	expectEndpoints(t, old, "192.0.2.1", "192.0.2.2")
	ours.terminate(t)
	expectEndpoints(t, old, "192.0.2.1")
	found := everything(t, old)
	for path, object := range held {
		// Servers write their own records as they come and go.
		if !strings.HasSuffix(path, "/default/kubernetes") && !strings.Contains(path, "/leases/") {
			check(t, unless(cmp.Equal(object, found[path]), "%s: %s", path, cmp.Diff(object, found[path])))
		}
	}
	announce(old, "back")
}

func secretsEncrypted(t *testing.T) string {
	file, key := filepath.Join(t.TempDir(), "encryption.yaml"), base64.StdEncoding.EncodeToString(make([]byte, 32))
	check(t, os.WriteFile(file, []byte(`{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources":
		[{"resources": ["secrets"], "providers": [{"aescbc": {"keys": [{"name": "one", "secret": "`+key+`"}]}}]}]}`), 0o600))
	return "--encryption-provider-config=" + file
}

// everything reads each stored object in each version.
func everything(t *testing.T, s *apiServer) map[string]map[string]any {
	t.Helper()
	all, client := map[string]map[string]any{}, dynamic.NewForConfigOrDie(s.config)
	eventually(t, func() error {
		_, versions, err := s.client.Discovery().ServerGroupsAndResources()
		if err != nil {
			return err
		}
		for _, version := range versions {
			groupVersion, _ := schema.ParseGroupVersion(version.GroupVersion)
			for _, resource := range version.APIResources {
				if !slices.Contains(resource.Verbs, "watch") {
					continue
				}
				list, err := client.Resource(groupVersion.WithResource(resource.Name)).List(t.Context(), metav1.ListOptions{})
				if err != nil {
					return err
				}
				for _, item := range list.Items {
					all[strings.Join([]string{version.GroupVersion, resource.Name, item.GetNamespace(), item.GetName()}, "/")] = item.Object
				}
			}
		}
		return unless(all["harbour.example.com/v1/boats/default/before"] != nil, "boats are not discovered")
	})
	return all
}

func expectSameObjects(t *testing.T, one, other *apiServer) {
	t.Helper()
	// A Lease may be renewed between the two readings.
	eventually(t, func() error {
		difference := cmp.Diff(everything(t, one), everything(t, other))
		return unless(difference == "", "%s", difference)
	})
}

// expectSameBytes has keelson write objects, which stock then leaves alone only if it would write the very same bytes.
func expectSameBytes(t *testing.T, e *etcd, old, ours *apiServer) {
	t.Helper()
	const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"
	for path, key := range map[string]string{
		definitions + "boats.harbour.example.com":                              "apiextensions.k8s.io/customresourcedefinitions/boats.harbour.example.com",
		definitions + "docks.harbour.example.com":                              "apiextensions.k8s.io/customresourcedefinitions/docks.harbour.example.com",
		"/apis/apiregistration.k8s.io/v1/apiservices/v1.apps":                  "apiregistration.k8s.io/apiservices/v1.apps",
		"/apis/harbour.example.com/v1/namespaces/default/boats/before":         "harbour.example.com/boats/default/before",
		"/api/v1/namespaces/default/pods/web":                                  "pods/default/web",
		"/api/v1/namespaces/default/services/web":                              "services/specs/default/web",
		"/api/v1/nodes/node":                                                   "minions/node",
		"/apis/apps/v1/namespaces/default/deployments/web":                     "deployments/default/web",
		"/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/web": "horizontalpodautoscalers/default/web",
		"/apis/networking.k8s.io/v1/namespaces/default/ingresses/web":          "ingress/default/web",
	} {
		patch := func(s *apiServer, body string) string {
			request := s.client.Discovery().RESTClient().Patch(types.MergePatchType).AbsPath(path).Body([]byte(body))
			_, err := request.SetHeader("Accept", "application/json").DoRaw(t.Context())
			check(t, err)
			return e.value(t, "/registry/"+key)
		}
		written := patch(ours, `{"metadata": {"annotations": {"by": "<keelson>"}}}`)
		if rewritten := patch(old, "{}"); rewritten != written {
			t.Errorf("%s: keelson wrote\n%q\nand stock\n%q", key, written, rewritten)
		}
	}
}

// expectPeace waits until each server has reconciled twice, and lets the second round change only what is renewed.
func expectPeace(t *testing.T, e *etcd) {
	t.Helper()
	renewals, writes := map[string]int{}, map[string]int{}
	for change := range e.Watch(t.Context(), "/registry/", clientv3.WithPrefix()) {
		for _, event := range change.Events {
			if key := string(event.Kv.Key); strings.HasPrefix(key, "/registry/masterleases/") {
				renewals[key]++
			} else if !strings.HasPrefix(key, "/registry/leases/") {
				writes[key]++
				check(t, unless(writes[key] < 2, "the servers keep rewriting %s", key))
			}
		}
		if counts := slices.Collect(maps.Values(renewals)); len(counts) == 2 && slices.Min(counts) >= 2 {
			return
		}
	}
	t.Fatal("the watch has ended")
}

// A refusal's reason, or what else went wrong.
func outcome(err error) string {
	if reason := errors.ReasonForError(err); reason != "" {
		return string(reason)
	}
	return fmt.Sprint(err)
}
