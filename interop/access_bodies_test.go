// The bodies of generated writes, on which the escalation checks and NodeRestriction decide.

package interop

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// objectFor is mostly the object that the path names, and now and then one from elsewhere.
func (g *generator) objectFor(at route, verb, namespace, name string) claims {
	namespace, name = mostly(g, namespace, "", "two"), mostly(g, name, "", "b")
	metadata := claims{"name": name, "namespace": namespace}
	switch {
	case verb == "patch":
		return claims{"metadata": mostly(g, claims{"annotations": claims{"seen": "yes"}}, metadata)}
	case at.kind == "Scale":
		return claims{"apiVersion": "autoscaling/v1", "kind": at.kind, "metadata": metadata}
	case at.kind == "Eviction":
		return claims{"apiVersion": "policy/v1", "kind": at.kind, "metadata": metadata}
	}
	object, parent := &unstructured.Unstructured{Object: claims{"apiVersion": at.GroupVersion.String(), "kind": at.kind}}, at
	parent.subresource = ""
	if stored := g.objects[parent.path(namespace, name)]; stored != nil && stored.GetKind() == at.kind {
		object = stored.DeepCopy()
	}
	if verb == "create" && at.subresource == "" {
		metadata["name"] = mostly(g, "fresh", name)
	}
	object.Object["metadata"] = metadata
	return object.Object
}

// writeGrant writes a role or a binding, which may give more than its writer has.
func (g *generator) writeGrant(a *accessRequest) {
	at := *g.routeOf(pick(g, "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"))
	namespace, name := pick(g, realmNamespaces...), pick(g, "a", "b", "fresh")
	object := claims{"apiVersion": at.GroupVersion.String(), "kind": at.kind, "metadata": claims{"name": name}}
	if strings.HasSuffix(at.kind, "Binding") {
		kind := mostly(g, strings.TrimSuffix(at.kind, "Binding"), "ClusterRole")
		object["roleRef"] = claims{"apiGroup": mostly(g, rbacv1.GroupName, ""), "kind": kind, "name": mostly(g, pick(g, realmNames...), "cluster-admin", "system:discovery", "missing")}
		object["subjects"] = mostly(g, []rbacv1.Subject{userNamed("friend")}, nil)
	} else {
		held := pick(g, a.caller.rules...)
		rule := *held.DeepCopy()
		switch g.IntN(8) {
		case 0:
			rule.ResourceNames = pick(g, nil, []string{"a"}, []string{"a", "b"}, []string{""}, []string{"*"})
		case 1:
			rule.Verbs = append(rule.Verbs, pick(g, "*", "get", "escalate"))
		case 2:
			rule = g.rules(true)[0]
		case 3:
			rule = narrowed(rule, g.anyRoute(), pick(g, slices.Concat(otherPaths, pathPatterns)...))
		}
		object["rules"] = []rbacv1.PolicyRule{rule}
		if at.kind == "ClusterRole" && g.chance(10) {
			object["aggregationRule"] = claims{"clusterRoleSelectors": pick(g, []claims{{}}, nil)}
		}
	}
	a.method, a.path, a.body = pick(g, "PUT", "PATCH"), at.path(namespace, name), jsonOf(object)
	if name == "fresh" && g.chance(60) {
		a.method, a.path = "POST", at.path(namespace, "")
	} else if a.method == "PATCH" && g.chance(50) {
		a.query = append(a.query, "fieldManager=access", "force=true")
	}
}

// narrowed puts something particular in place of a rule's wildcards.
func narrowed(rule rbacv1.PolicyRule, at route, path string) rbacv1.PolicyRule {
	if len(rule.NonResourceURLs) > 0 {
		return ruleForPaths(rule.Verbs[0], path)
	}
	rule.APIGroups[0] = strings.Replace(rule.APIGroups[0], "*", at.Group, 1)
	rule.Resources[0] = strings.Replace(rule.Resources[0], "*", at.resource, 1)
	return rule
}

