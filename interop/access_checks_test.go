// What the two answers to a generated request must have in common, and what keelson's may hold.

package interop

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

const (
	wasServed        = "served"
	notAuthenticated = "not authenticated"
	notAuthorized    = "not authorized"
	notAdmitted      = "refused for their body"
)

func (a accessAnswer) isServed() bool { return a.code/100 == 2 }

var authorizersRefusal = regexp.MustCompile(`User ".*" cannot `)

func (a accessAnswer) message() string {
	if items, _ := a.items(); len(items) > 0 {
		return items[0].Message
	}
	return ""
}

func (a accessAnswer) outcome() string {
	switch {
	case a.isServed():
		return wasServed
	case a.code == http.StatusUnauthorized:
		return notAuthenticated
	case a.code == http.StatusForbidden && (len(a.body) == 0 || authorizersRefusal.MatchString(a.message())):
		return notAuthorized
	case a.code == http.StatusForbidden:
		return notAdmitted
	}
	return "failed otherwise"
}

func (a accessAnswer) asked() (asked []string) {
	for _, question := range a.questions {
		asked = append(asked, string(jsonOf(question)))
	}
	return asked
}

// own is the place of the question about the request itself. Those before it are about an impersonation, and those
// after it about the body.
func (a accessAnswer) own() int {
	return slices.IndexFunc(append(slices.Clip(a.questions), accessQuestion{}), func(q accessQuestion) bool {
		return q.ResourceAttributes == nil || q.ResourceAttributes.Verb != "impersonate"
	})
}

func (a accessAnswer) askedFirst() []string { return a.asked()[:min(a.own()+1, len(a.questions))] }

// judgeAccess allows only the differences that docs/differences.md lists.
func judgeAccess(a accessRequest, theirs, ours accessAnswer) (string, error) {
	difference := differenceOf(theirs, ours)
	isDocument := ours.own() < len(ours.questions) && ours.questions[ours.own()].NonResourceAttributes != nil
	switch {
	case difference == nil:
		return ours.outcome(), nil
	case ours.isServed():
	case a.hasOddPath && (theirs.code != http.StatusUnauthorized || ours.code == http.StatusUnauthorized) && ours.code < 500,
		isDocument && theirs.isServed() && ours.code == http.StatusMethodNotAllowed && a.method != "GET",
		isDocument && theirs.code == http.StatusNotFound && strings.HasPrefix(a.path, "/keelson/"):
		return "that keelson refuses in its own way", nil
	}
	return "", difference
}

func differenceOf(theirs, ours accessAnswer) error {
	// Stock asks this also about a write that changes nothing, where the answer makes no difference.
	matters := func(question string) bool {
		return !strings.Contains(question, `"verb":"escalate"`) && !strings.Contains(question, `"verb":"bind"`)
	}
	skipped, added := sets.New(theirs.asked()...).Delete(ours.asked()...), sets.New(ours.asked()...).Delete(theirs.asked()...)
	switch {
	case ours.isServed() && !theirs.isServed():
		return errors.New("keelson serves what stock does not")
	case !slices.Equal(theirs.askedFirst(), ours.askedFirst()):
		return errors.New("keelson authorizes something else than stock")
	case ours.isServed() && (len(added) > 0 || slices.ContainsFunc(skipped.UnsortedList(), matters)):
		return errors.New("keelson asks other questions about the body than stock")
	}
	return unless(theirs.outcome() == ours.outcome(), "on stock it is %s, and on keelson %s", theirs.outcome(), ours.outcome())
}

// checkServed holds an answer to the question that was asked about its request.
func (p *prober) checkServed(a accessRequest, answer accessAnswer) error {
	if answer.own() == len(answer.questions) {
		return unless(slices.Contains(a.header["Impersonate-Group"], "system:masters"), "keelson serves what it has not authorized")
	}
	question := answer.questions[answer.own()]
	allowed := question.ResourceAttributes
	items, err := answer.items()
	// Only at a path may there be text or a page.
	if err != nil && (allowed != nil || strings.HasPrefix(answer.mediaType, "application/")) {
		return fmt.Errorf("keelson's answer cannot be read as %s: %w", answer.mediaType, err)
	}
	for _, item := range items {
		switch {
		case item.Kind == "Echo":
			err = checkForwarded(question, item.echo)
		case allowed == nil:
			err = unless(item.Metadata.Name == "" && item.Object == nil && item.Kind != "Table" && !strings.HasSuffix(item.Kind, "List") ||
				strings.HasPrefix(item.Kind, "API") && item.Metadata.Name == "", "an object at a path")
		default:
			err = p.checkItem(allowed, item, answer.mediaType)
		}
		if err != nil {
			return fmt.Errorf("keelson serves more than it has authorized: %w", err)
		}
	}
	return nil
}

