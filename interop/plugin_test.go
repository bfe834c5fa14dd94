// The commands as kubectl's plugin: on keelson, through `kubectl proxy`, and on stock.

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKubectlPlugin(t *testing.T) {
	c, bin := startCluster(t), t.TempDir()
	program, err := filepath.Abs(keelson())
	check(t, err)
	check(t, os.Symlink(program, filepath.Join(bin, "kubectl-keelson")))
	plugin := func(line string) (string, int) {
		environment := []string{"PATH=" + bin, "HOME=" + bin, "KUBECONFIG=" + c.file("kubeconfig")}
		return run(t, environment, stock(t, "kubectl"), append([]string{"keelson"}, strings.Fields(line)...)...)
	}

	c.expect(t, 0, "kubectl -n kube-public create deployment web --image=web:1")
	c.expect(t, 0, "kubectl -n kube-public set image deployment/web web=web:2")
	c.expect(t, 0, "kubectl config set-context --current --namespace=kube-public")
	proxy := startDaemon(t, stock(t, "kubectl"), "--kubeconfig="+c.file("kubeconfig"), "proxy", "--port=0")
	for line, phrase := range map[string]string{
		"--help":             "kubectl keelson history",
		"history deploy/web": "web:2",
		"-n kube-public history Deployment.v1.apps web":                    "web:2",
		"who-can delete po":                                                "system:masters",
		"top --server=http://" + proxy.awaitMatch(t, `127\.0\.0\.1:\d+\n`): "kubectl/",
	} {
		output, code := plugin(line)
		check(t, unless(code == 0 && strings.Contains(output, phrase), "%s: exit code %d\n%s", line, code, output))
	}

	port := freePort(t)
	c.startStock(t, startEtcd(t), port)
	expected := fmt.Sprintf("kubectl keelson: the server at https://127.0.0.1:%d is not keelson;", port)
	for _, kubeconfig := range []string{c.file("kubeconfig"), c.kubeconfigOf(t, "visitor")} {
		for _, line := range []string{"history deploy/web", "history unknown/web", "history --follow", "why get pods --as=ann", "who-can get pods", "top", "ui"} {
			output, code := plugin(fmt.Sprintf("%s --kubeconfig=%s --server=https://127.0.0.1:%d", line, kubeconfig, port))
			isOneLine := strings.HasPrefix(output, expected) && strings.Count(output, "\n") == 1
			check(t, unless(code == 1 && isOneLine, "%s: exit code %d\n%s", line, code, output))
		}
	}
}
