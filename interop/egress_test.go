// Egress proxies and a trace collector, built on the message types that the real ones are built on.
package interop

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	konnectivity "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/proto/client"
)

// A tunneller knows names that nobody else can look up, so whatever reaches them went through it.
type tunneller struct {
	konnectivity.UnimplementedProxyServiceServer
	hosts map[string]string
}

func (p *tunneller) dial(address string) (net.Conn, error) {
	if known, found := p.hosts[address]; found {
		return net.Dial("tcp", known)
	}
	return nil, fmt.Errorf("no agent for %s", address)
}

func (p *tunneller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	backend, err := p.dial(r.RequestURI)
	if err != nil || r.Method != http.MethodConnect {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer backend.Close()
	client, _, _ := http.NewResponseController(w).Hijack()
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(backend, client); backend.Close() }()
	_, _ = io.Copy(client, backend)
}

func (p *tunneller) Proxy(stream konnectivity.ProxyService_ProxyServer) error {
	const id = 7
	packet, err := stream.Recv()
	if err != nil || packet.Type != konnectivity.PacketType_DIAL_REQ || packet.GetDialRequest().Protocol != "tcp" {
		return fmt.Errorf("not a dial: %v %v", packet, err)
	}
	answer := &konnectivity.DialResponse{ConnectID: id, Random: packet.GetDialRequest().Random}
	backend, err := p.dial(packet.GetDialRequest().Address)
	if err != nil {
		answer.Error = err.Error()
	}
	_ = stream.Send(&konnectivity.Packet{Type: konnectivity.PacketType_DIAL_RSP, Payload: &konnectivity.Packet_DialResponse{DialResponse: answer}})
	if err != nil {
		return nil
	}
	go func() {
		defer backend.Close()
		for {
			packet, err := stream.Recv()
			if err != nil || packet.Type != konnectivity.PacketType_DATA || packet.GetData().ConnectID != id {
				return
			}
			_, _ = backend.Write(packet.GetData().Data)
		}
	}()
	for {
		chunk := make([]byte, 4096)
		length, err := backend.Read(chunk)
		if err != nil {
			closed := &konnectivity.Packet_CloseResponse{CloseResponse: &konnectivity.CloseResponse{ConnectID: id}}
			return stream.Send(&konnectivity.Packet{Type: konnectivity.PacketType_CLOSE_RSP, Payload: closed})
		}
		data := &konnectivity.Packet_Data{Data: &konnectivity.Data{ConnectID: id, Data: chunk[:length]}}
		_ = stream.Send(&konnectivity.Packet{Type: konnectivity.PacketType_DATA, Payload: data})
	}
}

func saved(t *testing.T, format string, arguments ...any) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, fmt.Appendf(nil, format, arguments...), 0o600))
	return path
}

