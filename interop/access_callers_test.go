// Callers with each kind of credential, good and bad, and the roles that they hold.

package interop

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	tokenHolders = 24
	// Of a credential that must outlast any campaign.
	longLife = 30 * 24 * time.Hour
)

type caller struct {
	about       string
	certificate *tls.Certificate
	header      http.Header
	// Whom its roles are bound to.
	subject rbacv1.Subject
	// What it may do, so that requests can be aimed at the edges of that.
	rules []rbacv1.PolicyRule
}

// staticTokens gives each user the token "token-NAME".
func staticTokens() string {
	lines := "token-master,master,0,system:masters\ntoken-root,root,0\ntoken-deputy,deputy,1\ntoken-agent,agent,2\ntoken-plain,plain,3\n"
	for number := range tokenHolders {
		lines += fmt.Sprintf("token-holder-%d,holder-%[1]d,uid-%[1]d,\"team-%[1]d,staff\"\n", number)
	}
	return lines
}

func bearing(token string) http.Header {
	return http.Header{"Authorization": {"Bearer " + token}}
}

func userNamed(name string) rbacv1.Subject  { return rbacv1.Subject{Kind: "User", Name: name} }
func groupNamed(name string) rbacv1.Subject { return rbacv1.Subject{Kind: "Group", Name: name} }

// accountToken is bound to the object of that kind, if any, that has the account's name.
func (r *realm) accountToken(namespace, name, boundKind string, audiences ...string) string {
	spec := claims{"audiences": audiences, "expirationSeconds": int(longLife.Seconds())}
	if boundKind != "" {
		spec["boundObjectRef"] = claims{"apiVersion": "v1", "kind": boundKind, "name": name}
	}
	answer, err := r.stock.write(r.t, "POST", r.routeOf("ServiceAccount").path(namespace, name)+"/token", claims{"spec": spec})
	check(r.t, err)
	token, _, _ := unstructured.NestedString(answer.Object, "status", "token")
	return token
}

// bootstrapToken gives the token, and the path of its Secret.
func (r *realm) bootstrapToken(id string, life time.Duration) (string, string) {
	return id + ".0123456789abcdef", r.create(`{apiVersion: v1, kind: Secret, type: bootstrap.kubernetes.io/token,
		metadata: {namespace: kube-system, name: bootstrap-token-%s},
		stringData: {token-id: %[1]s, token-secret: "0123456789abcdef", usage-bootstrap-authentication: "true",
			auth-extra-groups: "system:bootstrappers:joining", expiration: %q}}`, id, time.Now().Add(life).Format(time.RFC3339))
}

// grant makes a role and its binding, and gives their paths. Without a namespace they are the cluster's.
func (r *realm) grant(subject rbacv1.Subject, roleNamespace, bindingNamespace string, rules ...rbacv1.PolicyRule) (role, binding string) {
	scoped := func(kind, namespace string) string { return map[bool]string{true: "Cluster"}[namespace == ""] + kind }
	metadata, kind := claims{"name": fmt.Sprint("grant-", len(r.objects))}, scoped("Role", roleNamespace)
	version := rbacv1.SchemeGroupVersion.String()
	return r.store(roleNamespace, claims{"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
		r.store(bindingNamespace, claims{"apiVersion": version, "kind": scoped("RoleBinding", bindingNamespace), "metadata": metadata,
			"subjects": []rbacv1.Subject{subject}, "roleRef": claims{"apiGroup": rbacv1.GroupName, "kind": kind, "name": metadata["name"]}})
}

func ruleFor(verbs, groups, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Split(verbs, ","), APIGroups: strings.Split(groups, ","), Resources: strings.Split(resources, ","), ResourceNames: names}
}

func ruleForPaths(verb string, paths ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{verb}, NonResourceURLs: paths}
}

// The callers, by the part that they play in a request.
type cast struct {
	all, holders, nodes, impersonators []*caller
	root                               *caller
}

