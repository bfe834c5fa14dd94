// Secrets are planted in requests, answers of webhooks, files and flags, and sought in all that the server writes.

package interop

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
)

const (
	// It has the length of an AES key.
	plantedSecret = "Tr0ub4dor3xCorrectHorse7Battery9"
	plantedNumber = "73914286501"
	// With an ID, it is a bootstrap token.
	plantedLowerCase = "x7k2m9q4w8e1r5t3"
)

var plantedCoded = base64.StdEncoding.EncodeToString([]byte(plantedSecret))

var planting = strings.NewReplacer("$PLAIN", plantedSecret, "$CODED", plantedCoded, "$NUMBER", plantedNumber,
	"$MEGABYTE", strings.Repeat("x", 1<<20), `\n`, "\n")

// spellings gives the start of a secret as it is, in hexadecimal, as a list of bytes, and in base64 once and twice.
func spellings(secret string) []string {
	start := []byte(secret[:min(len(secret), 12)])
	all := []string{string(start), hex.EncodeToString(start), strings.ReplaceAll(strings.Trim(fmt.Sprint(start), "[]"), " ", ", ")}
	for _, text := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret))} {
		// How it is spelled in base64 depends on how much comes before it.
		for skipped := range 3 {
			part := []byte(text[skipped : skipped+9])
			all = append(all, base64.StdEncoding.EncodeToString(part), base64url(part))
		}
	}
	return all
}

// findSecret quotes the first line that has one.
func findSecret(text []byte, others ...string) error {
	for _, secret := range append(others, plantedSecret, plantedNumber, plantedLowerCase) {
		for _, spelling := range spellings(secret) {
			if at := bytes.Index(text, []byte(spelling)); at >= 0 {
				start := max(bytes.LastIndexByte(text[:at], '\n')+1, at-300)
				return fmt.Errorf("a secret is in %q", text[start:at+len(spelling)])
			}
		}
	}
	return nil
}

// privatePartOf is a stretch of a P-256 key's PEM that no other key has.
func privatePartOf(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	check(t, err)
	return strings.Split(string(text), "\n")[2][:24]
}

func TestSecretFinder(t *testing.T) {
	for _, before := range []string{"", "a", "ab"} {
		text := []byte(before + plantedSecret)
		once := base64.StdEncoding.EncodeToString(text)
		for _, leak := range []string{string(text), hex.EncodeToString(text), once, base64url([]byte(before + plantedCoded))} {
			check(t, unless(findSecret([]byte("value="+leak)) != nil, "%s is not found", leak))
		}
	}
}

