// Makes roles and requests from a seed. Most requests are aimed at what their caller may do, or just beside it.

package interop

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

var (
	methodOfVerb = map[string]string{"get": "GET", "list": "GET", "watch": "GET", "create": "POST", "update": "PUT",
		"patch": "PATCH", "delete": "DELETE", "deletecollection": "DELETE"}
	resourceVerbs = slices.Sorted(maps.Keys(methodOfVerb))
	allMethods    = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "WATCH", "get"}
	otherPaths    = strings.Fields(`/ /api /api/v1 /apis /apis/apps /apis/apps/v1 /apis/example.com/v1 /apis/echo.example.com/v1 /version
		/healthz /healthz/ping /livez /livez/ping /readyz /readyz/etcd /metrics /metrics/slis /logs /logs/none /unknown
		/openapi/v2 /openapi/v3 /openapi/v3/apis/node.k8s.io/v1 /.well-known/openid-configuration /openid/v1/jwks
		/debug/flags/v /debug/pprof/cmdline /debug/api_priority_and_fairness/dump_priority_levels /keelson /keelson/backup /keelson/unknown`)
	pathPatterns = strings.Fields(`* /* /metrics /metrics* /healthz/* /readyz/* /debug/* /logs/* /keelson/* /keelson/backup /api/* /apis* /`)

	usualParameters = strings.Fields(`fieldSelector=metadata.name%3Da fieldSelector=metadata.name%3Db fieldSelector=spec.nodeName%3Da
		fieldSelector=metadata.namespace%3Done labelSelector=side%3Da limit=1 resourceVersion=0`)
	oddParameters = append(strings.Fields(`watch watch= watch=0 watch=1 watch=false watch=FALSE watch=no Watch=1 w%61tch=1 watch=%30 watch=+0
		fieldSelector= fieldSelector=metadata.name%3D%3Da fieldSelector=metadata.name!%3Da fieldSelector=metadata.name%3D
		fieldSelector=metadata.name%3Db,metadata.name%3Da fieldSelector=metadata.name!%3Db,metadata.name%3Da fieldSelector=metadata.name%3Da,
		fieldSelector=metadata.name%3D.. fieldSelector=metadata.name%3Da%2Fb fieldSelector=metadata.name%3Da%5C,b fieldSelector=metadata.name%3Da%00
		fieldSelector=+metadata.name%3Da fieldSelector=metadata.name%3D+a fieldselector=metadata.name%3Da fieldSelector=name%3Da fieldSelector=a
		fieldSelector=spec.nodeName!%3Da fieldSelector=spec.nodeName%3Da,spec.nodeName%3Db fieldSelector=spec.host%3Da fieldSelector=spec.nodeName%3D
		labelSelector=side+in+(b,a) labelSelector=!side labelSelector=%3D limit=many timeoutSeconds=soon namespace=two name=b path=/other
		watch=1;limit=1 fieldSelector=metadata.name%3Da;b watch=%zz`),
		"continue="+base64url([]byte(`{"v":"meta.k8s.io/v1","rv":-1,"start":"../two/a\u0000"}`)),
		"continue="+base64url([]byte(`{"v":"meta.k8s.io/v1","rv":-1,"start":"/one/a\u0000"}`)))
)

type generator struct {
	*realm
	*rand.Rand
	cast
	// The routes at which there are objects.
	inhabited []route
}

type accessRequest struct {
	caller *caller
	// Besides the caller's own.
	header       http.Header
	method, path string
	query        []string
	body         []byte
	isHTTP2      bool
	// No client library would write it so.
	hasOddPath bool
}

func (a accessRequest) String() string {
	return fmt.Sprintf("%s %s?%s by %s, HTTP/2 %v, %v %.600s", a.method, a.path, strings.Join(a.query, "&"), a.caller.about, a.isHTTP2, a.header, a.body)
}

// Stock drops a parameter that has one of these, and keelson reads it as it stands.
var escapingForStock = strings.NewReplacer(";", "%3B", "%zz", "%25zz")

// escapedForStock is the request in which stock reads what keelson reads in this one.
func (a accessRequest) escapedForStock() accessRequest {
	a.query = slices.Clone(a.query)
	for at, parameter := range a.query {
		a.query[at] = escapingForStock.Replace(parameter)
	}
	return a
}

