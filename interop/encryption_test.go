// Encryption at rest, with keelson and stock on one etcd.

package interop

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

const confidential = "for-no-disk-to-see"

// One resource for each provider. A ciphertext is bound to its key in etcd, so the keys have every shape.
var encrypted = []struct{ resource, path, key, provider, fields string }{
	{"secrets", "/api/v1/namespaces/default/secrets", "secrets/default", "kms:v2:plugin", ""},
	{"configmaps", "/api/v1/namespaces/default/configmaps", "configmaps/default", "aescbc:v1:24", ""},
	{"serviceaccounts", "/api/v1/namespaces/default/serviceaccounts", "serviceaccounts/default", "secretbox:v1:32", ""},
	{"nodes", "/api/v1/nodes", "minions", "aesgcm:v1:16", ""},
	{"endpoints", "/api/v1/namespaces/default/endpoints", "services/endpoints/default", "aesgcm:v1:24", ""},
	{"'*.example.com'", "/apis/example.com/v1/namespaces/default/notes", "example.com/notes/default", "aesgcm:v1:32",
		`"apiVersion": "example.com/v1", "kind": "Note",`},
	{"'*.*'", "/apis/rbac.authorization.k8s.io/v1/clusterroles", "clusterroles", "kms:v2:rest", ""},
}

const noteDefinition = `{"metadata": {"name": "notes.example.com"}, "spec": {"group": "example.com", "scope": "Namespaced",
	"names": {"plural": "notes", "kind": "Note"},
	"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`

// encryptionFlag writes the configuration for all of encrypted. A key's name is its length.
func encryptionFlag(t *testing.T, plugin *kmsPlugin) string {
	text := "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n"
	for _, entry := range encrypted {
		parts := strings.Split(entry.provider, ":")
		settings := fmt.Sprintf("{apiVersion: v2, name: %s, endpoint: 'unix://%s', timeout: 1m}", parts[2], plugin.socket)
		if length := 0; parts[0] != "kms" {
			_, _ = fmt.Sscan(parts[2], &length)
			secret := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(entry.resource, length)[:length]))
			settings = fmt.Sprintf("{keys: [{name: '%s', secret: '%s'}]}", parts[2], secret)
		}
		text += fmt.Sprintf("- {resources: [%s], providers: [%s: %s]}\n", entry.resource, parts[0], settings)
	}
	file := filepath.Join(t.TempDir(), "encryption.yaml")
	check(t, os.WriteFile(file, []byte(text), 0o600))
	return "--encryption-provider-config=" + file
}

func postJSON(t *testing.T, client kubernetes.Interface, path, body string) error {
	request := client.Discovery().RESTClient().Post().AbsPath(path).SetHeader("Content-Type", "application/json")
	return request.SetHeader("Accept", "application/json").Body([]byte(body)).Do(t.Context()).Error()
}

func defineNotes(t *testing.T, client kubernetes.Interface) {
	check(t, postJSON(t, client, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", noteDefinition))
}

func writeEncrypted(t *testing.T, client kubernetes.Interface, name string) {
	for _, entry := range encrypted {
		body := fmt.Sprintf(`{%s "metadata": {"name": %q, "annotations": {"text": %q}}}`, entry.fields, name, confidential)
		eventually(t, func() error { return postJSON(t, client, entry.path, body) })
	}
}

func readEncrypted(t *testing.T, client kubernetes.Interface, name string) {
	for _, entry := range encrypted {
		eventually(t, func() error {
			request := client.Discovery().RESTClient().Get().AbsPath(entry.path, name).SetHeader("Accept", "application/json")
			body, err := request.DoRaw(t.Context())
			return unless(err == nil && strings.Contains(string(body), confidential), "%s: %v: %s", entry.path, err, body)
		})
	}
}

func TestEncryption(t *testing.T) {
	t.Parallel()
	plugin, e := startKMS(t), startEtcd(t)
	flag := encryptionFlag(t, plugin)
	c := startCluster(t, flag, "--etcd-servers="+e.url, "--etcd-prefix=/elsewhere", "--endpoint-reconciler-type=none")
	_, stockClient := c.startStock(t, e, freePort(t), flag, "--etcd-prefix=/elsewhere")
	defineNotes(t, c.admin)

	// A write that changes nothing stores the value again only if its key is stale.
	rewrite := func(client kubernetes.Interface, path, name string) {
		request := client.Discovery().RESTClient().Patch(types.MergePatchType).AbsPath(path, name)
		check(t, request.SetHeader("Accept", "application/json").Body([]byte("{}")).Do(t.Context()).Error())
	}
	for name, servers := range map[string][2]kubernetes.Interface{"ours": {c.admin, stockClient}, "theirs": {stockClient, c.admin}} {
		writeEncrypted(t, servers[0], name)
		readEncrypted(t, servers[1], name)
		for _, entry := range encrypted {
			key := "/elsewhere/" + entry.key + "/" + name
			stored := e.value(t, key)
			check(t, unless(strings.HasPrefix(stored, "k8s:enc:"+entry.provider+":") && !strings.Contains(stored, confidential),
				"%s is stored as %q", key, stored))
			rewrite(servers[1], entry.path, name)
			check(t, unless(e.value(t, key) == stored, "%s was taken for stale", key))
		}
	}

	plugin.keyID.Store("key-two")
	eventually(t, func() error {
		rewrite(c.admin, encrypted[0].path, "theirs")
		return unless(strings.Contains(e.value(t, "/elsewhere/secrets/default/theirs"), "key-two"), "the old key is in use")
	})
	readEncrypted(t, stockClient, "theirs")
	c.expect(t, 0, "kubectl get --raw /healthz?verbose", "[+]kms-providers ok")
}
