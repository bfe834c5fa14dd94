// Sends a request exactly as it is written, and gathers its answer and what the server asked about it.

package interop

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A prober keeps a connection for each certificate and protocol.
type prober struct {
	*realm
	transports map[transportKey]*http.Transport
	// Stands between the prober and keelson.
	bug    plantedBug
	counts map[string]int
}

type transportKey struct {
	certificate *tls.Certificate
	isHTTP2     bool
}

type accessAnswer struct {
	code      int
	mediaType string
	body      []byte
	// The prober has hung up on a watch.
	isCut     bool
	questions []accessQuestion
}

func (a accessAnswer) String() string {
	return fmt.Sprintf("%d %.300q\n\t%s", a.code, bytes.Join(bytes.Fields(a.body), []byte(" ")), strings.Join(a.asked(), "\n\t"))
}

func newProber(r *realm) *prober {
	return &prober{realm: r, transports: map[transportKey]*http.Transport{}, counts: map[string]int{}}
}

func (p *prober) transport(certificate *tls.Certificate, isHTTP2 bool) *http.Transport {
	key := transportKey{certificate, isHTTP2}
	if p.transports[key] == nil {
		// Go would hold back a certificate whose CA the server does not name.
		shown := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return cmp.Or(certificate, &tls.Certificate{}), nil
		}
		p.transports[key] = &http.Transport{ForceAttemptHTTP2: isHTTP2, DisableCompression: true,
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true, GetClientCertificate: shown}}
		p.t.Cleanup(p.transports[key].CloseIdleConnections)
	}
	return p.transports[key]
}

var watchLike = regexp.MustCompile(`(?i)w(a|%61)tch|%77atch`)

func (p *prober) send(s *apiServer, a accessRequest) accessAnswer {
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, a.method, s.config.Host, bytes.NewReader(a.body))
	check(p.t, err)
	request.URL.Opaque, request.URL.RawQuery = a.path, strings.Join(a.query, "&")
	// An opaque path that starts with two slashes would be taken for a host.
	if strings.HasPrefix(a.path, "//") {
		request.URL.Opaque, request.URL.RawPath = "", a.path
		request.URL.Path, _ = url.PathUnescape(a.path)
	}
	request.Header.Set("Content-Type", mediaTypeOf(a.method))
	if slices.Contains(a.query, "force=true") {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	maps.Copy(request.Header, a.caller.header)
	maps.Copy(request.Header, a.header)

	var transport http.RoundTripper = p.transport(a.caller.certificate, a.isHTTP2)
	if inner := transport; p.bug != nil && s == p.keelson {
		transport = tamperer(func(request *http.Request) (*http.Response, error) { return p.bug(request, inner) })
	}
	p.witness.take()
	response, err := transport.RoundTrip(request)
	// A server may close the connection of a stranger just as it is used again.
	for try := 0; try < 3 && err != nil; try++ {
		request.Body, _ = request.GetBody()
		p.witness.take()
		response, err = transport.RoundTrip(request)
	}
	check(p.t, unless(err == nil, "%s, %v: %v", s.name, a, err))
	defer response.Body.Close()
	answer := accessAnswer{code: response.StatusCode, mediaType: response.Header.Get("Content-Type"), questions: p.witness.take()}
	// A watch does not end, and its first events come at once. Only those of the witnessed keelson are looked at.
	if answer.code == http.StatusOK && response.ContentLength < 0 && watchLike.MatchString(a.path+request.URL.RawQuery) {
		defer time.AfterFunc(map[bool]time.Duration{true: 20 * time.Millisecond}[s == p.keelson], cancel).Stop()
	}
	answer.body, err = io.ReadAll(response.Body)
	check(p.t, unless(err == nil || errors.Is(err, context.Canceled), "%s, %v: %v", s.name, a, err))
	answer.isCut = err != nil
	return answer
}
