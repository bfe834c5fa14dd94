// With the same issuer and webhooks, keelson and stock ask the same questions and give the same answers.

package interop

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
)

const authenticationConfig = `
apiVersion: apiserver.config.k8s.io/v1
kind: AuthenticationConfiguration
anonymous: {enabled: true, conditions: [{path: /livez}]}
jwt:
- issuer: {url: %q, certificateAuthority: %q, audiences: [cluster, other], audienceMatchPolicy: MatchAny}
  claimValidationRules:
  - {claim: sub, requiredValue: ann}
  - expression: "!has(claims.level) || type(claims.level) == double"
  claimMappings:
    username: {expression: "'oidc:' + claims.sub"}
    groups: {claim: groups, prefix: "g:"}
    uid: {expression: "claims.?id.orValue('')"}
    extra: [{key: example.org/team, valueExpression: "claims.?org__dot__team.orValue('')"}]
  userValidationRules:
  - expression: "user.uid != 'banned'"
`

func TestAuthAsStock(t *testing.T) {
	issuer, hook := startIssuer(t), &reviewer{}
	server := httptest.NewServer(hook)
	defer server.Close()
	kubeconfig := writeFile(t, fmt.Sprintf("clusters: [{cluster: {server: %q}}]", server.URL))
	flags := []string{"--authorization-mode=Webhook", "--authorization-webhook-config-file=" + kubeconfig,
		"--authentication-token-webhook-config-file=" + kubeconfig,
		"--authentication-config=" + writeFile(t, fmt.Sprintf(authenticationConfig, issuer.URL, issuer.authority()))}
	c, stockPort := startCluster(t, append([]string{"--authorization-mode=RBAC"}, flags...)...), freePort(t)
	c.startStock(t, startEtcd(t), stockPort, flags...)

	roots := x509.NewCertPool()
	authority, err := os.ReadFile(c.file("pki/ca.crt"))
	check(t, err)
	roots.AppendCertsFromPEM(authority)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}

	type question struct{ token, path, body, impersonated string }
	// ask gives the code, a review's status or a refusal's message, and what the webhooks were sent.
	ask := func(port int, q question) string {
		method := map[bool]string{true: "GET", false: "POST"}[q.body == ""]
		request, err := http.NewRequest(method, fmt.Sprint("https://127.0.0.1:", port, q.path), strings.NewReader(q.body))
		check(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + q.token}, "Impersonate-User": {q.impersonated}}
		response, err := client.Do(request)
		check(t, err)
		defer response.Body.Close()
		var answer struct{ Status, Message any }
		if response.StatusCode == 201 || response.StatusCode == 403 {
			check(t, json.NewDecoder(response.Body).Decode(&answer))
		}
		return fmt.Sprint(response.StatusCode, answer, hook.take())
	}
	const whoami, canI = "/apis/authentication.k8s.io/v1/selfsubjectreviews", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
	eventually(t, func() error {
		answer := ask(stockPort, question{token: issuer.token(t, claims{"warm": "up"}), path: "/version"})
		return unless(strings.HasPrefix(answer, "200"), "stock has not discovered the issuer: %s", answer)
	})

	questions := []question{
		{path: "/livez"}, {path: "/version"},
		{token: "good", path: whoami, body: "{}"}, {token: "unknown", path: "/version"}, {token: "unknown", path: "/version"},
		{token: "good", path: "/api/v1/namespaces/allowed/pods?labelSelector=a,b!%3Dc,d%3E1&fieldSelector=metadata.name%3Dx"},
		{token: "good", path: "/apis/apps/v1/namespaces/denied/deployments/a/scale"},
		{token: "good", path: "/api/v1/namespaces/denied"}, {token: "good", path: "/api/v1/namespaces/broken/pods"},
		{token: "good", path: "/metrics"}, {token: "good", path: "/metrics"},
		{token: "good", path: "/version", impersonated: "bob"},
		{token: "good", path: canI, body: `{"spec": {"resourceAttributes": {"verb": "get", "namespace": "denied"}}}`},
		{token: "good", path: canI, body: `{"spec": {"resourceAttributes": {"labelSelector": {"rawSelector": "a=b"}}}}`},
		{token: issuer.token(t, claims{"iss": "https://127.0.0.1:1"}), path: "/version"},
	}
	for _, given := range []claims{
		{}, {"aud": []string{"other"}}, {"aud": "third"}, {"sub": "bob"}, {"exp": 1}, {"exp": "99999999999"}, {"nbf": 99999999999},
		{"groups": "a"}, {"groups": []string{"a", ""}}, {"groups": nil}, {"groups": 1}, {"level": 1}, {"level": "1"},
		{"id": "7", "jti": "j"}, {"id": 7}, {"id": "banned"}, {"org.team": []string{"a", ""}}, {"org.team": nil}, {"org.team": 1},
	} {
		questions = append(questions, question{token: issuer.token(t, given), path: whoami, body: "{}"})
	}
	for index, q := range questions {
		if theirs, ours := ask(stockPort, q), ask(c.port, q); theirs != ours {
			t.Errorf("question %d, %s:\nstock:   %s\nkeelson: %s", index, q.path, theirs, ours)
		}
	}
}

// reviewer knows the token "good", and decides access by the name of the namespace.
type reviewer struct {
	sync.Mutex
	received []any
}

func (r *reviewer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	var review map[string]any
	_ = json.Unmarshal(body, &review)
	r.Lock()
	r.received = append(r.received, review)
	r.Unlock()

	status := claims{"reason": "no opinion"}
	switch says := func(text string) bool { return strings.Contains(string(body), text) }; {
	case says(`"token":"good"`):
		status = claims{"authenticated": true, "user": claims{"username": "ann", "uid": "1", "groups": []string{"a"}, "extra": claims{"k": []string{"v"}}}}
	case says(`"namespace":"allowed"`):
		status = claims{"allowed": true}
	case says(`"namespace":"denied"`):
		status = claims{"denied": true, "reason": "never"}
	case says(`"namespace":"broken"`):
		http.Error(w, "broken", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(claims{"apiVersion": review["apiVersion"], "kind": review["kind"], "status": status})
}

func (r *reviewer) take() []any {
	r.Lock()
	defer r.Unlock()
	taken := r.received
	r.received = nil
	return taken
}
