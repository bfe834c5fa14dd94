// What is revoked or expires stops working on keelson no later than on stock, through whichever server it was revoked.

package interop

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// A revocation takes away a caller's access to a path.
type revocation struct {
	about  string
	caller *caller
	path   string
	// The write that does it, with a merge patch if it has one. Without, time does it.
	object string
	patch  claims
	code   int
}

func (v revocation) request(isHTTP2 bool) accessRequest {
	return accessRequest{caller: v.caller, method: "GET", path: v.path, isHTTP2: isHTTP2}
}

// checkRevocations holds keelson to the very next request. What it returns checks that stock refuses the same in the end.
func (r *realm) checkRevocations() func() {
	t, p, other := r.t, newProber(r), r.unwitnessed
	servers := []*apiServer{r.keelson, other, r.stock}
	written := r.revocations()
	for _, v := range written {
		for _, s := range servers {
			eventually(t, func() error { return p.expect(s, v, http.StatusOK) })
		}
	}
	expiring, expiry := p.workingExpiries(servers)

	for number, v := range written {
		through := servers[number%len(servers)]
		// An earlier revocation must not have done this one's work.
		check(t, errors.Join(p.expect(r.keelson, v, http.StatusOK), p.expect(other, v, http.StatusOK)))
		var err error
		if v.patch == nil {
			_, err = through.write(t, "DELETE", v.object, claims{"gracePeriodSeconds": 0})
		} else {
			_, err = through.write(t, "PATCH", v.object, v.patch)
		}
		check(t, err)
		for _, s := range []*apiServer{r.keelson, other} {
			if s != through {
				// A server that can show the write acts on it too.
				_, _ = s.write(t, "GET", v.object, nil)
			}
			check(t, p.expect(s, v, v.code))
		}
	}
	time.Sleep(time.Until(expiry))
	for _, v := range expiring {
		check(t, p.expect(r.keelson, v, v.code))
		check(t, p.expect(other, v, v.code))
	}
	return func() {
		for _, v := range append(written, expiring...) {
			eventually(t, func() error { return p.expect(r.stock, v, v.code) })
		}
	}
}

// checkStrangersAreSentAway sees who keeps an HTTP/2 connection.
func (r *realm) checkStrangersAreSentAway() {
	for _, s := range []*apiServer{r.stock, r.keelson} {
		for token, stays := range map[string]bool{"token-plain": true, "wrong": false, "": false} {
			p := newProber(r)
			var dials atomic.Int32
			p.transport(nil, true).DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				dials.Add(1)
				return (&net.Dialer{}).DialContext(ctx, network, address)
			}
			for range 20 {
				p.send(s, accessRequest{caller: &caller{header: bearing(token)}, method: "GET", path: "/livez/ping", isHTTP2: true})
			}
			check(r.t, unless((dials.Load() == 1) == stays, "%s took %d connections with the token %q", s.name, dials.Load(), token))
		}
	}
}

// expect asks on the connections that are open already, in both protocols.
func (p *prober) expect(s *apiServer, v revocation, code int) error {
	for _, isHTTP2 := range []bool{false, true} {
		if answer := p.send(s, v.request(isHTTP2)); answer.code != code {
			return fmt.Errorf("%s: %s should answer %d: %v", v.about, s.name, code, answer)
		}
	}
	return nil
}