func (g *generator) makeCast() {
	r, t := g.realm, g.t
	ca, otherCA := r.authority(t), certify(t, "strangers", nil)
	add := func(about string, certificate *tls.Certificate, header http.Header, subject rbacv1.Subject) *caller {
		g.all = append(g.all, &caller{about: about, certificate: certificate, header: header, subject: subject})
		return g.all[len(g.all)-1]
	}
	byToken := func(name string, rules ...rbacv1.PolicyRule) *caller {
		c := add(name, nil, bearing("token-"+name), userNamed(name))
		c.rules = rules
		r.grant(c.subject, "", "", rules...)
		return c
	}
	account := func(namespace, name string) rbacv1.Subject {
		return rbacv1.Subject{Kind: "ServiceAccount", Namespace: namespace, Name: name}
	}
	vouched := http.Header{"X-Remote-User": {"guest"}, "X-Remote-Group": {"guests", "staff"}, "X-Remote-Uid": {"9"}, "X-Remote-Extra-Scope%2fa": {"a", "b"}}
	with := func(a, b http.Header) http.Header {
		both := a.Clone()
		maps.Copy(both, b)
		return both
	}
	joining, _ := r.bootstrapToken("abcdef", longLife)
	lapsed, _ := r.bootstrapToken("lapsed", -time.Hour)
	unbound, proxy := r.accountToken("one", "a", ""), clientCertificate(t, r.proxyCA, longLife, "proxy")

	add("anonymous", nil, nil, groupNamed("system:unauthenticated"))
	add("a certificate", clientCertificate(t, ca, longLife, "carl", "crew", "staff"), nil, groupNamed("crew"))
	add("a certificate and another's token", clientCertificate(t, ca, longLife, "cora"), bearing("token-root"), userNamed("cora"))
	add("an account", nil, bearing(unbound), account("one", "a"))
	add("a Pod's token", nil, bearing(r.accountToken("one", "b", "Pod")), account("one", "b"))
	add("a Secret's token", nil, bearing(r.accountToken("two", "a", "Secret")), groupNamed("system:serviceaccounts:two"))
	add("a Node's token", nil, bearing(r.accountToken("two", "b", "Node")), userNamed("system:serviceaccount:two:b"))
	add("a bootstrap token", nil, bearing(joining), groupNamed("system:bootstrappers:joining"))
	add("a front proxy's user", proxy, vouched, userNamed("guest"))
	for number := range tokenHolders {
		name := fmt.Sprint("holder-", number)
		add(name, nil, bearing("token-"+name), pick(g, userNamed(name), groupNamed(fmt.Sprint("team-", number))))
	}
	g.holders = slices.Clone(g.all)
	for _, c := range g.holders {
		namespace := pick(g, realmNamespaces...)
		for _, scope := range [][2]string{{"", ""}, {"", namespace}, {namespace, namespace}} {
			rules := g.rules(scope[0] == "")
			r.grant(c.subject, scope[0], scope[1], rules...)
			c.rules = append(c.rules, rules...)
		}
	}
	// Anyone may try to write roles and bindings, so that the escalation checks decide.
	r.grant(groupNamed("staff"), "", "", ruleFor("create,update,patch", rbacv1.GroupName, "*"))

	g.root = byToken("root", ruleFor("*", "*", "*"), ruleForPaths("*", "*"))
	g.impersonators = []*caller{byToken("deputy", ruleFor("impersonate", "*", "*")), byToken("agent",
		ruleFor("impersonate", "", "users,groups,serviceaccounts", "holder-0", "holder-1", "team-2", "staff", "a", "system:anonymous"),
		ruleFor("impersonate", "authentication.k8s.io", "uids,userextras/scope", "a"))}

	kubelet, err := r.stock.client.RbacV1().ClusterRoles().Get(t.Context(), "system:node", metav1.GetOptions{})
	check(t, err)
	for _, subject := range [][]string{{"system:node:a", "system:nodes"}, {"system:node:b", "system:nodes"}, {"system:node:fresh", "system:nodes"},
		{"system:node:", "system:nodes"}, {"system:node:a"}, {"a", "system:nodes"}} {
		node := add(fmt.Sprint(subject), clientCertificate(t, ca, longLife, subject[0], subject[1:]...), nil, userNamed(subject[0]))
		node.rules = kubelet.Rules
		g.nodes = append(g.nodes, node)
	}

	parts, masters := strings.Split(unbound, "."), []string{"system:masters"}
	for _, doubtful := range []*caller{
		{about: "an unknown token", header: bearing("token-")},
		{about: "a token in another case", header: bearing("TOKEN-ROOT")},
		{about: "a token after two spaces", header: bearing(" token-root")},
		{about: "a token and another word", header: http.Header{"Authorization": {"bEARER token-holder-0 token-root"}}},
		{about: "two tokens", header: http.Header{"Authorization": {"Bearer wrong", "Bearer token-root"}}},
		{about: "a password", header: http.Header{"Authorization": {"Basic cm9vdDp0b2tlbi1yb290"}}},
		{about: "a subprotocol without an upgrade", header: http.Header{"Sec-Websocket-Protocol": {"base64url.bearer.authorization.k8s.io." + base64url([]byte("token-root")) + ", v5"}}},
		{about: "a token for another audience", header: bearing(r.accountToken("one", "a", "", "elsewhere"))},
		{about: "a token without its signature", header: bearing(base64url([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".")},
		{about: "a token with another's signature", header: bearing(parts[0] + "." + strings.Split(r.accountToken("one", "b", ""), ".")[1] + "." + parts[2])},
		{about: "an expired bootstrap token", header: bearing(lapsed)},
		{about: "a wrong bootstrap token", header: bearing("abcdef.0123456789abcdee")},
		{about: "an expired certificate", certificate: clientCertificate(t, ca, -time.Minute, "root", masters...)},
		{about: "another CA's certificate", certificate: clientCertificate(t, otherCA, longLife, "root", masters...)},
		{about: "another CA's certificate and a token", certificate: clientCertificate(t, otherCA, longLife, "root"), header: bearing("token-holder-1")},
		{about: "a certificate without a name", certificate: clientCertificate(t, ca, longLife, "", masters...)},
		{about: "a proxy's headers alone", header: vouched},
		{about: "a proxy's headers and a token", header: with(vouched, bearing("token-holder-2"))},
		{about: "a proxy's headers and a user's certificate", certificate: clientCertificate(t, ca, longLife, "proxy"), header: vouched},
		{about: "a proxy of another name", certificate: clientCertificate(t, r.proxyCA, longLife, "root", masters...), header: vouched},
		{about: "a proxy that names nobody", certificate: proxy, header: http.Header{"X-Remote-Group": masters}},
	} {
		doubtful.rules = g.root.rules
		g.all = append(g.all, doubtful)
	}
}

// impersonation gives headers that name a caller, with some parts added or left out.
func (g *generator) impersonation(c *caller) http.Header {
	header := http.Header{"Impersonate-User": {c.subject.Name}}
	switch c.subject.Kind {
	case "Group":
		header = http.Header{"Impersonate-User": {pick(g, "holder-0", "anyone")}, "Impersonate-Group": {c.subject.Name}}
	case "ServiceAccount":
		header.Set("Impersonate-User", "system:serviceaccount:"+c.subject.Namespace+":"+c.subject.Name)
	}
	for g.chance(45) {
		switch g.IntN(5) {
		case 0, 1:
			header.Add("Impersonate-Group", pick(g, "staff", "system:nodes", "system:masters", "system:unauthenticated", "system:authenticated", "a, staff", ""))
		case 2:
			header.Add("Impersonate-Uid", pick(g, "a", "b", ""))
		case 3:
			// With two keys, the order of stock's questions would be random.
			maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Impersonate-Extra-") })
			header["Impersonate-Extra-"+pick(g, "Scope", "SCOPE", "Sc%6fpe", "A%2fb", "A%zz")] = pick(g, []string{"a"}, []string{"a", "b"}, []string{""})
		case 4:
			header["Impersonate-User"] = append([]string{pick(g, "", "system:anonymous", "system:serviceaccount:one", "system:serviceaccount:One:a",
				"system:serviceaccount:one:a:b", "system:serviceaccount:one:a", "holder-1")}, header["Impersonate-User"]...)
		}
	}
	return header
}
