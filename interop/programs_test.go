// Package interop tests keelson with the programs and libraries that people use with Kubernetes.
// This file finds and runs programs.
package interop

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Only a failing test waits this long.
const patience = 3 * time.Minute

// The folders of the stock programs by release. They are installed on first use.
var stockFolders sync.Map

func stock(t *testing.T, name string) string {
	t.Helper()
	return stockOf(t, "1.34", name)
}

func stockOf(t *testing.T, release, name string) string {
	t.Helper()
	find, _ := stockFolders.LoadOrStore(release, sync.OnceValues(func() ([]byte, error) {
		install := exec.Command(built("xtask"), "stock", "--release", release)
		install.Stderr = os.Stderr
		return install.Output()
	}))
	folder, err := find.(func() ([]byte, error))()
	check(t, err)
	return filepath.Join(strings.TrimSpace(string(folder)), name)
}

// keelson is the program under test.
func keelson() string {
	return cmp.Or(os.Getenv("KEELSON"), built("keelson"))
}

// built is the path of a program that `cargo build --workspace` makes.
func built(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("CARGO_TARGET_DIR"), "../target"), "debug", name)
}

// run returns all that a program printed, and its exit code.
func run(t *testing.T, environment []string, program string, arguments ...string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env = append(os.Environ(), environment...)
	output, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return string(output), command.ProcessState.ExitCode()
}

// A daemon runs until it is killed, or its test ends.
type daemon struct {
	name    string
	logFile string
	process *os.Process
	ended   chan struct{}
}

func startDaemon(t *testing.T, program string, arguments ...string) *daemon {
	t.Helper()
	d := &daemon{name: filepath.Base(program), logFile: createLog(t, filepath.Base(program)).Name()}
	d.relaunch(t, append([]string{program}, arguments...))
	t.Cleanup(d.kill)
	return d
}

// relaunch starts a daemon that has ended, and goes on with its log.
func (d *daemon) relaunch(t *testing.T, line []string) {
	t.Helper()
	log, err := os.OpenFile(d.logFile, os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	defer log.Close()
	command := exec.Command(line[0], line[1:]...)
	command.Stdout, command.Stderr = log, log
	check(t, command.Start())

	ended := make(chan struct{})
	d.process, d.ended = command.Process, ended
	go func() {
		_ = command.Wait()
		close(ended)
	}()
}

func (d *daemon) kill() {
	_ = d.process.Kill()
	<-d.ended
}

func (d *daemon) mustBeRunning(t *testing.T) {
	t.Helper()
	select {
	case <-d.ended:
		t.Fatalf("%s has ended", d.name)
	default:
	}
}

func (d *daemon) log(t *testing.T) []byte {
	log, err := os.ReadFile(d.logFile)
	check(t, err)
	return log
}

// createLog gives a file whose end is shown if the test fails.
func createLog(t *testing.T, name string) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() {
		check(t, file.Close())
		if t.Failed() {
			log, err := os.ReadFile(file.Name())
			check(t, err)
			t.Logf("%s:\n%s", name, bytes.TrimSpace(log[max(0, len(log)-4000):]))
		}
	})
	return file
}

// eventually waits until a condition has nothing to object.
func eventually(t *testing.T, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
	}
}

func unless(holds bool, format string, arguments ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, arguments...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
