// Stock and keelson on one etcd, so that both know the same objects, roles and tokens.

package interop

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var (
	realmNamespaces = []string{"one", "two"}
	realmNames      = []string{"a", "b"}
)

const realmDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.example.com}
spec:
  group: example.com
  scope: %[3]s
  names: {plural: %[1]s, kind: %[2]s}
  versions: [{name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}}]
`

const realmAPIService = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.echo.example.com}
spec:
  {group: echo.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 10,
   insecureSkipTLSVerify: true, service: {namespace: default, name: echo, port: %d}}
`

type realm struct {
	*cluster
	t              *testing.T
	stock, keelson *apiServer
	// A keelson that has no witness, and so decides from memory as most do.
	unwitnessed *apiServer
	proxyCA     *tls.Certificate
	witness     *witness
	routes      []route
	// What has been made, by its path.
	objects map[string]*unstructured.Unstructured
	byUID   map[types.UID]*unstructured.Unstructured
}

// A route is a resource or a subresource that discovery lists.
type route struct {
	schema.GroupVersion
	resource, subresource, kind string
	isNamespaced                bool
}

func (r route) root() string {
	if r.Group == "" {
		return "/api/" + r.Version
	}
	return "/apis/" + r.GroupVersion.String()
}

func (r route) path(namespace, name string) string {
	if namespace != "" && r.isNamespaced {
		return path.Join(r.root(), "namespaces", namespace, r.resource, name, r.subresource)
	}
	return path.Join(r.root(), r.resource, name, r.subresource)
}

func startRealm(t *testing.T) *realm {
	e := startEtcdFrom(t, etcd36(t))
	r := &realm{cluster: credentialsOnly(t), t: t, proxyCA: certify(t, "proxies", nil), witness: &witness{},
		objects: map[string]*unstructured.Unstructured{}, byUID: map[types.UID]*unstructured.Unstructured{}}
	hook, echo := httptest.NewServer(r.witness), httptest.NewTLSServer(http.HandlerFunc(echoRequest))
	t.Cleanup(hook.Close)
	t.Cleanup(echo.Close)
	flags := []string{"--etcd-servers=" + e.url, "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--enable-admission-plugins=NodeRestriction", "--enable-bootstrap-token-auth", "--token-auth-file=" + writeFile(t, staticTokens()),
		"--requestheader-client-ca-file=" + writeFile(t, string(bundle(r.proxyCA))), "--requestheader-allowed-names=proxy",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-uid-headers=X-Remote-Uid", "--requestheader-extra-headers-prefix=X-Remote-Extra-"}
	witnessed := []string{"--authorization-mode=Webhook,Node,RBAC", "--authorization-webhook-version=v1", "--authorization-webhook-cache-unauthorized-ttl=0",
		"--authorization-webhook-config-file=" + writeFile(t, fmt.Sprintf("clusters: [{cluster: {server: %q}}]", hook.URL))}
	r.stock = r.serve(t, stock(t, "kube-apiserver"), freePort(t), slices.Concat(flags, witnessed)...)
	r.discover()

	port := echo.Listener.Addr().(*net.TCPAddr).Port
	r.create(realmDefinition, "widgets", "Widget", "Namespaced")
	r.create(realmDefinition, "gadgets", "Gadget", "Cluster")
	r.create(`{apiVersion: v1, kind: Service, metadata: {namespace: default, name: echo}, spec: {type: ExternalName, externalName: 127.0.0.1}}`)
	r.create(realmAPIService, port)
	eventually(t, func() error {
		r.discover()
		return unless(r.routeOf("Widget") != nil && r.routeOf("Gadget") != nil && r.routeOf("Echo") != nil, "discovery is not complete")
	})
	r.populate(port)
	r.keelson = r.serve(t, keelson(), freePort(t), slices.Concat(flags, witnessed)...)
	r.unwitnessed = r.serve(t, keelson(), freePort(t), append(flags, "--authorization-mode=Node,RBAC")...)
	return r
}

func (r *realm) discover() {
	// An API that is not available yet is left out.
	_, lists, _ := r.stock.client.Discovery().ServerGroupsAndResources()
	r.routes = nil
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		check(r.t, err)
		for _, listed := range list.APIResources {
			resource, subresource, _ := strings.Cut(listed.Name, "/")
			r.routes = append(r.routes, route{version, resource, subresource, listed.Kind, listed.Namespaced})
		}
	}
	slices.SortFunc(r.routes, func(a, b route) int { return cmp.Compare(a.path("", "-"), b.path("", "-")) })
}

