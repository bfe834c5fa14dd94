// A real extension API server behind keelson.

package interop

import (
	"encoding/base64"
	"fmt"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/util/proto"
)

const toysAPIService = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.toys.example.com}
spec:
  group: toys.example.com
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 10
  service: {namespace: default, name: toys, port: %d}
  caBundle: %s
`

func TestAggregation(t *testing.T) {
	c := startCluster(t, "--controllers=namespace-controller")
	kite := func(name string) string {
		return manifest(t, "apiVersion: %s\nkind: Kite\nmetadata: {namespace: park, name: %s}", toys, name)
	}

	// The server has only the rights that its installers usually grant.
	c.expect(t, 0, "kubectl create clusterrolebinding toys --clusterrole=system:auth-delegator --user=toys")
	c.expect(t, 0, "kubectl -n kube-system create rolebinding toys --role=extension-apiserver-authentication-reader --user=toys")
	server := startToyServer(t, c.kubeconfigOf(t, "toys"), "toys.default.svc")
	c.expect(t, 0, "kubectl create service externalname toys --external-name=127.0.0.1")
	c.expect(t, 0, "kubectl create -f "+manifest(t, toysAPIService, server.port, base64.StdEncoding.EncodeToString(server.certificate)))
	c.expect(t, 0, "kubectl wait apiservice/v1.toys.example.com --for=condition=Available --timeout=3m")
	c.expect(t, 0, "kubectl api-resources --api-group=toys.example.com", "kites toys.example.com/v1 true Kite")
	c.expect(t, 0, "kubectl create namespace park")
	c.expect(t, 0, "kubectl -n park create role flyer --resource=kites --verb=create,get,list")

	t.Run("OpenAPI", func(t *testing.T) {
		eventually(t, func() error {
			document, err := c.admin.Discovery().OpenAPISchema()
			check(t, err)
			models, err := proto.NewOpenAPIData(document)
			check(t, err)
			paths, err := c.admin.Discovery().OpenAPIV3().Paths()
			check(t, err)
			return unless(models.LookupModel("keelson.interop.Kite") != nil && paths["apis/"+toys.String()] != nil, "no Kite")
		})
		c.expect(t, 0, "kubectl explain kites.maker", "Who made the kite.")
		c.expect(t, 0, "kubectl explain kites.metadata.name --output=plaintext-openapiv2", "name <string>")
	})

	t.Run("a user is known to the server, and watched", func(t *testing.T) {
		client := dynamic.NewForConfigOrDie(configFrom(t, c.file("kubeconfig")))
		watcher, err := client.Resource(toys.WithResource("kites")).Watch(t.Context(), metav1.ListOptions{})
		check(t, err)
		defer watcher.Stop()
		ann := "kubectl -n park --kubeconfig=" + c.kubeconfigOf(t, "ann")
		c.expect(t, 1, ann+" create -f "+kite("red"), "Forbidden")
		c.expect(t, 0, "kubectl -n park create rolebinding ann --role=flyer --user=ann")
		c.expect(t, 0, ann+" create -f "+kite("red"))
		c.expect(t, 0, ann+" get kite red -o yaml", "maker: ann")
		c.expect(t, 0, "kubectl -n park label kite red tail=long")
		c.expect(t, 0, ann+" get kites --show-labels", "tail=long")
		defer time.AfterFunc(patience, watcher.Stop).Stop()
		event := <-watcher.ResultChan()
		added, isObject := event.Object.(metav1.Object)
		check(t, unless(isObject && added.GetName() == "red", "the watch gave %v", event))
	})

	t.Run("the server has keelson review a token and its rights", func(t *testing.T) {
		c.expect(t, 0, "kubectl -n park create serviceaccount robot")
		token, err := c.admin.CoreV1().ServiceAccounts("park").
			CreateToken(t.Context(), "robot", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		check(t, err)
		listDirectly := func(token string) error {
			_, err := dynamic.NewForConfigOrDie(&rest.Config{
				Host:            fmt.Sprint("https://127.0.0.1:", server.port),
				BearerToken:     token,
				TLSClientConfig: rest.TLSClientConfig{CAData: server.certificate, ServerName: "toys.default.svc"},
			}).Resource(toys.WithResource("kites")).Namespace("park").List(t.Context(), metav1.ListOptions{})
			return err
		}
		err = listDirectly("made-up")
		check(t, unless(errors.IsUnauthorized(err), "a made-up token gave %v", err))
		err = listDirectly(token.Status.Token)
		check(t, unless(errors.IsForbidden(err), "a token without rights gave %v", err))
		c.expect(t, 0, "kubectl -n park create rolebinding robot --role=flyer --serviceaccount=park:robot")
		eventually(t, func() error { return listDirectly(token.Status.Token) })
	})

	t.Run("deleting a namespace deletes its kites", func(t *testing.T) {
		c.expect(t, 0, "kubectl create -f "+kite("blue"))
		c.expect(t, 0, "kubectl delete namespace park")
		for key := range server.store.byKey.Range {
			t.Errorf("%s is left", key)
		}
	})

	t.Run("a server that is down fails only its own requests", func(t *testing.T) {
		server.stop()
		c.expect(t, 1, "kubectl get --raw /apis/toys.example.com/v1/kites", "ServiceUnavailable", "v1.toys.example.com")
		c.expect(t, 0, "kubectl get services", "toys")
	})
}
