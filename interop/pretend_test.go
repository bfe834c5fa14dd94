// Helm and kubectl on pretend nodes.

package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each command must succeed, but for those that must not.
const depotLife = `
helm install depot testdata/depot --wait --wait-for-jobs
helm upgrade depot testdata/depot --wait --set version=2,replicas=3
for workload in deployment/web statefulset/db daemonset/agent; do
	kubectl rollout status $workload
	echo upgraded: $(kubectl get $workload -o 'jsonpath={..containers[0].image} {.status.readyReplicas}{.status.numberReady}')
	kubectl rollout undo $workload
	kubectl rollout status $workload
done
echo undone: $(kubectl get pods -l 'app in (web,db,agent)' -o 'jsonpath={..spec.containers[0].image}')
helm test depot --logs
kubectl exec db-0 -- ls && exit 1
kubectl drain pretend-1 --ignore-daemonsets --force
helm upgrade depot testdata/depot --set migration=fail && exit 1
helm uninstall depot --wait --cascade foreground
echo left: $(kubectl get deployments,replicasets,statefulsets,daemonsets,services -o name).
`

func TestPretendNodes(t *testing.T) {
	home, helm := t.TempDir(), stock(t, "helm")
	environment := []string{"PATH=" + filepath.Dir(helm) + ":" + os.Getenv("PATH"), "HOME=" + home,
		"HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home}
	expect := func(command []string, phrases ...string) {
		t.Helper()
		arguments := []string{"run", "--nodes", "3", "--service-cluster-ip-range=127.96.0.0/16", "--"}
		output, code := run(t, environment, keelson(), append(arguments, command...)...)
		if code != 0 {
			t.Fatalf("exit code %d\n%s", code, output)
		}
		for _, phrase := range phrases {
			if !strings.Contains(output, phrase) {
				t.Fatalf("no %q in\n%s", phrase, output)
			}
		}
	}

	expect([]string{helm, "install", "depot", "testdata/depot", "--wait"}, "STATUS: deployed")
	expect([]string{"sh", "-exc", depotLife},
		"upgraded: web:2 3", "upgraded: db:2 3", "upgraded: agent:2 3",
		"undone: agent:1 agent:1 agent:1 db:1 db:1 db:1 web:1 web:1 web:1\n",
		"smoke is on a pretend node, and has no log",
		"is a pretend node: it has no kubelet",
		"node/pretend-1 drained",
		"job migrate failed: BackoffLimitExceeded",
		"left: service/kubernetes.")
}
