// Objects that nobody has changed since a release long past read as they do through stock.

package interop

import (
	"encoding/json"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	early "k8s.io/api/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestEarlyIngresses(t *testing.T) {
	c, e, ctx := credentialsOnly(t), startEtcd(t), t.Context()
	exact := early.PathTypeExact
	rule := func(paths ...early.HTTPIngressPath) early.IngressRule {
		return early.IngressRule{IngressRuleValue: early.IngressRuleValue{HTTP: &early.HTTPIngressRuleValue{Paths: paths}}}
	}
	spec := early.IngressSpec{
		Backend: &early.IngressBackend{ServiceName: "fallback", ServicePort: intstr.FromInt32(80)},
		TLS:     []early.IngressTLS{{SecretName: "tls"}},
		Rules: []early.IngressRule{
			{Host: "bare.example"},
			rule(early.HTTPIngressPath{Backend: early.IngressBackend{Resource: &corev1.TypedLocalObjectReference{Kind: "Bucket", Name: "b"}}},
				early.HTTPIngressPath{Path: "/a", Backend: early.IngressBackend{ServiceName: "a", ServicePort: intstr.FromString("http")}}),
			rule(early.HTTPIngressPath{Path: "/b", PathType: &exact, Backend: early.IngressBackend{ServiceName: "b", ServicePort: intstr.FromInt32(8080)}}),
		},
	}
	for name, version := range map[string]string{"old": "networking.k8s.io/v1beta1", "older": "extensions/v1beta1", "json": "networking.k8s.io/v1beta1"} {
		ingress := early.Ingress{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "Ingress"}, ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: spec}
		stored, err := json.Marshal(ingress)
		check(t, err)
		if name != "json" {
			message, err := ingress.Marshal()
			check(t, err)
			envelope, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: version, Kind: "Ingress"}, Raw: message}).Marshal()
			check(t, err)
			stored = append([]byte("k8s\x00"), envelope...)
		}
		_, err = e.Put(ctx, "/registry/ingress/default/"+name, string(stored))
		check(t, err)
	}

	var lists []any
	for _, program := range []string{stock(t, "kube-apiserver"), keelson()} {
		s := c.serve(t, program, freePort(t), "--etcd-servers="+e.url, "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none")
		list, err := s.client.NetworkingV1().Ingresses("default").List(ctx, metav1.ListOptions{})
		check(t, err)
		check(t, unless(len(list.Items) == 3, "%s lists %v", program, list.Items))
		lists = append(lists, list.Items)
		s.kill()
	}
	check(t, unless(reflect.DeepEqual(lists[0], lists[1]), "stock reads %v, and keelson %v", lists[0], lists[1]))
}
