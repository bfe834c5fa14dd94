// controller-runtime's envtest on the programs that `keelson envtest` makes.

package interop

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// useAssets gives this process what `eval "$(keelson envtest FOLDER FLAG...)"` gives a shell.
func useAssets(t *testing.T, folder string, flags ...string) {
	t.Helper()
	ctrl.SetLogger(logr.Discard())
	names := []string{"KUBEBUILDER_ASSETS", "TEST_ASSET_ETCD", "TEST_ASSET_KUBE_APISERVER"}
	script := `eval "$("$0" envtest "$@")" && for name in ` + strings.Join(names, " ") + `; do printenv $name; done`
	path := "PATH=" + filepath.Dir(stock(t, "kubectl")) + ":" + os.Getenv("PATH")
	output, code := run(t, []string{path}, "sh", append([]string{"-c", script, keelson(), folder}, flags...)...)
	values := strings.Split(strings.TrimSpace(output), "\n")
	check(t, unless(code == 0 && len(values) == len(names), "keelson envtest: %s", output))
	for i, name := range names {
		t.Setenv(name, values[i])
	}
}

func startEnvtest(t *testing.T, environment *envtest.Environment) kubernetes.Interface {
	t.Helper()
	server := environment.ControlPlane.GetAPIServer()
	server.Err = createLog(t, "kube-apiserver")
	config, err := environment.Start()
	check(t, err)
	t.Cleanup(func() { check(t, environment.Stop()) })
	return kubernetes.NewForConfigOrDie(config)
}

func TestEnvtest(t *testing.T) {
	useAssets(t, filepath.Join(t.TempDir(), `it's a "$HOME" folder`))
	// As kubebuilder's `make test` does.
	overridden := func(t *testing.T) { t.Setenv("KUBEBUILDER_ASSETS", t.TempDir()) }
	kept := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}

	for name, prepare := range map[string]func(*testing.T){
		"the stand-in": overridden,
		"a real etcd":  func(t *testing.T) { t.Setenv("TEST_ASSET_ETCD", stock(t, "etcd")) },
	} {
		t.Run("data lasts as long as "+name, func(t *testing.T) {
			prepare(t)
			environment := &envtest.Environment{}
			created, err := startEnvtest(t, environment).CoreV1().Namespaces().Create(t.Context(), kept, metav1.CreateOptions{})
			check(t, err)
			plane := &environment.ControlPlane
			read := func() (*corev1.Namespace, error) {
				// A restart makes a new serving certificate.
				user, err := plane.AddUser(envtest.User{Name: "reader", Groups: []string{"system:masters"}}, &rest.Config{})
				check(t, err)
				return kubernetes.NewForConfigOrDie(user.Config()).CoreV1().Namespaces().Get(t.Context(), kept.Name, metav1.GetOptions{})
			}

			check(t, plane.APIServer.Stop())
			check(t, plane.APIServer.Start())
			found, err := read()
			check(t, err)
			check(t, unless(found.UID == created.UID && found.ResourceVersion == created.ResourceVersion, "%v", found))

			check(t, plane.Stop())
			check(t, plane.Start())
			_, err = read()
			check(t, unless(apierrors.IsNotFound(err), "after a new etcd: %v", err))
		})
	}

	t.Run("a test's own flags, and kubectl", func(t *testing.T) {
		environment := &envtest.Environment{ControlPlane: envtest.ControlPlane{Etcd: &envtest.Etcd{}}}
		environment.ControlPlane.Etcd.Configure().Set("quota-backend-bytes", "1000000000")
		environment.ControlPlane.GetAPIServer().Configure().Set("service-cluster-ip-range", "127.97.0.0/24")
		startEnvtest(t, environment)
		user, err := environment.AddUser(envtest.User{Name: "ann", Groups: []string{"system:masters"}}, nil)
		check(t, err)
		kubectl, err := user.Kubectl()
		check(t, err)
		output, _, err := kubectl.Run("--cache-dir="+t.TempDir(), "get", "service", "kubernetes", "-o=jsonpath={.spec.clusterIP}")
		check(t, err)
		check(t, unless(fmt.Sprint(output) == "127.97.0.1", "%s", output))
	})

	t.Run("the old list of default flags", func(t *testing.T) {
		environment := &envtest.Environment{ControlPlane: envtest.ControlPlane{Etcd: &envtest.Etcd{}}}
		environment.ControlPlane.GetAPIServer().Args = envtest.DefaultKubeAPIServerFlags
		startEnvtest(t, environment)
	})

	t.Run("housekeeping and the release", func(t *testing.T) {
		useAssets(t, t.TempDir(), "--emulated-version=1.31")
		expect := func(minor string) kubernetes.Interface {
			client := startEnvtest(t, &envtest.Environment{})
			version, err := client.Discovery().ServerVersion()
			check(t, err)
			check(t, unless(version.Minor == minor, "%v", version))
			_, err = client.CoreV1().Namespaces().Create(t.Context(), kept, metav1.CreateOptions{})
			check(t, err)
			check(t, client.CoreV1().Namespaces().Delete(t.Context(), kept.Name, metav1.DeleteOptions{}))
			return client
		}
		without := expect("31")
		t.Setenv("KEELSON_EMULATED_VERSION", "1.33")
		t.Setenv("KEELSON_CONTROLLERS", "*")
		with := expect("33")
		eventually(t, func() error {
			_, err := with.CoreV1().Namespaces().Get(t.Context(), kept.Name, metav1.GetOptions{})
			return unless(apierrors.IsNotFound(err), "the namespace is still there: %v", err)
		})
		_, err := without.CoreV1().Namespaces().Get(t.Context(), kept.Name, metav1.GetOptions{})
		check(t, err)
	})

	t.Run("pretend nodes", func(t *testing.T) {
		t.Setenv("KEELSON_NODES", "2")
		deployments := startEnvtest(t, &envtest.Environment{}).AppsV1().Deployments("default")
		web := &appsv1.Deployment{}
		check(t, json.Unmarshal([]byte(`{"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": {"a": "b"}},
			"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}}}}`), web))
		_, err := deployments.Create(t.Context(), web, metav1.CreateOptions{})
		check(t, err)
		eventually(t, func() error {
			web, err = deployments.Get(t.Context(), "web", metav1.GetOptions{})
			return unless(err == nil && web.Status.AvailableReplicas == 1, "%v, %v", web.Status, err)
		})
	})

	t.Run("kill -9 of the test leaves no process", func(t *testing.T) {
		child := exec.Command(os.Args[0], "-test.run=^TestEnvtestToBeKilled$")
		child.Env = append(os.Environ(), "TO_BE_KILLED=1", "TMPDIR="+t.TempDir())
		_, err := child.StdinPipe()
		check(t, err)
		output, err := child.StdoutPipe()
		check(t, err)
		check(t, child.Start())
		line, err := bufio.NewReader(output).ReadString('\n')
		check(t, child.Process.Kill())
		_ = child.Wait()
		addresses := strings.Fields(line)
		check(t, unless(len(addresses) == 2, "%q, %v", line, err))
		for _, address := range addresses {
			eventually(t, func() error {
				listener, err := net.Listen("tcp", address)
				if err != nil {
					return err
				}
				return listener.Close()
			})
		}
	})
}

