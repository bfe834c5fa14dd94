// A keelson process with its data on disk, and clients for it.

package interop

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"
)

type cluster struct {
	// The test that the server lives as long as.
	owner  *testing.T
	folder string
	port   int
	flags  []string
	// What comes before the program in its command line.
	launcher []string
	server   *daemon
	admin    kubernetes.Interface
}

// startCluster runs no housekeeping unless flags ask for it, so that none hides what a stock controller fails to do.
func startCluster(t *testing.T, flags ...string) *cluster {
	c := &cluster{owner: t, flags: flags, folder: t.TempDir(), port: freePort(t)}
	c.start(t)
	return c
}

// start also resumes a server that was killed.
func (c *cluster) start(t *testing.T) {
	t.Helper()
	arguments := []string{keelson(), "up", "--dir=" + c.folder, fmt.Sprint("--secure-port=", c.port), "--controllers=",
		"--enable-admission-plugins=NodeRestriction", "--service-cluster-ip-range=127.96.0.0/16"}
	line := slices.Concat(c.launcher, arguments, c.flags)
	c.server = startDaemon(c.owner, line[0], line[1:]...)
	eventually(t, func() error {
		c.server.mustBeRunning(t)
		return unless(strings.Contains(string(c.server.log(t)), "KUBECONFIG="), "keelson is not ready")
	})
	c.admin = kubernetes.NewForConfigOrDie(configFrom(t, c.file("kubeconfig")))
}

// freePort picks one below those of outgoing connections, which could take it during a restart.
func freePort(t *testing.T) (port int) {
	eventually(t, func() error {
		port = 20000 + mathrand.IntN(10000)
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return port
}

func (c *cluster) file(name string) string {
	return filepath.Join(c.folder, name)
}

// configFrom makes a client speak protobuf and nothing else.
func configFrom(t *testing.T, kubeconfig string) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	check(t, err)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config
}

func (c *cluster) authority(t *testing.T) *tls.Certificate {
	ca, err := tls.LoadX509KeyPair(c.file("pki/ca.crt"), c.file("pki/ca.key"))
	check(t, err)
	return &ca
}

func clientCertificate(t *testing.T, ca *tls.Certificate, life time.Duration, user string, groups ...string) *tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: big.NewInt(mathrand.Int64()),
		Subject:      pkix.Name{CommonName: user, Organization: groups},
		NotBefore:    time.Now().Add(-time.Hour),
		NotAfter:     time.Now().Add(life),
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	check(t, err)
	return &tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}
}

// kubeconfigOf writes a kubeconfig with a client certificate from the cluster's CA.
func (c *cluster) kubeconfigOf(t *testing.T, user string, groups ...string) string {
	t.Helper()
	certificate := clientCertificate(t, c.authority(t), time.Hour, user, groups...)
	kubeconfig, err := clientcmd.LoadFromFile(c.file("kubeconfig"))
	check(t, err)
	for _, credentials := range kubeconfig.AuthInfos {
		credentials.ClientCertificateData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
		credentials.ClientKeyData, err = keyutil.MarshalPrivateKeyToPEM(certificate.PrivateKey)
		check(t, err)
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(*kubeconfig, path))
	return path
}

// expect runs a command line of kubectl or Helm as the administrator, and looks for phrases in its output.
func (c *cluster) expect(t *testing.T, exitCode int, line string, phrases ...string) {
	t.Helper()
	home := c.file("home")
	environment := []string{"KUBECONFIG=" + c.file("kubeconfig"), "HOME=" + home,
		"HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home}
	words := strings.Fields(line)
	output, code := run(t, environment, stock(t, words[0]), words[1:]...)
	if code != exitCode {
		t.Fatalf("%s: exit code %d\n%s", line, code, output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
			t.Fatalf("%s: no %q in\n%s", line, phrase, output)
		}
	}
}

// manifest writes a file for kubectl, and gives its path.
func manifest(t *testing.T, format string, arguments ...any) string {
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	check(t, os.WriteFile(path, fmt.Appendf(nil, format, arguments...), 0o600))
	return path
}
