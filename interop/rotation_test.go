// Certificates and their CAs are replaced while clients are busy.

package interop

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"
)

func TestCertificateRotation(t *testing.T) {
	oldCA, newCA := certify(t, "old", nil), certify(t, "new", nil)
	roots := x509.NewCertPool()
	roots.AddCert(oldCA.Leaf)
	roots.AddCert(newCA.Leaf)

	// The files are published as a kubelet does for a Secret: behind one symlink, which is swapped.
	volume := t.TempDir()
	publish := func(serving *tls.Certificate, key any, clientCAs ...*tls.Certificate) {
		folder := t.TempDir()
		keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
		check(t, err)
		files := map[string][]byte{"tls.crt": bundle(serving, oldCA), "tls.key": keyPEM, "ca.crt": bundle(clientCAs...)}
		for name, content := range files {
			check(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
		}
		check(t, os.Symlink(folder, volume+"/next"))
		check(t, os.Rename(volume+"/next", volume+"/data"))
	}
	first := certify(t, "first", oldCA)
	publish(first, first.PrivateKey, oldCA)
	c := startCluster(t, "--tls-cert-file="+volume+"/data/tls.crt", "--tls-private-key-file="+volume+"/data/tls.key",
		"--client-ca-file="+volume+"/data/ca.crt")

	client := func(identity *tls.Certificate, keepAlive bool) *http.Client {
		// As client-go does, it shows its certificate whichever CAs the server names.
		show := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return identity, nil }
		config := &tls.Config{RootCAs: roots, GetClientCertificate: show}
		transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: !keepAlive, ForceAttemptHTTP2: keepAlive}
		return &http.Client{Transport: transport, Timeout: time.Minute}
	}
	list := func(client *http.Client) (served string, err error) {
		response, err := client.Get(fmt.Sprintf("https://127.0.0.1:%d/api/v1/namespaces", c.port))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		if _, err = io.Copy(io.Discard, response.Body); err != nil {
			return "", err
		}
		return response.TLS.PeerCertificates[0].Subject.CommonName, unless(response.StatusCode == 200, "%s", response.Status)
	}
	// load keeps one connection busy, and opens new ones beside it, until it is stopped.
	var requests atomic.Int64
	load := func(identity *tls.Certificate) (stop func()) {
		running, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		var workers sync.WaitGroup
		kept := client(identity, true)
		for _, worker := range []*http.Client{kept, kept, client(identity, false), client(identity, false)} {
			workers.Add(1)
			go func() {
				defer workers.Done()
				for count := 0; count < 50_000 && running.Err() == nil; count++ {
					if _, err := list(worker); err != nil {
						t.Error(err)
						return
					}
					requests.Add(1)
				}
			}()
		}
		stop = func() { cancel(); workers.Wait() }
		t.Cleanup(stop)
		return stop
	}
	awaitServing := func(identity *tls.Certificate, name string) {
		eventually(t, func() error {
			served, err := list(client(identity, false))
			return unless(err == nil && served == name, "served by %q: %v", served, err)
		})
	}

	oldUser, newUser := certify(t, "ann", oldCA), certify(t, "ann", newCA)
	stopOld := load(oldUser)

	second := certify(t, "second", newCA)
	publish(second, first.PrivateKey, oldCA)
	eventually(t, func() error {
		return unless(bytes.Contains(c.server.log(t), []byte("the old configuration stays")), "a wrong key is not reported")
	})
	awaitServing(oldUser, "first")

	publish(second, second.PrivateKey, oldCA, newCA)
	awaitServing(newUser, "second")
	stopNew := load(newUser)
	stopOld()

	third := certify(t, "third", newCA)
	publish(third, third.PrivateKey, newCA)
	awaitServing(newUser, "third")
	eventually(t, func() error {
		_, err := list(client(oldUser, false))
		return unless(err != nil && err.Error() == "401 Unauthorized", "a client of the old CA gets %v", err)
	})
	stopNew()
	check(t, unless(requests.Load() > 0, "there was no load"))
	t.Log(requests.Load(), "requests")
}

// certify makes a CA if there is no issuer, and else a certificate that can both serve and administer.
func certify(t *testing.T, name string, issuer *tls.Certificate) *tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name, Organization: []string{"system:masters"}},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  issuer == nil,
		BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	check(t, err)
	leaf, err := x509.ParseCertificate(der)
	check(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func bundle(certificates ...*tls.Certificate) (text []byte) {
	for _, certificate := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw})...)
	}
	return text
}
