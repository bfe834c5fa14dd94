// etcd, and API servers on it that a cluster's own credentials open.

package interop

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/grpclog"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

// A client that waits for etcd to start would log each failed connection.
func init() {
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))
}

type etcd struct {
	*clientv3.Client
	*daemon
	url string
	// All that it takes to start it again.
	command []string
}

// The newest etcd, which is built on first use. The packaged one is the oldest that is supported.
var newestEtcd = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "tool", "-n", "go.etcd.io/etcd/server/v3").Output()
})

func etcd36(t *testing.T) string {
	t.Helper()
	path, err := newestEtcd()
	check(t, err)
	return strings.TrimSpace(string(path))
}

func startEtcd(t *testing.T) *etcd {
	return startEtcdFrom(t, stock(t, "etcd"))
}

func startEtcdFrom(t *testing.T, program string) *etcd {
	e := prepareLoneEtcd(t, program)
	e.restart(t)
	return e
}

func prepareLoneEtcd(t *testing.T, program string) *etcd {
	peer := loopbackURL(t, "http")
	return prepareEtcd(t, program, "default", peer, "--initial-cluster=default="+peer)
}

func prepareEtcd(t *testing.T, program, name, peer string, flags ...string) *etcd {
	url := loopbackURL(t, "http")
	return &etcd{url: url, command: append([]string{program, "--name=" + name, "--data-dir=" + t.TempDir(),
		"--listen-client-urls=" + url, "--advertise-client-urls=" + url, "--enable-grpc-gateway=false",
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer}, flags...)}
}

// launch does not wait, since a member is not ready before its peers are.
func (e *etcd) launch(t *testing.T) {
	e.daemon = startDaemon(t, e.command[0], e.command[1:]...)
}

func (e *etcd) await(t *testing.T) {
	t.Helper()
	eventually(t, func() error {
		e.mustBeRunning(t)
		output, code := run(t, nil, stock(t, "etcdctl"), "--endpoints="+e.url, "--command-timeout=1s", "get", "ready")
		return unless(code == 0, "%s", output)
	})
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{e.url}, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	e.Client = client
}

func (e *etcd) restart(t *testing.T) {
	t.Helper()
	e.launch(t)
	e.await(t)
}

func loopbackURL(t *testing.T, scheme string) string {
	return fmt.Sprint(scheme, "://127.0.0.1:", freePort(t))
}

// value is what is stored at a key, which must exist.
func (e *etcd) value(t *testing.T, key string) string {
	t.Helper()
	found, err := e.Get(t.Context(), key)
	check(t, err)
	check(t, unless(len(found.Kvs) == 1, "etcd has no %s", key))
	return string(found.Kvs[0].Value)
}

// startStock serves on a port with the cluster's keys, and returns an administrator's client.
func (c *cluster) startStock(t *testing.T, e *etcd, port int, flags ...string) (*daemon, kubernetes.Interface) {
	t.Helper()
	s := c.serve(t, stock(t, "kube-apiserver"), port, append([]string{"--etcd-servers=" + e.url,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"}, flags...)...)
	return s.daemon, s.client
}

// An apiServer is stock or keelson, started with the flags that both take.
type apiServer struct {
	*daemon
	command []string
	config  *rest.Config
	client  kubernetes.Interface
}

func (c *cluster) serve(t *testing.T, program string, port int, flags ...string) *apiServer {
	t.Helper()
	s := &apiServer{config: configFrom(t, c.file("kubeconfig")), command: c.commandLine(t, program, port, flags...)}
	s.config.Host = fmt.Sprint("https://127.0.0.1:", port)
	s.client = kubernetes.NewForConfigOrDie(s.config)
	s.start(t)
	return s
}

func (c *cluster) commandLine(t *testing.T, program string, port int, flags ...string) []string {
	// Stock finds no public key in a private one that is in PKCS #8.
	private, err := keyutil.PrivateKeyFromFile(c.file("pki/service-account.key"))
	check(t, err)
	public, err := x509.MarshalPKIXPublicKey(private.(crypto.Signer).Public())
	check(t, err)
	publicFile := filepath.Join(t.TempDir(), "service-account.pub")
	check(t, os.WriteFile(publicFile, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), 0o600))
	// Modes add up, so RBAC comes first unless the flags give it a place.
	if !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasSuffix(flag, ",RBAC") }) {
		flags = append([]string{"--authorization-mode=RBAC"}, flags...)
	}
	return append([]string{program, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--service-cluster-ip-range=127.96.0.0/16",
		"--tls-cert-file=" + c.file("pki/apiserver.crt"), "--tls-private-key-file=" + c.file("pki/apiserver.key"),
		"--client-ca-file=" + c.file("pki/ca.crt"),
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=" + publicFile,
		"--service-account-signing-key-file=" + c.file("pki/service-account.key"),
	}, flags...)
}

func (s *apiServer) start(t *testing.T) {
	t.Helper()
	s.daemon = startDaemon(t, s.command[0], s.command[1:]...)
	s.awaitReady(t)
}

func (s *apiServer) awaitReady(t *testing.T) {
	t.Helper()
	eventually(t, func() error {
		s.mustBeRunning(t)
		return s.ready(t.Context())
	})
}

func (s *apiServer) ready(ctx context.Context) error {
	return s.client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

// terminate waits for an orderly end.
func (d *daemon) terminate(t *testing.T) {
	t.Helper()
	check(t, d.process.Signal(syscall.SIGTERM))
	select {
	case <-d.ended:
	case <-time.After(patience):
		t.Fatalf("%s does not end", d.name)
	}
}