// writeAsKubelet makes a write that the Node authorizer lets through, for NodeRestriction to judge.
func (g *generator) writeAsKubelet(a *accessRequest) {
	name, namespace := mostly(g, "a", "b"), pick(g, realmNamespaces...)
	pathOf := func(kind, name string) string { return g.routeOf(kind).path(namespace, name) }
	uidOf := func(kind string) any { return mostly[any](g, g.objects[pathOf(kind, name)].GetUID(), "", "other") }
	label := pick(g, "team", "kubernetes.io/os", "kubernetes.io/role", "node-role.kubernetes.io/master", "node.kubernetes.io/a",
		"a.kubelet.kubernetes.io/a", "node-restriction.kubernetes.io/a", "a.node-restriction.kubernetes.io/a", "k8s.io/a", "notk8s.io/a")
	owner := claims{"apiVersion": "v1", "kind": mostly(g, "Node", "Pod"), "name": name, "uid": uidOf("Node"),
		"controller": mostly(g, true, false), "blockOwnerDeletion": mostly(g, false, true)}
	metadata := pick(g, claims{"labels": claims{label: "a"}}, claims{"labels": claims{label: "a"}}, claims{"annotations": claims{label: "a"}},
		claims{"ownerReferences": []claims{owner}}, claims{"finalizers": []string{"example.com/a"}}, claims{})
	named := claims{"name": "a"}
	var body claims
	switch g.IntN(9) {
	case 0:
		a.method, a.path = "PATCH", pathOf("Node", name)+pick(g, "", "/status")
		body = claims{"metadata": metadata, "spec": mostly(g, claims{}, claims{"taints": nil}, claims{"unschedulable": true})}
	case 1:
		metadata["name"] = pick(g, "a", "fresh")
		a.method, a.path, body = "POST", pathOf("Node", ""), claims{"metadata": metadata}
	case 2:
		a.method, a.path = "PATCH", pathOf("Pod", name)+mostly(g, "/status", "", "/resize", "/ephemeralcontainers")
		body = claims{"metadata": metadata, "spec": mostly(g, claims{}, claims{"nodeName": "a"}),
			"status": mostly(g, claims{"phase": "Running"}, claims{"resourceClaimStatuses": []claims{named}})}
	case 3, 4:
		container := claims{"name": "a", "image": "a", "envFrom": mostly(g, nil, []claims{{"secretRef": named}}, []claims{{"configMapRef": named}})}
		volume := mostly(g, claims{"emptyDir": claims{}}, claims{"secret": claims{"secretName": "a"}}, claims{"persistentVolumeClaim": claims{"claimName": "a"}},
			claims{"csi": claims{"driver": "a"}}, claims{"projected": claims{"sources": []claims{{"serviceAccountToken": claims{"path": "a"}}}}})
		volume["name"] = "a"
		a.method, a.path = "POST", pathOf("Pod", "")
		body = claims{"metadata": claims{"name": "fresh", "ownerReferences": mostly(g, []claims{owner}, nil),
			"annotations": mostly(g, claims{"kubernetes.io/config.mirror": "a"}, nil)},
			"spec": claims{"nodeName": mostly(g, name, ""), "serviceAccountName": mostly(g, "", "a"), "containers": []claims{container},
				"volumes": []claims{volume}, "imagePullSecrets": mostly(g, nil, []claims{named})}}
	case 5:
		a.method, a.path = "POST", pathOf("Pod", name)+"/eviction"
		body = claims{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": claims{"name": mostly(g, name, "a", "b", "")}}
	case 6:
		bound := claims{"apiVersion": "v1", "kind": mostly(g, "Pod", "Node", "Secret"), "name": name, "uid": uidOf("Pod")}
		a.method, a.path = "POST", pathOf("ServiceAccount", mostly(g, "a", "b"))+"/token"
		body = claims{"spec": claims{"boundObjectRef": mostly(g, bound, nil), "audiences": mostly(g, nil, []string{"elsewhere"}, []string{""})}}
	case 7:
		a.method, a.path = "PATCH", pathOf("PersistentVolumeClaim", name)+"/status"
		body = claims{"metadata": mostly(g, claims{}, metadata), "status": pick(g, claims{"capacity": claims{"storage": "2Gi"}}, claims{"phase": "Lost"})}
	case 8:
		at := *g.routeOf(pick(g, "Lease", "CSINode", "ResourceSlice"))
		namespace = mostly(g, "kube-node-lease", "one")
		a.method, a.path, body = "POST", at.path(namespace, ""), g.objectFor(at, pick(g, "create", "update"), namespace, name)
	}
	a.body = jsonOf(body)
}
