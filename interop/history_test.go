// The history of changes, with several servers on etcd, and with kubectl.

package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// expectChanges compares the history of the ConfigMap `shared` with lines of type, user and change, the oldest first.
func expectChanges(t *testing.T, s *apiServer, wanted ...string) {
	t.Helper()
	// A consistent read, after which this server has seen the other's writes.
	_, err := s.client.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
	check(t, err)
	body, err := s.client.CoreV1().RESTClient().Get().AbsPath("/keelson/history/object").
		Param("resource", "configmaps").Param("namespace", "default").Param("name", "shared").DoRaw(t.Context())
	check(t, err)
	var page struct {
		Items []struct {
			Type, User string
			Changes    []struct{ Before, After string }
		}
	}
	check(t, json.Unmarshal(body, &page))
	var lines []string
	for _, item := range slices.Backward(page.Items) {
		line := item.Type + " " + item.User
		for _, change := range item.Changes {
			line += " " + change.Before + ">" + change.After
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	check(t, unless(slices.Equal(lines, wanted), "the history is %q", lines))
}

func TestChangesOnEtcd(t *testing.T) {
	c, e := credentialsOnly(t), startEtcd(t)
	flags := []string{"--etcd-servers=" + e.url, "--advertise-address=192.0.2.1", "--history=1h"}
	output, code := run(t, nil, keelson(), c.commandLine(t, keelson(), freePort(t), flags...)[1:]...)
	check(t, unless(code != 0 && strings.Contains(output, "give --history-dir"), "%s", output))

	serve := func(address string) *apiServer {
		own := []string{"--history-dir=" + t.TempDir(), "--advertise-address=" + address}
		return c.serve(t, keelson(), freePort(t), slices.Concat(flags, own)...)
	}
	set := func(s *apiServer, text string) {
		patch := []byte(`{"data": {"text": "` + text + `"}}`)
		_, err := s.client.CoreV1().ConfigMaps("default").Patch(t.Context(), "shared", types.MergePatchType, patch, metav1.PatchOptions{})
		check(t, err)
	}
	one, other := serve("192.0.2.1"), serve("192.0.2.2")
	check(t, createConfigMap(t.Context(), one.client, "default", "shared"))
	set(other, "a")
	set(one, "b")
	expectChanges(t, one, "created admin", "updated >a", "updated admin a>b")
	expectChanges(t, other, "created", "updated admin >a", "updated a>b")

	one.terminate(t)
	set(other, "c")
	one.start(t)
	check(t, other.client.CoreV1().ConfigMaps("default").Delete(t.Context(), "shared", metav1.DeleteOptions{}))
	expectChanges(t, one, "created admin", "updated >a", "updated admin a>b", "gap", "deleted")
}

func TestKubectlAppliesARevision(t *testing.T) {
	c, file := startCluster(t), filepath.Join(t.TempDir(), "web.yaml")
	history := func(arguments ...string) string {
		output, code := run(t, []string{"KUBECONFIG=" + c.file("kubeconfig")}, keelson(), append([]string{"history", "deploy/web"}, arguments...)...)
		check(t, unless(code == 0, "%s", output))
		return output
	}
	c.expect(t, 0, "kubectl create deployment web --image=web:1 --save-config")
	c.expect(t, 0, "kubectl set image deployment/web web=web:2")
	shown := history()
	check(t, unless(strings.Contains(shown, `containers[name=web].image: "web:1" -> "web:2"`) &&
		strings.Contains(shown, "as manager kubectl-set") && !strings.Contains(shown, "last-applied"), "%s", shown))

	_, rest, _ := strings.Cut(shown, ", revision ")
	check(t, os.WriteFile(file, []byte(history("--revision", strings.Fields(rest)[0], "-o", "yaml")), 0o600))
	for _, outcome := range []string{"configured", "created"} {
		c.expect(t, 0, "kubectl apply -f "+file, outcome)
		c.expect(t, 0, "kubectl get deployment web -o wide", "web:1")
		c.expect(t, 0, "kubectl delete deployment web")
	}
}
