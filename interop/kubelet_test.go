// keelson under a real kubelet, and beside one.

package interop

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestOneMachine(t *testing.T) {
	var script string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, "../docs/one-machine.md"), -1) {
		script += block[1]
	}
	onMachine(t, script, nil, "+keelson", "successfully rolled out", "hello from hello-", "inet 10.85.0.")
}

func TestKubeadmStaticPod(t *testing.T) {
	skipWithoutMachine(t)
	dist, older := t.TempDir(), t.TempDir()
	image, olderImage := makeDist(t, dist), makeDist(t, older, "--emulated-version=1.33")
	_, tag, _ := strings.Cut(image, ":")
	version := strings.Replace(tag, "_", "+", 1)
	onMachine(t, read(t, "testdata/machine/kubeadm.sh"), []string{"DIST=" + dist, "OLDER=" + older},
		"control-plane has initialized successfully",
		"Server Version: "+version,
		"mirror: "+image+" restarts: 0",
		`"ready" url=`,
		"Cluster version: "+strings.TrimPrefix(version, "v"),
		"/registry/configmaps/kube-system/kubeadm-config",
		"- --emulated-version=1.33 image: "+olderImage, "keelson:v1.33.")
}

func TestDistIsReproducible(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	if makeDist(t, first) != makeDist(t, second) || read(t, first+"/keelson-image.tar") != read(t, second+"/keelson-image.tar") {
		t.Error("two images of one program differ")
	}
	notices := read(t, first+"/LICENSE-DEPENDENCIES")
	for _, phrase := range []string{"\nrustls ", "\nk8s-openapi ", "Mozilla Public License", "Microsoft Corporation", "GNU C Library"} {
		check(t, unless(strings.Contains(notices, phrase), "the notices lack %q", phrase))
	}
	check(t, unless(strings.Contains(read(t, first+"/keelson-image.tar"), notices), "the image lacks the notices"))
	const patch = "/kube-apiserver+json.yaml"
	if made := read(t, first+"/patches"+patch); made != read(t, "../packaging/kubeadm"+patch) {
		t.Errorf("packaging/kubeadm is out of date, and should hold:\n%s", made)
	}
}

// makeDist packs the static program, and gives the image's name.
func makeDist(t *testing.T, folder string, flags ...string) string {
	t.Helper()
	const program = "../target/dist/keelson"
	if _, err := os.Stat(program); err != nil {
		t.Skip("there is no static program: run `cargo xtask dist --profile=dev`")
	}
	output, code := run(t, nil, built("xtask"), append([]string{"dist", "--binary=" + program, "--output=" + folder}, flags...)...)
	check(t, unless(code == 0, "xtask dist: %s", output))
	return strings.TrimSpace(output)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}
