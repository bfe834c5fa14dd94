// kubectl logs in with ID tokens from an issuer on loopback.

package interop

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestOIDC(t *testing.T) {
	issuer := startIssuer(t)
	c := startCluster(t, "--oidc-issuer-url="+issuer.URL, "--oidc-ca-file="+writeFile(t, issuer.authority()),
		"--oidc-client-id=cluster", "--oidc-username-claim=email", "--oidc-groups-claim=groups", "--oidc-groups-prefix=oidc:")
	c.expect(t, 0, "kubectl create clusterrolebinding admins --clusterrole=cluster-admin --group=oidc:admins")
	login := func(token string) string {
		user := "user" + token[len(token)-16:]
		c.expect(t, 0, "kubectl config set-credentials "+user+" --token="+token)
		return "kubectl --user=" + user
	}

	ann := claims{"email": "ann@example.org", "groups": []string{"admins"}}
	before, unused := login(issuer.token(t, ann)), login(issuer.token(t, claims{"email": "eve@example.org"}))
	c.expect(t, 0, before+" auth whoami", "ann@example.org", "oidc:admins")
	c.expect(t, 0, before+" create configmap before")
	c.expect(t, 1, login(issuer.token(t, claims{"email": "bob@example.org"}))+" get configmaps", `User "bob@example.org" cannot list`)

	issuer.rotate(t)
	c.expect(t, 0, login(issuer.token(t, ann))+" get configmaps", "before")
	c.expect(t, 1, unused+" get configmaps", "You must be logged in")
}

type claims = map[string]any

type oidcIssuer struct {
	*httptest.Server
	key atomic.Pointer[rsa.PrivateKey]
}

var base64url = base64.RawURLEncoding.EncodeToString

func startIssuer(t *testing.T) *oidcIssuer {
	issuer := &oidcIssuer{}
	issuer.rotate(t)
	issuer.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := issuer.key.Load()
		document := claims{"issuer": "https://" + r.Host, "jwks_uri": "https://" + r.Host + "/keys"}
		if r.URL.Path == "/keys" {
			document = claims{"keys": []claims{{"kty": "RSA", "kid": keyID(key), "n": base64url(key.N.Bytes()), "e": "AQAB"}}}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document)
	}))
	t.Cleanup(issuer.Close)
	return issuer
}

func keyID(key *rsa.PrivateKey) string {
	return base64url(key.N.Bytes()[:9])
}

func (i *oidcIssuer) authority() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate().Raw}))
}

// rotate withdraws the key, and publishes a new one.
func (i *oidcIssuer) rotate(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	i.key.Store(key)
}

// token is a good one for the audience "cluster", but for these claims.
func (i *oidcIssuer) token(t *testing.T, given claims) string {
	key, all := i.key.Load(), claims{"iss": i.URL, "aud": "cluster", "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, given)
	var parts []string
	for _, part := range []claims{{"alg": "RS256", "kid": keyID(key)}, all} {
		text, err := json.Marshal(part)
		check(t, err)
		parts = append(parts, base64url(text))
	}
	digest := sha256.Sum256([]byte(strings.Join(parts, ".")))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	check(t, err)
	return strings.Join(append(parts, base64url(signature)), ".")
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