func TestEnvtestToBeKilled(t *testing.T) {
	if os.Getenv("TO_BE_KILLED") == "" {
		t.Skip("only TestEnvtest runs this")
	}
	environment := &envtest.Environment{}
	startEnvtest(t, environment)
	fmt.Println(environment.ControlPlane.Etcd.URL.Host, environment.ControlPlane.APIServer.HostPort())
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func TestGoExample(t *testing.T) {
	useAssets(t, t.TempDir())
	output, code := run(t, nil, "go", "test", "-C", "../examples/go", "-count=1", "-vet=off", "./...")
	check(t, unless(code == 0, "%s", output))
}

func TestControllerRuntimeSuites(t *testing.T) {
	// One suite would download Kubernetes 1.28 into this folder, unless it is there.
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	downloads, err := envtest.SetupEnvtestDefaultBinaryAssetsDirectory()
	check(t, err)
	if !strings.HasPrefix(downloads, os.Getenv("XDG_DATA_HOME")) {
		t.Skip("only on Linux can envtest's downloads be moved")
	}
	useAssets(t, filepath.Join(downloads, "1.28.0-linux-"+runtime.GOARCH), "--emulated-version=1.28")
	useAssets(t, t.TempDir())

	const module = "sigs.k8s.io/controller-runtime"
	source, err := exec.Command("go", "list", "-m", "-f={{.Dir}}", module).Output()
	check(t, err)
	// The packages under client, cache and envtest that start a server. The cache's specs spend their time
	// waiting for client-go's polls, so they run in three parts at once.
	parts := []string{"Multi-Namespace Informer Cache", "without global DeepCopy"}
	// Those that expect a cancelled call to fail lose a race, on any server, if the informer syncs first.
	const racy = "-ginkgo.flake-attempts=3"
	suites := map[string][][]string{"client": {nil}, "client/apiutil": {nil}, "envtest": {nil},
		"cache": {{racy, "-ginkgo.skip=" + strings.Join(parts, "|")}}}
	for _, part := range parts {
		suites["cache"] = append(suites["cache"], []string{racy, "-ginkgo.focus=" + part})
	}

	var running sync.WaitGroup
	defer running.Wait()
	for name, runs := range suites {
		program := filepath.Join(t.TempDir(), "suite")
		if output, err := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s", "-o", program, module+"/pkg/"+name).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		for _, flags := range runs {
			suite := exec.Command(program, append(flags, "-ginkgo.no-color", "-test.timeout=10m")...)
			suite.Dir = filepath.Join(strings.TrimSpace(string(source)), "pkg", name)
			running.Add(1)
			go func() {
				defer running.Done()
				if output, err := suite.CombinedOutput(); err != nil {
					t.Errorf("%s: %v\n%s", name, err, output[max(0, len(output)-8000):])
				} else {
					t.Logf("%s: %s", name, regexp.MustCompile(`Ran \d+ of .*`).Find(output))
				}
			}()
		}
	}
}

// BenchmarkEnvtest starts and stops the programs that KUBEBUILDER_ASSETS names.
func BenchmarkEnvtest(b *testing.B) {
	ctrl.SetLogger(logr.Discard())
	for b.Loop() {
		environment := &envtest.Environment{}
		_, err := environment.Start()
		if err = errors.Join(err, environment.Stop()); err != nil {
			b.Fatal(err)
		}
	}
}
