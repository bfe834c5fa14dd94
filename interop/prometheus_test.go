// A real Prometheus scrapes keelson, and evaluates rules over what it finds.

package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const prometheusRules = `
groups:
- name: availability
  rules:
  - record: writes:availability
    expr: |
      1 - sum(apiserver_request_total{job="apiserver", verb=~"POST|PUT|PATCH|DELETE", resource="configmaps", code=~"5.."})
        / sum(apiserver_request_total{job="apiserver", verb=~"POST|PUT|PATCH|DELETE", resource="configmaps"})
  - record: reads:in_time
    expr: |
      sum(apiserver_request_sli_duration_seconds_bucket{job="apiserver", verb=~"GET|LIST", scope="namespace", le="30"})
        / sum(apiserver_request_sli_duration_seconds_count{job="apiserver", verb=~"GET|LIST", scope="namespace"})
  - alert: WritesFail
    expr: writes:availability < 0.99
`

const prometheusJob = `
- job_name: %s
  metrics_path: %s
  scheme: https
  authorization: {credentials: %q}
  tls_config: {ca_file: %q}
  static_configs: [{targets: ["127.0.0.1:%d"]}]`

// Nothing listens at its address, so each write that it is asked about fails with a 500.
const deadWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: dead}
webhooks:
- name: dead.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://127.0.0.1:%d"}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
`

func TestPrometheus(t *testing.T) {
	c := startCluster(t)
	c.expect(t, 0, "kubectl create serviceaccount prometheus")
	c.expect(t, 0, "kubectl create clusterrolebinding scrape --clusterrole=system:monitoring --serviceaccount=default:prometheus")
	token, code := run(t, nil, stock(t, "kubectl"), "--kubeconfig="+c.file("kubeconfig"), "--cache-dir="+t.TempDir(), "create", "token", "prometheus")
	check(t, unless(code == 0, "no token: %s", token))

	maps := c.admin.CoreV1().ConfigMaps("default")
	create := func() error {
		_, err := maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}, metav1.CreateOptions{})
		return err
	}
	for range 3 {
		check(t, create())
	}
	c.expect(t, 0, "kubectl create -f "+manifest(t, deadWebhook, freePort(t)))
	check(t, unless(create() != nil, "a write passed a dead webhook"))
	c.expect(t, 0, "kubectl get configmaps")
	c.expect(t, 0, "kubectl get --raw /readyz")

	config := fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:", manifest(t, "%s", prometheusRules))
	for job, path := range map[string]string{"apiserver": "/metrics", "slis": "/metrics/slis"} {
		config += fmt.Sprintf(prometheusJob, job, path, strings.TrimSpace(token), c.file("pki/ca.crt"), c.port)
	}
	address := fmt.Sprint("127.0.0.1:", freePort(t))
	prometheus := startDaemon(t, stock(t, "prometheus"),
		"--config.file="+manifest(t, "%s", config), "--storage.tsdb.path="+t.TempDir(), "--web.listen-address="+address)

	queries := []string{
		`count(up == 1) == 2`,
		`writes:availability == 0.75`,
		`reads:in_time == 1`,
		`ALERTS{alertname="WritesFail", alertstate="firing"}`,
		`kubernetes_healthcheck{job="slis", name="ping", type="readyz"} == 1`,
		`apiserver_admission_webhook_rejection_count{name="dead.example.com", error_type="calling_webhook_error"} == 1`,
		`rest_client_requests_total{method="POST", code="<error>"} == 1`,
		`histogram_quantile(0.01, apiserver_client_certificate_expiration_seconds_bucket) > 7 * 86400`,
		`histogram_quantile(0.99, sum by (le) (workqueue_queue_duration_seconds_bucket)) > 0`,
		`sum(workqueue_adds_total) > 0 and sum(workqueue_depth) == 0`,
		`max(aggregator_unavailable_apiservice) == 0`,
		`sum(apiserver_flowcontrol_dispatched_requests_total{flow_schema="service-accounts"}) > 0`,
		`apiserver_storage_size_bytes > 0`,
		`kubernetes_build_info{major="1", minor="34"}`,
		`go_goroutines > 0`,
	}
	if _, err := os.Stat("/proc/self"); err == nil {
		queries = append(queries, `process_resident_memory_bytes > 1e6`, `process_cpu_seconds_total > 0`,
			`abs(time() - process_start_time_seconds) < 600`, `process_open_fds < process_max_fds`)
	}
	for _, query := range queries {
		eventually(t, func() error {
			prometheus.mustBeRunning(t)
			return holds(address, query)
		})
	}
}

// holds objects unless a query gives some series.
func holds(address, query string) error {
	response, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []any }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	return unless(len(answer.Data.Result) > 0, "nothing for %s %s", query, answer.Error)
}