func listenOn(t *testing.T, network, address string) net.Listener {
	listener, err := net.Listen(network, address)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func authorityOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// Each starts a proxy, and gives the `connection` that leads to it.
var proxies = map[string]func(*testing.T, *tunneller) string{
	"grpc": func(t *testing.T, p *tunneller) string {
		server, socket := grpc.NewServer(), listenOn(t, "unix", filepath.Join(t.TempDir(), "s"))
		konnectivity.RegisterProxyServiceServer(server, p)
		go server.Serve(socket)
		return fmt.Sprintf("{proxyProtocol: GRPC, transport: {uds: {udsName: %q}}}", socket.Addr())
	},
	"unix": func(t *testing.T, p *tunneller) string {
		socket := listenOn(t, "unix", filepath.Join(t.TempDir(), "s"))
		go http.Serve(socket, p)
		return fmt.Sprintf("{proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}", socket.Addr())
	},
	"http": func(t *testing.T, p *tunneller) string {
		socket := listenOn(t, "tcp", "127.0.0.1:0")
		go http.Serve(socket, p)
		return fmt.Sprintf("{proxyProtocol: HTTPConnect, transport: {tcp: {url: 'http://%s'}}}", socket.Addr())
	},
	"https": func(t *testing.T, p *tunneller) string {
		certificate, key, err := cert.GenerateSelfSignedCertKey("client.test", nil, nil)
		check(t, err)
		server := httptest.NewUnstartedServer(p)
		server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
		server.StartTLS()
		t.Cleanup(server.Close)
		return fmt.Sprintf("{proxyProtocol: HTTPConnect, transport: {tcp: {url: %q, tlsConfig: {caBundle: %q, clientCert: %q, clientKey: %q}}}}",
			server.URL, saved(t, "%s", authorityOf(server)), saved(t, "%s", certificate), saved(t, "%s", key))
	},
}

func TestEgress(t *testing.T) {
	log := bytes.Repeat([]byte("a line of the log\n"), 100_000)
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(log) }))
	defer kubelet.Close()
	for name, start := range proxies {
		t.Run(name, func(t *testing.T) {
			audited := make(chan string, 100)
			sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				list, _ := io.ReadAll(r.Body)
				audited <- string(list)
			}))
			defer sink.Close()
			cluster := start(t, &tunneller{hosts: map[string]string{"near.localhost:10250": kubelet.Listener.Addr().String()}})
			storage := start(t, &tunneller{hosts: map[string]string{"etcd.localhost:2379": strings.TrimPrefix(startEtcd(t).url, "http://")}})
			controlPlane := start(t, &tunneller{hosts: map[string]string{"audit.localhost:80": sink.Listener.Addr().String()}})
			c := startCluster(t,
				"--egress-selector-config-file="+saved(t, `{apiVersion: apiserver.k8s.io/v1beta1, kind: EgressSelectorConfiguration,
  egressSelections: [{name: cluster, connection: %s}, {name: controlplane, connection: %s}, {name: etcd, connection: %s}]}`,
					cluster, controlPlane, storage),
				"--etcd-servers=http://etcd.localhost:2379",
				"--audit-policy-file="+saved(t, "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, verbs: [get]}]}"),
				"--audit-webhook-mode=blocking-strict",
				"--audit-webhook-config-file="+saved(t, `{current-context: c, contexts: [{name: c, context: {cluster: c}}],
  clusters: [{name: c, cluster: {server: "http://audit.localhost"}}]}`))

			got, err := c.logOfPodOn(t, "near.localhost")
			check(t, err)
			check(t, unless(bytes.Equal(got, log), "the log has %d bytes", len(got)))
			check(t, unless(strings.Contains(<-audited, `"subresource":"log"`), "the log's event did not come first"))
			_, err = c.logOfPodOn(t, "far.localhost")
			check(t, unless(strings.Contains(fmt.Sprint(err), "through the egress proxy"), "the error is %v", err))
		})
	}
}

func (c *cluster) logOfPodOn(t *testing.T, host string) ([]byte, error) {
	core, meta, options := c.admin.CoreV1(), metav1.ObjectMeta{Name: host}, metav1.CreateOptions{}
	addresses := []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: host}}
	_, err := core.Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: meta, Status: corev1.NodeStatus{Addresses: addresses}}, options)
	check(t, err)
	_, err = core.ServiceAccounts("default").Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: meta}, options)
	check(t, err)
	spec := corev1.PodSpec{NodeName: host, ServiceAccountName: host, Containers: []corev1.Container{{Name: "c", Image: "i"}}}
	_, err = core.Pods("default").Create(t.Context(), &corev1.Pod{ObjectMeta: meta, Spec: spec}, options)
	check(t, err)
	result := core.Pods("default").GetLogs(host, &corev1.PodLogOptions{}).Do(t.Context())
	log, _ := result.Raw()
	return log, result.Error()
}

type collector struct {
	collectorv1.UnimplementedTraceServiceServer
	lock  sync.Mutex
	spans []*tracev1.Span
	// All that was sent, in protobuf.
	exported []byte
}