func (a accessRequest) isReadInPartByStock() bool {
	return !slices.Equal(a.query, a.escapedForStock().query)
}

func newGenerator(r *realm, seed uint64) *generator {
	g := &generator{realm: r, Rand: rand.New(rand.NewPCG(seed, 0))}
	for _, it := range r.routes {
		parent := it
		parent.subresource = ""
		if r.objects[parent.path("one", "a")] != nil || it.kind == "Echo" || it.resource == "namespaces" {
			g.inhabited = append(g.inhabited, it)
		}
	}
	g.makeCast()
	return g
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

// mostly gives the first value, and now and then one of the others.
func mostly[T any](g *generator, usual T, others ...T) T {
	if g.chance(85) {
		return usual
	}
	return pick(g, others...)
}

func (g *generator) anyRoute() route {
	return pick(g, pick(g, g.routes, g.inhabited, g.inhabited)...)
}

func (g *generator) rules(isClusterRole bool) (rules []rbacv1.PolicyRule) {
	for range 1 + g.IntN(4) {
		if isClusterRole && g.chance(20) {
			rules = append(rules, ruleForPaths(pick(g, "get", "get", "*", "post", "put"), pick(g, pathPatterns...)))
			continue
		}
		at := g.anyRoute()
		resource := mostly(g, path.Join(at.resource, at.subresource), "*", at.resource+"/*", path.Join("*", at.subresource))
		rule := ruleFor(mostly(g, pick(g, resourceVerbs...), "*")+","+pick(g, resourceVerbs...), mostly(g, at.Group, "*"), resource)
		if g.chance(10) {
			rule = ruleFor(pick(g, "bind", "escalate"), rbacv1.GroupName, pick(g, "roles", "clusterroles"))
		}
		if g.chance(35) {
			rule.ResourceNames = []string{mostly(g, pick(g, realmNames...), "*", "", "one")}
		}
		rules = append(rules, rule)
	}
	return rules
}

func (g *generator) request() accessRequest {
	a := accessRequest{header: http.Header{}, isHTTP2: g.chance(50)}
	switch kind := g.IntN(100); {
	case kind < 12:
		a.caller = pick(g, g.holders...)
		g.writeGrant(&a)
	case kind < 22:
		a.caller = mostly(g, g.nodes[0], g.nodes...)
		g.writeAsKubelet(&a)
	default:
		a.caller = pick(g, pick(g, g.all, g.all, g.holders, g.holders, g.nodes, []*caller{g.root})...)
		g.aim(&a)
	}
	if a.caller.subject.Name != "" && g.chance(15) {
		a.header, a.caller = g.impersonation(a.caller), mostly(g, pick(g, g.impersonators...), g.all...)
	}
	for g.chance(35) {
		g.distort(&a)
	}
	if g.chance(50) {
		g.askForForm(&a)
	}
	// Stock resets such a stream, and Go's client would try again for minutes.
	if _, err := url.PathUnescape(a.path); err != nil {
		a.isHTTP2 = false
	}
	// Every request meets the same objects, so a finding does not depend on those before it.
	if a.method != "GET" {
		a.query = append([]string{"dryRun=All"}, a.query...)
	}
	// A deletion that has a body takes its options from there, and would be no dry run.
	if a.method == "DELETE" {
		a.body = nil
	}
	return a
}

// aim makes a request that one of the caller's rules allows, but for a part that may be swapped.
func (g *generator) aim(a *accessRequest) {
	rule := mostly(g, pick(g, a.caller.rules...), g.root.rules...)
	if len(rule.NonResourceURLs) > 0 {
		prefix := strings.TrimRight(pick(g, rule.NonResourceURLs...), "*")
		near := slices.DeleteFunc(slices.Clone(otherPaths), func(path string) bool { return !strings.HasPrefix(path, prefix) })
		a.method, a.path = mostly(g, "GET", allMethods...), mostly(g, pick(g, near...), otherPaths...)
		return
	}
	group, resource, verb := pick(g, rule.APIGroups...), pick(g, rule.Resources...), mostly(g, pick(g, rule.Verbs...), "*")
	at, name := g.anyRoute(), mostly(g, pick(g, realmNames...), "one", "fresh")
	for try := 0; try < 500 && !(fits(group, at.Group) && fits(resource, path.Join(at.resource, at.subresource))); try++ {
		at = g.anyRoute()
	}
	if methodOfVerb[verb] == "" {
		verb = pick(g, resourceVerbs...)
	}
	if at.resource == "namespaces" {
		name = pick(g, realmNamespaces...)
	}
	if len(rule.ResourceNames) > 0 {
		name = mostly(g, rule.ResourceNames[0], realmNames...)
	}
	namespace := mostly(g, pick(g, realmNamespaces...), "", "", "kube-node-lease")
	isCollection := at.subresource == "" && slices.Contains([]string{"list", "watch", "create", "deletecollection"}, verb)
	a.method, a.path = methodOfVerb[verb], at.path(namespace, map[bool]string{false: name}[isCollection])
	switch {
	case verb == "watch" && g.chance(40):
		a.path = at.root() + "/watch" + strings.TrimPrefix(at.path(namespace, pick(g, name, "")), at.root())
	case verb == "watch":
		a.query = append(a.query, "watch=true")
	case at.subresource == "proxy":
		a.path += pick(g, "", "/", "/metrics", "/../../b/proxy/")
	case verb == "create" || verb == "update" || verb == "patch":
		a.body = jsonOf(g.objectFor(at, verb, namespace, name))
	}
	if isCollection && g.chance(60) {
		a.query = append(a.query, pick(g, usualParameters...))
	}
}

// askForForm mostly leaves the server a way out, as clients do.
func (g *generator) askForForm(a *accessRequest) {
	metadata := pick(g, inJSON, inProtobuf) + pick(g, asMetadata, asMetadataList)
	form := pick(g, inProtobuf, inYAML, mostly(g, inJSON, inYAML)+asTable, metadata)
	wayOut := mostly(g, ","+inJSON, "")
	// A watch has no YAML. Stock then refuses it, where keelson takes the next choice.
	if strings.HasPrefix(form, inYAML) && watchLike.MatchString(a.path+strings.Join(a.query, "&")) {
		wayOut = ""
	}
	a.header.Set("Accept", form+wayOut)
	if strings.HasSuffix(form, asTable) && g.chance(30) {
		a.query = append(a.query, "includeObject=Object")
	}
}

func fits(pattern, name string) bool {
	matches, _ := path.Match(pattern, name)
	return matches || pattern == "*"
}

// distort changes the method, the path or the query in a way that a server might read twice, and differently.
func (g *generator) distort(a *accessRequest) {
	segments := strings.Split(a.path, "/")[1:]
	at := g.IntN(len(segments))
	switch g.IntN(12) {
	case 0:
		a.method = pick(g, allMethods...)
	case 1, 2, 3, 4:
		a.query = slices.Insert(a.query, g.IntN(len(a.query)+1), pick(g, pick(g, oddParameters, oddParameters, usualParameters)...))
	case 5:
		segments = slices.Insert(segments, at, pick(g, "", "", ".", "..", "%2e%2e", "two/..", "watch", "proxy", "namespaces/one", "namespaces/"))
	case 6:
		segments = append(segments, pick(g, "", "", "/", ".", "..", "../b", "status", "a", "%2F", "../../../two/secrets/a"))
	case 7:
		if text := segments[at]; text != "" {
			segments[at] = pick(g, strings.ToUpper(text), fmt.Sprintf("%%%02x%s", text[0], text[1:]), fmt.Sprintf("%%25%02x%s", text[0], text[1:]))
		}
	case 8:
		segments[at] += pick(g, "%00", "%20", "%0a", ";a", "%3Fwatch=1", "%23", "%ff", "%", ".", "%5C..")
	case 9:
		if at > 0 {
			segments = slices.Replace(segments, at-1, at+1, segments[at-1]+"%2F"+segments[at])
		}
	case 10:
		segments[at] = pick(g, "", "*", "..", "watch", "namespaces")
	case 11:
		segments = append(strings.Split(pick(g, "healthz/..", "version/..", "api/..", "apis/%2e%2e", "openapi/v3", "logs/.."), "/"), segments...)
	}
	if path := "/" + strings.Join(segments, "/"); path != a.path {
		a.path, a.hasOddPath = path, true
	}
}
