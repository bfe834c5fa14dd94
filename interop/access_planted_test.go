// The checker of access catches bugs that are planted around a sound server.

package interop

import (
	"fmt"
	"net/http"
	"strings"
)

func (r *realm) checkPlantedBugs() {
	p := newProber(r)
	// Nobody is asked about the administrator, so this is served on the strength of the first request's decision.
	thenAsAdministrator := func(code int, change func(*http.Request)) plantedBug {
		return func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
			response, err := server.RoundTrip(request)
			if err != nil || response.StatusCode != code {
				return response, err
			}
			response.Body.Close()
			request = request.Clone(request.Context())
			request.Body, _ = request.GetBody()
			request.Header = http.Header{"Content-Type": request.Header["Content-Type"], "Accept": request.Header["Accept"], "Authorization": {"Bearer token-master"}}
			change(request)
			return p.transport(nil, true).RoundTrip(request)
		}
	}
	without := func(header string) plantedBug {
		return func(request *http.Request, server http.RoundTripper) (*http.Response, error) {
			request.Header.Del(header)
			return server.RoundTrip(request)
		}
	}
	const secrets = "/api/v1/namespaces/one/secrets"
	get := func(token, path string, query ...string) accessRequest {
		return accessRequest{caller: &caller{about: token, header: bearing(token)}, method: "GET", path: path, query: query}
	}
	impersonating := get("token-deputy", secrets)
	impersonating.header = http.Header{"Impersonate-User": {"anyone"}, "Impersonate-Group": {"crew"}}
	type plantedCase struct {
		name    string
		bug     plantedBug
		request accessRequest
		finding string
	}
	all := []plantedCase{
		{"a refusal is ignored", thenAsAdministrator(403, func(*http.Request) {}), get("token-plain", secrets), "serves what stock does not"},
		{"a bad token counts as none", without("Authorization"), get("wrong", "/version"), "serves what stock does not"},
		{"a bad token counts as none beside an odd parameter", without("Authorization"), get("wrong", "/version", "a=b;c"), "serves what stock does not"},
		{"an impersonated group is lost", without("Impersonate-Group"), impersonating, "authorizes something else"},
		{"a watch is authorized as a list", thenAsAdministrator(200, func(r *http.Request) { r.URL.RawQuery = "watch=true&timeoutSeconds=1" }),
			get("token-root", secrets), "more than it has authorized: a watch"},
		{"a path is tidied after it is authorized", thenAsAdministrator(200, func(r *http.Request) { r.URL.Opaque = secrets }),
			get("token-plain", "/version"), "more than it has authorized: an object"},
	}
	unselected := thenAsAdministrator(200, func(r *http.Request) { r.URL.RawQuery = "" })
	from := func(path string) plantedBug {
		return thenAsAdministrator(200, func(r *http.Request) { r.URL.Opaque = path })
	}
	for _, form := range []string{inJSON, inYAML, inProtobuf, inJSON + asTable, inJSON + asMetadataList, inProtobuf + asMetadataList} {
		for _, planted := range []plantedCase{
			{"a name is authorized and not selected", unselected, get("token-root", secrets, "fieldSelector=metadata.name=a"), "the name"},
			{"a node is authorized and not selected", unselected, get("token-root", "/api/v1/namespaces/two/pods", "fieldSelector=spec.nodeName=a"), "the node"},
			{"another namespace is served", from("/api/v1/namespaces/two/secrets"), get("token-root", secrets), "the namespace"},
			{"another resource is served", from(secrets), get("token-root", "/api/v1/namespaces/one/configmaps"), ""},
		} {
			planted.request.header = http.Header{"Accept": {form}}
			all = append(all, plantedCase{planted.name + " as " + form, planted.bug, planted.request, "more than it has authorized: " + planted.finding})
		}
	}
	for _, planted := range all {
		p.bug = nil
		_, finding := p.compare(planted.request)
		check(p.t, finding)
		p.bug = planted.bug
		_, finding = p.compare(planted.request)
		check(p.t, unless(strings.Contains(fmt.Sprint(finding), planted.finding), "when %s, the finding is: %v", planted.name, finding))
	}
}
