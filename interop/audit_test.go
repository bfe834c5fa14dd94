// The same requests go to keelson and to the stock server, and their audit events must be equal.
package interop

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/util/keyutil"
)

func TestAuditEqualsStock(t *testing.T) {
	script, err := os.ReadFile("testdata/audit-requests.txt")
	check(t, err)
	webhook := httptest.NewTLSServer(http.HandlerFunc(addLabel))
	defer webhook.Close()
	clientConfig := fmt.Sprintf(`{"url":%q,"caBundle":%q}`, webhook.URL, base64.StdEncoding.EncodeToString(authorityOf(webhook)))

	theirs := startAudited(t, stock(t, "kube-apiserver"), "--etcd-servers="+startEtcd(t).url, "--endpoint-reconciler-type=none")
	ours := startAudited(t, cmp.Or(os.Getenv("KEELSON"), built("keelson")), "--data-dir="+t.TempDir())
	theirs.awaitReady(t)
	ours.awaitReady(t)

	requests, events := 0, 0
	for _, line := range strings.Split(string(script), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		request := strings.Replace(line, "WEBHOOK", clientConfig, 1)
		wanted, got := theirs.eventsOf(t, request), ours.eventsOf(t, request)
		if difference := gocmp.Diff(wanted, got); difference != "" {
			t.Errorf("%.120s (-stock +keelson)\n%s", line, difference)
		}
		requests, events = requests+1, events+len(wanted)
	}
	t.Logf("compared %d events of %d requests", events, requests)
}

func addLabel(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	_ = json.NewDecoder(r.Body).Decode(&review)
	patchType := admissionv1.PatchTypeJSONPatch
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: &patchType, Warnings: []string{"labelled"},
		Patch:            []byte(`[{"op":"add","path":"/metadata/labels","value":{"seen":"yes"}}]`),
		AuditAnnotations: map[string]string{"note": "from the webhook"},
	}
	_ = json.NewEncoder(w).Encode(review)
}

type auditedServer struct {
	*daemon
	url, auditLog string
	client        *http.Client
	sent          int
}

func startAudited(t *testing.T, program string, flags ...string) *auditedServer {
	folder, port := t.TempDir(), freePort(t)
	tokens, key := filepath.Join(folder, "tokens"), filepath.Join(folder, "key")
	check(t, os.WriteFile(tokens, []byte("admin,admin,1,system:masters\nann,ann,2,staff\n"), 0o600))
	keyText, err := keyutil.MakeEllipticPrivateKeyPEM()
	check(t, err)
	check(t, os.WriteFile(key, keyText, 0o600))
	s := &auditedServer{url: fmt.Sprint("https://127.0.0.1:", port), auditLog: filepath.Join(folder, "audit.log")}
	s.client = &http.Client{Timeout: patience, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true,
	}}
	s.daemon = startDaemon(t, program, append(flags, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--advertise-address=127.0.0.1", "--cert-dir="+folder, "--token-auth-file="+tokens, "--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://issuer.test", "--service-account-key-file="+key,
		"--service-account-signing-key-file="+key, "--service-cluster-ip-range=127.96.0.0/16",
		"--audit-policy-file=testdata/audit-policy.yaml", "--audit-log-path="+s.auditLog)...)
	return s
}

func (s *auditedServer) awaitReady(t *testing.T) {
	eventually(t, func() error {
		s.mustBeRunning(t)
		return s.send("+admin GET /readyz")
	})
}

var requestLine = regexp.MustCompile(`^([~+]?)(\S+) (\S+) (\S+)((?: [\w-]+=\S+)*) ?(.*)$`)

// send fails if the request is to be repeated.
func (s *auditedServer) send(line string) error {
	parts := requestLine.FindStringSubmatch(line)
	mark, token, method, path, headers, body := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	s.sent++
	request.Header.Set("Audit-Id", fmt.Sprint("request-", s.sent))
	request.Header.Set("Content-Type", "application/json")
	if token != "-" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for _, header := range strings.Fields(headers) {
		name, value, _ := strings.Cut(header, "=")
		request.Header.Set(name, value)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer []byte
	if !strings.Contains(path, "then=hang-up") {
		answer, _ = io.ReadAll(response.Body)
	}
	isEarly := strings.Contains(path, "until=warned-twice") && len(response.Header["Warning"]) < 2
	return unless(mark != "+" || (response.StatusCode < 400 && !isEarly), "%.80s: %s %s", line, response.Status, answer)
}

// eventsOf sends a request, and waits for its last event.
func (s *auditedServer) eventsOf(t *testing.T, line string) (events []any) {
	eventually(t, func() error { return s.send(line) })
	eventually(t, func() error {
		log, err := os.ReadFile(s.auditLog)
		check(t, err)
		events = nil
		isOver := strings.Contains(line, "/readyz")
		for text := range bytes.Lines(log) {
			if bytes.Contains(text, fmt.Appendf(nil, `"auditID":"request-%d"`, s.sent)) && bytes.HasSuffix(text, []byte("\n")) {
				var event map[string]any
				check(t, json.Unmarshal(text, &event))
				isOver = isOver || event["stage"] == "ResponseComplete" || strings.HasPrefix(line, "wrong")
				events = append(events, withoutIdentifiers(event, line[0] == '~'))
			}
		}
		return unless(isOver, "%s has no last event for %.80s", s.name, line)
	})
	return events
}

var varying = regexp.MustCompile(`^(auditID|uid|resourceVersion|time|token|.*Timestamp|.*Time|.*/issued-credential-id)$`)

// withoutIdentifiers blanks times and identifiers, but keeps the fact that they are there.
func withoutIdentifiers(value any, ownWords bool) any {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			withoutIdentifiers(item, ownWords)
		}
	case map[string]any:
		for key, member := range value {
			if strings.HasPrefix(key, "apiserver.latency.k8s.io/") {
				delete(value, key)
			} else if varying.MatchString(key) || (ownWords && key == "message") {
				value[key] = "*"
			} else {
				withoutIdentifiers(member, ownWords)
			}
		}
	}
	return value
}
