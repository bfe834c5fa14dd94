// The two versions of the Banner kind, and the conversion between them.

package interop

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
)

type (
	bannerV1 struct{ banner[specV1] }
	bannerV2 struct{ banner[specV2] }
)

type specV1 struct {
	// Width and height, as in "3x2".
	Size  string `json:"size"`
	Color string `json:"color,omitempty"`
}

type specV2 struct {
	Width  int    `json:"width"`
	Height int    `json:"height"`
	Color  string `json:"color,omitempty"`
}

type bannerStatus struct {
	Phase              string `json:"phase,omitempty"`
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
}

type banner[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec         `json:"spec"`
	Status            bannerStatus `json:"status,omitzero"`
}

type bannerList[Item runtime.Object] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Item `json:"items"`
}

func bannerScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(corev1.AddToScheme(scheme))
	register := func(version string, object, list runtime.Object) {
		signs := schema.GroupVersion{Group: "signs.example.com", Version: version}
		scheme.AddKnownTypeWithName(signs.WithKind("Banner"), object)
		scheme.AddKnownTypeWithName(signs.WithKind("BannerList"), list)
		metav1.AddToGroupVersion(scheme, signs)
	}
	register("v1", &bannerV1{}, &bannerList[*bannerV1]{})
	register("v2", &bannerV2{}, &bannerList[*bannerV2]{})
	return scheme
}

func (s specV2) size() string {
	return fmt.Sprintf("%dx%d", s.Width, s.Height)
}

func (*bannerV2) Hub() {}

func (b *bannerV1) ConvertTo(hub conversion.Hub) error {
	to := hub.(*bannerV2)
	to.ObjectMeta, to.Spec.Color, to.Status = b.ObjectMeta, b.Spec.Color, b.Status
	_, err := fmt.Sscanf(b.Spec.Size, "%dx%d", &to.Spec.Width, &to.Spec.Height)
	return err
}

func (b *bannerV1) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*bannerV2)
	b.ObjectMeta, b.Spec, b.Status = from.ObjectMeta, specV1{from.Spec.size(), from.Spec.Color}, from.Status
	return nil
}

func (b *bannerV1) DeepCopyObject() runtime.Object { return &bannerV1{b.deepCopy()} }
func (b *bannerV2) DeepCopyObject() runtime.Object { return &bannerV2{b.deepCopy()} }

func (b *banner[Spec]) deepCopy() banner[Spec] {
	return banner[Spec]{b.TypeMeta, *b.ObjectMeta.DeepCopy(), b.Spec, b.Status}
}

func (l *bannerList[Item]) DeepCopyObject() runtime.Object {
	copied := &bannerList[Item]{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for _, item := range l.Items {
		copied.Items = append(copied.Items, item.DeepCopyObject().(Item))
	}
	return copied
}