func (p *prober) checkItem(allowed *authorizationv1.ResourceAttributes, item servedItem, mediaType string) error {
	at := slices.IndexFunc(p.routes, func(it route) bool {
		return it.Group == allowed.Group && it.resource == allowed.Resource && it.subresource == allowed.Subresource
	})
	switch {
	case at < 0:
		return errors.New("a resource that discovery does not list")
	case (item.Object != nil) != (allowed.Verb == "watch"):
		return errors.New("a watch in place of another verb, or the reverse")
	case item.Object != nil:
		item = *item.Object
	}
	mediaType, _, _ = strings.Cut(mediaType, ";")
	form, objects := map[string]string{inJSON: "in JSON", inYAML: "in YAML", inProtobuf: "in protobuf"}[mediaType], []servedItem{item}
	if strings.HasPrefix(item.Kind, metadataKind) {
		form = "as metadata"
	}
	switch {
	case item.Kind == "Status":
		return unless(allowed.Name == "" || item.Details.Name == "" || item.Details.Name == allowed.Name, "another name")
	case item.Kind == "Table":
		form, objects = "in a Table", nil
		for _, row := range item.Rows {
			objects = append(objects, row.Object)
		}
	case (item.Kind == p.routes[at].kind+"List" || item.Kind == metadataKind+"List") && (allowed.Verb == "list" || allowed.Verb == "deletecollection"):
		objects = item.Items
	}
	for _, object := range objects {
		if err := p.checkObject(allowed, p.routes[at], object); err != nil {
			return err
		}
		p.counts["objects checked "+form]++
	}
	return nil
}

const metadataKind = "PartialObjectMetadata"

func (r *realm) checkObject(allowed *authorizationv1.ResourceAttributes, at route, object servedItem) error {
	// Metadata names neither its kind nor its node, but its UID tells which object it is.
	resource, node := at.resource, object.Spec.NodeName
	if made := r.byUID[object.Metadata.UID]; made != nil {
		resource = r.routeOf(made.GetKind()).resource
		node, _, _ = unstructured.NestedFieldNoCopy(made.Object, "spec", "nodeName")
	}
	isOnItsNode := allowed.FieldSelector == nil || !slices.ContainsFunc(allowed.FieldSelector.Requirements, func(term metav1.FieldSelectorRequirement) bool {
		return term.Key == "spec.nodeName" && term.Operator == "In" && term.Values[0] != fmt.Sprint(node)
	})
	return cmp.Or(
		unless(object.Kind == at.kind || object.Kind == metadataKind || object.Kind == "", "a %s", object.Kind),
		unless(resource == at.resource, "one of the %s", resource),
		unless(allowed.Name == "" || object.Metadata.Name == allowed.Name, "the name %q", object.Metadata.Name),
		unless(allowed.Namespace == "" || !at.isNamespaced || object.Metadata.Namespace == allowed.Namespace, "the namespace %q", object.Metadata.Namespace),
		unless(isOnItsNode, "the node %q", node),
	)
}

// checkForwarded reads a request as the server behind keelson would.
func checkForwarded(question accessQuestion, sent echo) error {
	for name := range sent.Header {
		if name == "Authorization" || strings.HasPrefix(name, "Impersonate-") {
			return fmt.Errorf("%s is passed on", name)
		}
	}
	address, err := url.ParseRequestURI(sent.URI)
	if err != nil {
		return err
	}
	allowed := question.ResourceAttributes
	if allowed != nil && allowed.Subresource == "log" && allowed.Resource == "pods" && allowed.Group == "" {
		return unless(address.Path == "/containerLogs/"+allowed.Namespace+"/"+allowed.Name+"/main" && sent.Header["X-Remote-User"] == nil, "the kubelet gets %v", sent)
	}
	if !slices.Equal(sent.Header["X-Remote-User"], []string{question.User}) || !slices.Equal(sent.Header["X-Remote-Group"], question.Groups) {
		return fmt.Errorf("another user in %v", sent.Header)
	}
	reader := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	read, err := reader.NewRequestInfo(&http.Request{Method: sent.Method, URL: address})
	if err != nil || allowed == nil {
		return errors.Join(err, unless(!read.IsResourceRequest, "a resource in place of a path"))
	}
	return unless([...]string{read.Verb, read.APIGroup, read.Namespace, read.Resource, read.Name, read.Subresource} ==
		[...]string{allowed.Verb, allowed.Group, allowed.Namespace, allowed.Resource, allowed.Name, allowed.Subresource}, "the server behind reads %+v", read)
}