const (
	secretsAuditPolicy = `{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: None, resources: [{resources: [pods/exec]}]}, {level: Metadata}]}`

	secretsEncryption = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - aesgcm:
      keys:
      - {name: new, secret: $CODED}
      - name: old
        secret: $CODED
`
	secretsKubeconfig = `apiVersion: v1
kind: Config
clusters:
- cluster: {insecure-skip-tls-verify: true, server: "https://ann:$PLAIN@%s/review?key=$PLAIN"}
users:
- user:
    token: $PLAIN
    password: $PLAIN
`
	secretsTokens = "$PLAIN-ann,ann,1\n$PLAIN-ann,ann,1,a,b\nadmin-$PLAIN,admin,0,system:masters\n"
)

// leakyWebhook fails in the way that its path names, and puts what it was sent into its answer.
func leakyWebhook(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	var review admissionv1.AdmissionReview
	_ = json.Unmarshal(body, &review)
	w.Header().Set("Content-Type", "application/json")
	patch, isPatch := leakyPatches[request.URL.Path]
	switch way := request.URL.Path; {
	case isPatch:
		kind := admissionv1.PatchTypeJSONPatch
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: &kind, Patch: []byte(planting.Replace(patch))}
		_, _ = w.Write(jsonOf(review))
	case way == "/echo":
		_, _ = w.Write(body)
	case way == "/cut":
		_, _ = w.Write(body[:len(body)-2])
	case way == "/string":
		_, _ = w.Write(jsonOf(claims{"apiVersion": review.APIVersion, "kind": review.Kind, "response": plantedSecret}))
	case way == "/unencoded":
		_, _ = w.Write(jsonOf(claims{"apiVersion": review.APIVersion, "kind": review.Kind, "response": claims{"patch": "[" + plantedSecret + "]"}}))
	default:
		http.Error(w, fmt.Sprint(request.Header, request.URL, string(body)), http.StatusBadRequest)
	}
}

var leakyPatches = map[string]string{
	"/misplaced": `[{"op":"add","path":"/none/k","value":"$CODED"}]`,
	"/mistyped":  `[{"op":"add","path":"/data","value":"$CODED"}]`,
	"/malformed": `{"data":{"k":"$CODED"}}`,
}

// What others may have left in etcd. Secrets are encrypted, and ConfigMaps are not.
var unreadableValues = map[string]string{
	"secrets/default/plain":       `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"plain"},"data":{"k":"$CODED"}}`,
	"secrets/default/bare":        "$PLAIN",
	"secrets/default/unnamed":     "k8s:enc:aesgcm:v1:$PLAIN",
	"secrets/default/forged":      "k8s:enc:aesgcm:v1:new:$PLAIN",
	"configmaps/default/cut":      `{"apiVersion":"v1","kind":"ConfigMap","data":{"k":"$PLAIN`,
	"configmaps/default/mistyped": `{"apiVersion":"v1","kind":"ConfigMap","data":"$PLAIN"}`,
	"configmaps/default/garbled":  "k8s\x00$PLAIN",
}

func TestSecretsInRequests(t *testing.T) {
	t.Run("embedded", func(t *testing.T) { seekSecretsOfRequests(t, nil) })
	t.Run("etcd", func(t *testing.T) { seekSecretsOfRequests(t, startEtcd(t)) })
}

func seekSecretsOfRequests(t *testing.T, e *etcd) {
	hook := httptest.NewTLSServer(http.HandlerFunc(leakyWebhook))
	defer hook.Close()
	plant := func(text string) string { return writeFile(t, planting.Replace(text)) }
	auditLog, kubeconfig := filepath.Join(t.TempDir(), "audit.log"), plant(fmt.Sprintf(secretsKubeconfig, hook.Listener.Addr()))
	collected, tracing := startCollector(t, 1_000_000)
	flags := []string{"-v=10", tracing, "--audit-policy-file=" + plant(secretsAuditPolicy), "--audit-log-path=" + auditLog,
		"--audit-webhook-config-file=" + kubeconfig, "--audit-webhook-batch-max-wait=10ms", "--authentication-token-webhook-config-file=" + kubeconfig,
		"--authorization-mode=RBAC,Webhook", "--authorization-webhook-config-file=" + kubeconfig, "--enable-bootstrap-token-auth",
		"--token-auth-file=" + plant(secretsTokens), "--encryption-provider-config=" + plant(secretsEncryption)}
	if e != nil {
		flags = append(flags, "--etcd-servers="+e.url)
	}
	c := startCluster(t, flags...)
	client := &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	defer client.CloseIdleConnections()
	admin := bearing("admin-" + plantedSecret)
	others := []string{privatePartOf(t, c.file("pki/ca.key")), privatePartOf(t, c.file("pki/apiserver.key")), privatePartOf(t, c.file("pki/service-account.key"))}

	// An error goes into the audit log, and from there to others. So it may not hold a secret even for its sender.
	send := func(header http.Header, line string) []byte {
		parts := append(strings.SplitN(planting.Replace(line), " ", 5), "")
		code, method, path := parts[0], parts[1], parts[2]
		if path[0] != '/' {
			path = strings.Replace("/api/v1/namespaces/default/secrets/"+strings.TrimPrefix(path, "-"), "/?", "?", 1)
		}
		request, err := http.NewRequest(method, fmt.Sprint("https://127.0.0.1:", c.port, path), strings.NewReader(parts[4]))
		check(t, err)
		request.Header = header.Clone()
		request.Header.Set("Content-Type", "application/"+parts[3])
		response, err := client.Do(request)
		check(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		check(t, err)
		if !strings.HasPrefix(response.Status, strings.TrimRight(code, "x")) {
			t.Errorf("%s: %s %.300s", line, response.Status, answer)
		}
		shown := fmt.Append(nil, response.Header)
		if response.StatusCode >= 400 {
			shown = append(shown, answer...)
		}
		if err := findSecret(shown, others...); err != nil {
			t.Errorf("%s: %v", line, err)
		}
		return answer
	}

	script, err := os.ReadFile("testdata/secret-requests.txt")
	check(t, err)
	for line := range strings.Lines(string(script)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			send(admin, line)
		}
	}

	const configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
	for _, way := range []string{"/refuse", "/echo", "/cut", "/string", "/unencoded", "/misplaced", "/mistyped", "/malformed"} {
		for _, policy := range []string{"Fail", "Ignore"} {
			send(admin, fmt.Sprintf("201 POST %s json %s", configurations, jsonOf(claims{"metadata": claims{"name": "leaky"}, "webhooks": []claims{{
				"name": "leaky.example.com", "sideEffects": "None", "admissionReviewVersions": []string{"v1"}, "failurePolicy": policy,
				"clientConfig": claims{"url": hook.URL + way, "caBundle": authorityOf(hook)},
				"rules":        []claims{{"operations": []string{"*"}, "apiGroups": []string{""}, "apiVersions": []string{"v1"}, "resources": []string{"secrets"}}},
			}}})))
			send(admin, map[string]string{"Fail": "500", "Ignore": "x"}[policy]+` POST - json {"metadata":{"generateName":"a"},"data":{"k":"$CODED"}}`)
			send(admin, "200 DELETE "+configurations+" json")
		}
	}

	send(admin, `201 POST /api/v1/namespaces/default/serviceaccounts json {"metadata":{"name":"a"}}`)
	issued := send(admin, `201 POST /api/v1/namespaces/default/serviceaccounts/a/token json {}`)
	token := string(regexp.MustCompile(`eyJ[\w.-]+`).Find(issued))
	others = append(others, token[strings.LastIndexByte(token, '.')+1:])
	send(bearing(token), "200 GET /api json")
	send(admin, "200 DELETE /api/v1/namespaces/default/serviceaccounts/a json")
	send(admin, `201 POST /api/v1/namespaces/kube-system/secrets json {"metadata":{"name":"bootstrap-token-abcdef"},`+
		`"type":"bootstrap.kubernetes.io/token","stringData":{"token-id":"abcdef","token-secret":"`+plantedLowerCase+`"}}`)
	offer := "base64url.bearer.authorization.k8s.io." + base64url([]byte(plantedSecret))
	for _, header := range []http.Header{bearing(plantedSecret), bearing(token), bearing(token + "A"), bearing("abcdef." + plantedLowerCase),
		bearing("ghijkl." + plantedLowerCase), {"Upgrade": {"websocket"}, "Connection": {"upgrade"}, "Sec-Websocket-Protocol": {offer}}} {
		send(header, "401 GET /api json")
	}
	// The authorization webhook is asked, and fails.
	for _, header := range []http.Header{bearing(plantedSecret + "-ann"), {"Authorization": {"Basic " + plantedCoded}}, {"Cookie": {plantedSecret}}} {
		send(header, "500 GET - json")
	}

	if e != nil {
		for key, value := range unreadableValues {
			_, err := e.Put(t.Context(), "/registry/"+key, planting.Replace(value))
			check(t, err)
			resource, name, _ := strings.Cut(key, "/default/")
			for _, path := range []string{resource, resource + "/" + name} {
				send(admin, "500 GET /api/v1/namespaces/default/"+path+" json")
			}
			_, err = e.Delete(t.Context(), "/registry/"+key)
			check(t, err)
		}
		e.kill()
		send(admin, `5xx POST ?timeout=2s json {"metadata":{"name":"outage"},"data":{"k":"$CODED"}}`)
		e.restart(t)
		eventually(t, func() error { return (&apiServer{client: c.admin}).ready(t.Context()) })
	}

	places := map[string][]byte{}
	for _, path := range []string{"/metrics", "/readyz?verbose", "/api/v1/events", "/debug/api_priority_and_fairness/dump_requests?includeRequestDetails=1"} {
		places[path] = send(admin, "200 GET "+path+" json")
	}
	c.server.terminate(t)
	places["the log"] = c.server.log(t)
	places["the audit log"], err = os.ReadFile(auditLog)
	check(t, err)
	check(t, unless(bytes.Contains(places["the log"], []byte("PATCH")) && bytes.Contains(places["the audit log"], []byte(`"code":422`)), "too little is logged"))
	collected.lock.Lock()
	defer collected.lock.Unlock()
	places["the traces"] = collected.exported
	for _, span := range []string{"PATCH /api/v1/namespaces/{:namespace}/secrets", "Call mutating webhook"} {
		check(t, unless(bytes.Contains(collected.exported, []byte(span)), "no span %q is exported", span))
	}
	for place, text := range places {
		if err := findSecret(text, others...); err != nil {
			t.Errorf("%s: %v", place, err)
		}
	}
}

func TestSecretsInConfiguration(t *testing.T) {
	c := credentialsOnly(t)
	keyFile, closed := c.file("pki/apiserver.key"), fmt.Sprint("127.0.0.1:", freePort(t))
	key, err := os.ReadFile(keyFile)
	check(t, err)
	base, starts := c.commandLine(t, keelson(), freePort(t), "-v=10", "--advertise-address=127.0.0.1"), 0
	start := func(about string, flags ...string) {
		if !strings.Contains(flags[0], "--etcd-servers=") {
			flags = append(flags, "--data-dir="+c.file("other-data"))
		}
		d := &daemon{logFile: writeFile(t, "")}
		d.relaunch(t, slices.Concat(base, flags))
		for deadline := time.Now().Add(patience); time.Now().Before(deadline) && !bytes.Contains(d.log(t), []byte(`"ready"`)); {
			select {
			case <-d.ended:
				deadline = time.Now()
			case <-time.After(5 * time.Millisecond):
			}
		}
		d.kill()
		check(t, unless(len(d.log(t)) > 0, "%s: the server says nothing", about))
		if err := findSecret(d.log(t), privatePartOf(t, keyFile)); err != nil {
			t.Errorf("%s: %v", about, err)
		}
		starts++
	}

	files := map[string]string{"encryption-provider-config": secretsEncryption, "token-auth-file": secretsTokens, "tls-private-key-file": string(key),
		"authentication-token-webhook-config-file": fmt.Sprintf(secretsKubeconfig, closed)}
	// Slips of the hand, beside a secret.
	for flag, text := range files {
		for _, slip := range [][2]string{{": $", ":$"}, {": $", " $"}, {": $", ": *$"}, {": $", ": !$"}, {": $", `: "$`}, {": $", ": [$"}, {": $", ": x$"},
			{"secret: ", ""}, {": $CODED", ": {$CODED}"}, {"$CODED", "$CODED, $CODED, $CODED"}, {"https://", ""}, {"@", "@["}, {",ann,1", ""}, {"$PLAIN", `"$PLAIN`},
			{"-----\n", "-----"}, {"\n-----END", "!\n-----END"}, {"\n", " "}} {
			for _, at := range slices.Compact([]int{strings.Index(text, slip[0]), strings.LastIndex(text, slip[0])}) {
				if at >= 0 {
					slipped := planting.Replace(text[:at] + slip[1] + text[at+len(slip[0]):])
					start(fmt.Sprintf("--%s with %q for %q", flag, slip[1], slip[0]), "--"+flag+"="+writeFile(t, slipped))
				}
			}
		}
	}
	// A file that is given to the wrong flag.
	help, _ := run(t, nil, keelson(), "--help")
	takers := regexp.MustCompile(`--([a-z-]+)[ =]FILE\b`).FindAllStringSubmatch(help, -1)
	check(t, unless(len(takers) > 20, "only %d flags take a file", len(takers)))
	for own, text := range files {
		path := writeFile(t, planting.Replace(text))
		for _, taker := range takers {
			if flag := taker[1]; !strings.HasSuffix(flag, "-path") && !strings.HasSuffix(flag, "snapshot") {
				start(fmt.Sprintf("--%s with the file of --%s", flag, own), "--"+flag+"="+path)
			}
		}
	}
	for _, flag := range []string{"--etcd-servers=", "--etcd-servers-overrides=/events#", "--oidc-client-id=a --oidc-issuer-url="} {
		for _, scheme := range []string{"https", "ftp"} {
			start(flag, strings.Fields(fmt.Sprint(flag, scheme, "://ann:", plantedSecret, "@", closed))...)
		}
	}
	for _, scheme := range []string{"http://", "socks5://", "", "http://["} {
		t.Setenv("HTTPS_PROXY", fmt.Sprint(scheme, "ann:", plantedSecret, "@", closed))
		start("HTTPS_PROXY="+scheme, "--profiling")
	}
	t.Logf("%d starts", starts)
}