func (r *realm) revocations() (all []revocation) {
	const guarded = "/api/v1/namespaces/one/secrets/a"
	ca, reading := r.authority(r.t), ruleFor("get", "", "secrets")
	for _, namespace := range []string{"", "one"} {
		for number, patch := range []claims{nil, nil, {"rules": nil}, {"subjects": nil}} {
			user := fmt.Sprint("leaver-", len(all))
			role, binding := r.grant(userNamed(user), namespace, namespace, reading)
			object := []string{role, binding}[number%2]
			all = append(all, revocation{object, &caller{certificate: clientCertificate(r.t, ca, longLife, user)}, guarded, object, patch, 403})
		}
	}

	const pod = `{apiVersion: v1, kind: Pod, metadata: {namespace: one, name: %s},
		spec: {nodeName: %[1]s, serviceAccountName: leaverpod, imagePullSecrets: [{name: a}], containers: [{name: a, image: a}]}}`
	for kind, bound := range map[string]string{
		"":       "",
		"Pod":    pod,
		"Secret": "{apiVersion: v1, kind: Secret, metadata: {namespace: one, name: %s}}",
		"Node":   "{apiVersion: v1, kind: Node, metadata: {name: %s}}",
	} {
		name := "leaver" + strings.ToLower(kind)
		object := r.create("{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: one, name: %s}}", name)
		if kind != "" {
			object = r.create(bound, name)
		}
		all = append(all, revocation{object, &caller{header: bearing(r.accountToken("one", name, kind))}, "/api", object, nil, 401})
	}
	kubelet := &caller{certificate: clientCertificate(r.t, ca, longLife, "system:node:drained", "system:nodes")}
	all = append(all, revocation{"a node's last Pod with a Secret", kubelet, guarded, r.create(pod, "drained"), nil, 403})

	for id, patch := range map[string]claims{
		"remove": nil,
		"change": {"stringData": claims{"token-secret": "fedcba9876543210"}},
		"disuse": {"stringData": claims{"usage-bootstrap-authentication": "false"}},
	} {
		token, secret := r.bootstrapToken(id, longLife)
		all = append(all, revocation{secret, &caller{header: bearing(token)}, "/api", secret, patch, 401})
	}
	return all
}

// workingExpiries gives credentials that each server has accepted, and a time at which all have expired.
func (p *prober) workingExpiries(servers []*apiServer) ([]revocation, time.Time) {
	// A busy machine may take longer than they last.
	for life := 4 * time.Second; ; life *= 2 {
		all, expiry := p.expiries(life)
		err := p.awaitServed(servers, all, expiry)
		if err == nil {
			return all, expiry
		}
		check(p.t, unless(life < time.Minute, "with a life of %v: %v", life, err))
	}
}

// awaitServed tries again until the deadline, since a server may take a moment to see a Secret.
func (p *prober) awaitServed(servers []*apiServer, all []revocation, deadline time.Time) error {
	for _, v := range all {
		for _, s := range servers {
			for err := p.expect(s, v, http.StatusOK); err != nil; err = p.expect(s, v, http.StatusOK) {
				if time.Now().After(deadline) {
					return err
				}
				time.Sleep(50 * time.Millisecond)
			}
		}
	}
	return nil
}

func (r *realm) expiries(life time.Duration) ([]revocation, time.Time) {
	bootstrap, _ := r.bootstrapToken(fmt.Sprintf("life%02.0f", life.Seconds()), life)
	// Both servers allow a minute for clocks that differ.
	account := r.resigned(r.accountToken("one", "a", ""), time.Now().Add(life-time.Minute))
	proxy := clientCertificate(r.t, r.proxyCA, life, "proxy")
	var all []revocation
	for about, c := range map[string]*caller{
		"a bootstrap token":           {header: bearing(bootstrap)},
		"an account's token":          {header: bearing(account)},
		"a certificate":               {certificate: clientCertificate(r.t, r.authority(r.t), life, "visitor")},
		"a front proxy's certificate": {certificate: proxy, header: http.Header{"X-Remote-User": {"visitor"}}},
	} {
		all = append(all, revocation{about: about, caller: c, path: "/api", code: 401})
	}
	return all, time.Now().Add(life + time.Second)
}

// resigned gives a token another expiry. No server issues one for under ten minutes.
func (r *realm) resigned(token string, expiry time.Time) string {
	parts, content := strings.Split(token, "."), claims{}
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	check(r.t, err)
	check(r.t, json.Unmarshal(text, &content))
	content["exp"] = expiry.Unix()
	signed := parts[0] + "." + base64url(jsonOf(content))

	key, err := keyutil.PrivateKeyFromFile(r.file("pki/service-account.key"))
	check(r.t, err)
	digest := sha256.Sum256([]byte(signed))
	first, second, err := ecdsa.Sign(rand.Reader, key.(*ecdsa.PrivateKey), digest[:])
	check(r.t, err)
	return signed + "." + base64url(append(first.FillBytes(make([]byte, 32)), second.FillBytes(make([]byte, 32))...))
}
