// A machine of a test's own, on which a real kubelet runs real containers.

package interop

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// The Debian packages that a machine needs, by a file that each installs.
var machinePackages = map[string]string{
	"/usr/bin/containerd": "containerd", "/usr/sbin/runc": "runc", "/usr/lib/cni/bridge": "containernetworking-plugins",
	"/usr/share/doc/busybox-static": "busybox-static", "/usr/sbin/iptables": "iptables", "/sbin/ip": "iproute2",
}

// onMachine runs a bash script as root in new namespaces, and looks for phrases in its output. The network has no way
// out, what it writes to the system's folders is discarded, and all that it starts ends with it.
func onMachine(t *testing.T, script string, environment []string, phrases ...string) {
	skipWithoutMachine(t)
	state := t.TempDir()
	check(t, os.WriteFile(filepath.Join(state, "script"), []byte(script), 0o600))

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, "unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc",
		"--kill-child", "bash", "testdata/machine/boot.sh")
	command.Env = append(environment, "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "STATE="+state, "STOCK="+stock(t, ""),
		"KEELSON="+absolute(t, keelson()), "CGROUPS="+strings.Join(nestedCgroups(t), "\n"))
	output, err := command.CombinedOutput()

	words := strings.Join(strings.Fields(string(output)), " ")
	missing := slices.DeleteFunc(phrases, func(phrase string) bool { return strings.Contains(words, phrase) })
	if err != nil || len(missing) > 0 {
		logs, _ := run(t, nil, "find", filepath.Join(state, "log"), "-type", "f", "-exec", "tail", "-vn15", "{}", "+")
		t.Fatalf("error: %v, missing: %q\n%s\n%s", err, missing, output, logs)
	}
}

func skipWithoutMachine(t *testing.T) {
	if exec.Command("unshare", "--net", "--mount", "--pid", "--cgroup", "--fork", "true").Run() != nil {
		t.Skip("a kubelet needs root, with the right to make namespaces")
	}
	if syscall.Access("/sys/fs/cgroup/memory", 2) != nil {
		t.Skip("the test machine needs cgroup v1, writable")
	}
	for file, name := range machinePackages {
		if _, err := os.Stat(file); err != nil {
			t.Skipf("the test machine needs Debian's package %s, which .ci/run installs for root", name)
		}
	}
}

// nestedCgroups makes a group below this process's own in each hierarchy, and gives "HIERARCHY GROUP" for each.
func nestedCgroups(t *testing.T) (groups []string) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	check(t, err)
	for _, line := range strings.Fields(string(memberships)) {
		fields := strings.SplitN(line, ":", 3)
		hierarchy := filepath.Join("/sys/fs/cgroup", strings.TrimPrefix(fields[1], "name="))
		if fields[1] == "" {
			hierarchy += "/unified"
		}
		if _, err := os.Stat(hierarchy); err != nil {
			continue
		}
		group, err := os.MkdirTemp(filepath.Join(hierarchy, fields[2]), "keelson-test-")
		check(t, err)
		t.Cleanup(func() { eventually(t, func() error { return removeCgroup(group) }) })
		groups = append(groups, hierarchy+" "+group)
	}
	return groups
}

// removeCgroup fails until the last process in it has ended.
func removeCgroup(group string) error {
	children, _ := os.ReadDir(group)
	for _, child := range children {
		if child.Type() == fs.ModeDir {
			_ = removeCgroup(filepath.Join(group, child.Name()))
		}
	}
	return os.Remove(group)
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	check(t, err)
	return path
}
