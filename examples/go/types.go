package greeter

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Greeting is the resource of crd.yaml.
type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              GreetingSpec   `json:"spec"`
	Status            GreetingStatus `json:"status,omitzero"`
}

type GreetingSpec struct {
	Name       string `json:"name"`
	Salutation string `json:"salutation,omitempty"`
}

type GreetingStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

type GreetingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Greeting `json:"items"`
}

func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Greeting{}, &GreetingList{})
	metav1.AddToGroupVersion(scheme, version)
}

func (g *Greeting) DeepCopyObject() runtime.Object {
	clone := *g
	g.ObjectMeta.DeepCopyInto(&clone.ObjectMeta)
	return &clone
}

func (l *GreetingList) DeepCopyObject() runtime.Object {
	clone := &GreetingList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, item := range l.Items {
		clone.Items = append(clone.Items, *item.DeepCopyObject().(*Greeting))
	}
	return clone
}