// startCollector also gives the flag that sends it traces.
func startCollector(t *testing.T, samplingRatePerMillion int) (*collector, string) {
	server, socket, collected := grpc.NewServer(), listenOn(t, "tcp", "127.0.0.1:0"), &collector{}
	collectorv1.RegisterTraceServiceServer(server, collected)
	go server.Serve(socket)
	return collected, "--tracing-config-file=" + saved(t,
		"{apiVersion: apiserver.config.k8s.io/v1, kind: TracingConfiguration, endpoint: %q, samplingRatePerMillion: %d}", socket.Addr(), samplingRatePerMillion)
}

func (c *collector) Export(_ context.Context, export *collectorv1.ExportTraceServiceRequest) (*collectorv1.ExportTraceServiceResponse, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if source := export.ResourceSpans[0]; source.Resource.Attributes[0].Value.GetStringValue() == "apiserver" {
		c.spans = append(c.spans, source.ScopeSpans[0].Spans...)
	}
	encoded, err := proto.Marshal(export)
	c.exported = append(c.exported, encoded...)
	return &collectorv1.ExportTraceServiceResponse{}, err
}

func TestTracing(t *testing.T) {
	const trace, parent = "0123456789abcdef0123456789abcdef", "00000000000000ab"
	collected, tracing := startCollector(t, 0)
	passedOn := make(chan string, 1)
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		passedOn <- r.Header.Get("Traceparent")
		// Long enough for the request to be logged as slow.
		time.Sleep(510 * time.Millisecond)
		addLabel(w, r)
	}))
	defer webhook.Close()
	c := startCluster(t, tracing)
	_, err := c.admin.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(), &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "m"},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "label.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{URL: &webhook.URL, CABundle: authorityOf(webhook)},
			Rules: []admissionv1.RuleWithOperations{{Operations: []admissionv1.OperationType{"CREATE"},
				Rule: admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}}}},
		}},
	}, metav1.CreateOptions{})
	check(t, err)

	// Of the two callers who ask for a trace, only the administrator is heard.
	stranger := kubernetes.NewForConfigOrDie(configFrom(t, c.kubeconfigOf(t, "stranger")))
	for _, client := range []kubernetes.Interface{stranger, c.admin} {
		client.CoreV1().RESTClient().Post().Namespace("default").Resource("secrets").SetHeader("Traceparent", "00-"+trace+"-"+parent+"-01").
			Body(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}).Do(t.Context())
	}
	check(t, c.server.process.Signal(syscall.SIGTERM))
	<-c.server.ended
	slow := regexp.MustCompile(`slow request.*/secrets.*phases=".*mutation \d+ms.* webhooks="mutating label.example.com \d+ms"`)
	check(t, unless(slow.Match(c.server.log(t)), "the log does not say where the time went"))

	collected.lock.Lock()
	defer collected.lock.Unlock()
	check(t, unless(len(collected.spans) > 0, "the shutdown flushed no span"))
	root, names := collected.spans[0], []string{}
	check(t, unless(root.Name == "POST /api/v1/namespaces/{:namespace}/secrets" && root.Kind == tracev1.Span_SPAN_KIND_SERVER &&
		hex.EncodeToString(root.TraceId) == trace && hex.EncodeToString(root.ParentSpanId) == parent, "the first span is %v", root))
	check(t, unless(<-passedOn == fmt.Sprintf("00-%s-%x-01", trace, root.SpanId), "the webhook was not told of the trace"))
	for _, span := range collected.spans[1:] {
		check(t, unless(bytes.Equal(span.ParentSpanId, root.SpanId) && span.StartTimeUnixNano >= root.StartTimeUnixNano &&
			span.EndTimeUnixNano <= root.EndTimeUnixNano, "%v is not within the request", span))
		names = append(names, span.Name)
	}
	for _, name := range []string{"authentication", "authorization", "Call mutating webhook", "storage"} {
		check(t, unless(slices.Contains(names, name), "no span %q among %q", name, names))
	}
}