func (r *realm) routeOf(kind string) *route {
	if at := slices.IndexFunc(r.routes, func(it route) bool { return it.kind == kind && it.subresource == "" }); at >= 0 {
		return &r.routes[at]
	}
	return nil
}

func (r *realm) populate(kubeletPort int) {
	templates, err := os.ReadFile("testdata/access-objects.yaml")
	check(r.t, err)
	for _, namespace := range realmNamespaces {
		r.create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace)
		for _, name := range realmNames {
			var objects []map[string]any
			filled := strings.NewReplacer("$NAMESPACE", namespace, "$NAME", name, "$PORT", fmt.Sprint(kubeletPort)).Replace(string(templates))
			check(r.t, yaml.Unmarshal([]byte(filled), &objects))
			for _, object := range objects {
				r.store(namespace, object)
			}
		}
	}
}

// create takes YAML, and gives the object's path.
func (r *realm) create(format string, arguments ...any) string {
	var object map[string]any
	check(r.t, yaml.Unmarshal(fmt.Appendf(nil, format, arguments...), &object))
	return r.store("", object)
}

func (r *realm) store(namespace string, content map[string]any) string {
	object := &unstructured.Unstructured{Object: content}
	namespace = cmp.Or(object.GetNamespace(), namespace)
	kind := r.routeOf(object.GetKind())
	own := kind.path(namespace, object.GetName())
	if r.objects[own] == nil {
		// Stock's admission may not have seen what the object refers to yet.
		eventually(r.t, func() (err error) {
			r.objects[own], err = r.stock.write(r.t, "POST", kind.path(namespace, ""), content)
			if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
				check(r.t, err)
			}
			return err
		})
		r.byUID[r.objects[own].GetUID()] = r.objects[own]
	}
	return own
}

// write sends JSON as the administrator. A PATCH is a merge patch.
func (s *apiServer) write(t *testing.T, method, path string, content any) (*unstructured.Unstructured, error) {
	request := s.client.Discovery().RESTClient().Verb(method).AbsPath(path).SetHeader("Accept", "application/json")
	if content != nil {
		request.SetHeader("Content-Type", mediaTypeOf(method)).Body(jsonOf(content))
	}
	result := request.Do(t.Context())
	if result.Error() != nil {
		return nil, result.Error()
	}
	answer, _ := result.Raw()
	object := &unstructured.Unstructured{}
	return object, json.Unmarshal(answer, &object.Object)
}

func mediaTypeOf(method string) string {
	if method == "PATCH" {
		return "application/merge-patch+json"
	}
	return "application/json"
}

func jsonOf(content any) []byte {
	text, err := json.Marshal(content)
	if err != nil {
		panic(err)
	}
	return text
}

// An echo is how the kubelet and the aggregated server answer: with what they were sent.
type echo struct {
	Kind   string `json:"kind"`
	Method string
	URI    string
	Header http.Header
}

func echoRequest(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch path := request.URL.Path; {
	case path == "/apis" || strings.HasPrefix(path, "/openapi"):
		http.NotFound(w, request)
	case path == "/apis/echo.example.com/v1":
		_, _ = w.Write(jsonOf(claims{"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": "echo.example.com/v1",
			"resources": []claims{{"name": "echoes", "singularName": "echo", "kind": "Echo", "namespaced": true, "verbs": []string{"get"}}}}))
	default:
		_, _ = w.Write(jsonOf(echo{"Echo", request.Method, request.RequestURI, request.Header}))
	}
}

type accessQuestion = authorizationv1.SubjectAccessReviewSpec

// A witness is an authorization webhook that notes each question, and has no opinion.
type witness struct {
	sync.Mutex
	questions []accessQuestion
}

func (w *witness) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	var review authorizationv1.SubjectAccessReview
	_ = json.NewDecoder(request.Body).Decode(&review)
	w.Lock()
	w.questions = append(w.questions, review.Spec)
	w.Unlock()
	writer.Header().Set("Content-Type", "application/json")
	_, _ = writer.Write(jsonOf(review))
}

func (w *witness) take() []accessQuestion {
	w.Lock()
	defer w.Unlock()
	taken := w.questions
	w.questions = nil
	return taken
}
