// The syncs that the simulated disk stands in for are really made. strace shows the program's system calls.

package interop

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// underStrace begins a command line. The program is the process that it starts, and a call is in the file before it
// returns. Syncs of data are slowed, so that an answer which does not wait for one comes well before it.
func underStrace(file string) []string {
	return []string{"strace", "--daemonize", "--follow-forks", "--successful-only", "--decode-fds=path", "--string-limit=4096", "--output=" + file,
		"--trace=/^(p?write(64)?|ftruncate|f(data)?sync|open(at)?|mkdir(at)?|rename(at2?)?|link(at)?)$", "--inject=fdatasync:delay_enter=50ms"}
}

func TestSyncs(t *testing.T) {
	if output, err := exec.Command("strace", "--output="+os.DevNull, "true").CombinedOutput(); err != nil {
		t.Skipf("this needs Linux, and an strace that may trace: %v %s", err, output)
	}
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	traced := func(arguments ...string) systemCalls {
		file := filepath.Join(t.TempDir(), "calls")
		line := slices.Concat(underStrace(file), []string{keelson()}, arguments)
		output, code := run(t, nil, line[0], line[1:]...)
		check(t, unless(code == 0, "%v: %s", arguments, output))
		return readCalls(t, file)
	}
	file := filepath.Join(t.TempDir(), "calls")
	c := &cluster{owner: t, launcher: underStrace(file), folder: filepath.Join(root, "new/cluster"), port: freePort(t)}
	c.start(t)
	first, second, checkpoint := c.file("data/log.0"), c.file("data/log.1"), c.file("data/objects.redb")
	create := func(name string, noise int) {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, BinaryData: map[string][]byte{"noise": make([]byte, noise)}}
		_, _ = rand.Read(object.BinaryData["noise"])
		_, err := c.admin.CoreV1().ConfigMaps("default").Create(t.Context(), object, metav1.CreateOptions{})
		check(t, err)
	}
	fillUntil := func(path string, writes int) {
		for number := 0; readCalls(t, file).count("open", path) < writes; number++ {
			check(t, unless(number < 40, "%s is not written", path))
			create(fmt.Sprint("filler-", filepath.Base(path), "-", number), 900<<10)
		}
	}
	expectSynced := func(name, log string) {
		create(name, 0)
		calls := readCalls(t, file)
		check(t, calls.haveStored(name, log))
		for _, unsynced := range []string{log, c.file("data"), c.folder, root} {
			check(t, unless(calls.without("sync", unsynced).haveStored(name, log) != nil, "no sync of %s is missed", unsynced))
		}
	}

	expectSynced("in-the-first-log", first)
	check(t, readCalls(t, file).haveMadeDurable(c.file("pki/ca.key"), c.file("pki/service-account.key")))
	fillUntil(second+".new", 1)
	expectSynced("in-the-second-log", second)
	// The first checkpoint is a new file, and the next changes it.
	fillUntil(checkpoint, 1)

	backup := filepath.Join(root, "backup")
	check(t, traced("backup", backup, "--dir="+c.folder).haveMadeDurable(backup))
	c.server.terminate(t)
	calls := readCalls(t, file)
	check(t, unless(calls.count("write", checkpoint) > 0, "the checkpoint was never changed"))
	check(t, calls.haveMadeDurable(first, second, checkpoint))

	restored := &cluster{folder: filepath.Join(root, "other/cluster")}
	calls = traced("restore", backup, "--dir="+restored.folder)
	keys, err := filepath.Glob(restored.file("pki/*"))
	check(t, unless(len(keys) > 3, "the keys are %v, %v", keys, err))
	log := restored.file("data/log.0")
	check(t, calls.haveMadeDurable(log))
	// The last write to the log is what makes the directory a store.
	check(t, calls[:calls.last("write", log, "")].haveMadeDurable(append(keys, restored.file("data/objects.redb"))...))
}

// A systemCall has succeeded. Its kind is write, sync, open, create or rename.
type systemCall struct{ kind, path, newPath, line string }

type systemCalls []systemCall

var (
	callOnDescriptor = regexp.MustCompile(`^\d+ +(\w+)\(\d+<([^>]*)>`)
	callOnNames      = regexp.MustCompile(`^\d+ +(open|mkdir|rename|link)\w*\([^"]*"([^"]*)"(?:[^"]*"([^"]*)")?`)
)

func readCalls(t *testing.T, file string) (calls systemCalls) {
	text, err := os.ReadFile(file)
	check(t, err)
	for line := range strings.Lines(string(text)) {
		if found := callOnNames.FindStringSubmatch(line); found != nil {
			kind := map[string]string{"open": "open", "mkdir": "create", "rename": "rename", "link": "rename"}[found[1]]
			calls = append(calls, systemCall{kind, filepath.Clean(found[2]), filepath.Clean(found[3]), line})
		} else if found := callOnDescriptor.FindStringSubmatch(line); found != nil {
			kind := map[bool]string{true: "sync", false: "write"}[strings.HasSuffix(found[1], "sync")]
			calls = append(calls, systemCall{kind: kind, path: found[2], line: line})
		}
	}
	return calls
}

func (calls systemCalls) without(kind, path string) systemCalls {
	return slices.DeleteFunc(slices.Clone(calls), func(call systemCall) bool { return call.kind == kind && call.path == path })
}

func (calls systemCalls) count(kind, path string) int {
	return len(calls) - len(calls.without(kind, path))
}

// last gives -1 if there is no such call.
func (calls systemCalls) last(kind, path, text string) int {
	for at, call := range slices.Backward(calls) {
		if call.kind == kind && call.path == path && strings.Contains(call.line, text) {
			return at
		}
	}
	return -1
}

// haveStored looks at the moment of the sync after an object's write, since later writes may be under way.
func (calls systemCalls) haveStored(name, log string) error {
	written := calls.last("write", log, name)
	synced := slices.IndexFunc(calls[written+1:], func(call systemCall) bool { return call.kind == "sync" && call.path == log })
	if written < 0 || synced < 0 {
		return fmt.Errorf("%s is not written to %s and synced", name, log)
	}
	return calls[:written+synced+2].haveMadeDurable(log)
}

// haveMadeDurable requires that the files were written, and would outlast a power loss after the last call.
func (calls systemCalls) haveMadeDurable(files ...string) error {
	isSynced, isTorn, isUnnamed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, call := range calls {
		switch {
		case call.kind == "write":
			isSynced[call.path] = false
		case call.kind == "create" || (call.kind == "open" && strings.Contains(call.line, "O_CREAT")):
			isUnnamed[call.path] = true
		case call.kind == "rename":
			isSynced[call.newPath], isTorn[call.newPath], isUnnamed[call.newPath] = isSynced[call.path], !isSynced[call.path], true
		case call.kind == "sync":
			isSynced[call.path] = true
			for path := range isUnnamed {
				isUnnamed[path] = isUnnamed[path] && filepath.Dir(path) != call.path
			}
		}
	}
	var faults []error
	for _, file := range files {
		faults = append(faults, unless(isSynced[file], "%s is not synced", file), unless(!isTorn[file], "%s got its name before it was synced", file))
		for path := file; path != "/"; path = filepath.Dir(path) {
			faults = append(faults, unless(!isUnnamed[path], "the name of %s is not synced", path))
		}
	}
	return errors.Join(faults...)
}
