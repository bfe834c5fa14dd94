// A real controller-runtime operator, with its webhooks, against keelson.

package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A bannerUser's client has no cache, so each read is keelson's answer.
type bannerUser struct {
	client.Client
	warnings []string
}

func TestOperator(t *testing.T) {
	c := startCluster(t, "--controllers=garbage-collector-controller")
	c.startBannerOperator(t)

	for _, step := range []struct {
		name string
		run  func(*bannerUser, *testing.T)
	}{
		{"defaulting", (*bannerUser).defaulting},
		{"validation", (*bannerUser).validation},
		{"conversion", (*bannerUser).conversion},
		{"reconciliation", (*bannerUser).reconciliation},
		{"deletion", (*bannerUser).deletion},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(c.newBannerUser(t, step.name), t) })
	}
}

// The webhooks ask for v2 alone, so keelson converts a v1 object for them, and back.
func (u *bannerUser) defaulting(t *testing.T) {
	check(t, u.Create(t.Context(), newBannerV1("old", specV1{Size: "3x2"})))
	check(t, u.Create(t.Context(), newBannerV2("new", specV2{Width: 5, Height: 4})))
	check(t, same(u.getV1(t, "old").Spec, specV1{"3x2", "white"}))
	check(t, same(u.getV2(t, "new").Spec, specV2{5, 4, "white"}))
}

func (u *bannerUser) validation(t *testing.T) {
	refused := func(err error, message string) error {
		message = `admission webhook "validate.signs.example.com" denied the request: ` + message
		return unless(errors.IsForbidden(err) && err.Error() == message, "got %v, not a 403 with %s", err, message)
	}
	check(t, refused(u.Create(t.Context(), newBannerV1("huge", specV1{Size: "2x11"})), "no wall is 11 high"))
	check(t, u.warnedOf("2x11 is taller than wide"))
	check(t, u.lacks(t, "huge", &bannerV1{}))

	tall := newBannerV2("tall", specV2{2, 3, "red"})
	check(t, u.Create(t.Context(), tall))
	check(t, u.warnedOf("2x3 is taller than wide"))
	check(t, refused(u.Patch(t.Context(), tall, mergePatch(`{"spec": {"width": 4}}`)), "cannot resize from 2x3 to 4x3"))
	check(t, same(u.getV2(t, "tall").Spec, specV2{2, 3, "red"}))
	check(t, u.Delete(t.Context(), tall))
	check(t, u.warnedOf("2x3 comes down"))
}

func (u *bannerUser) conversion(t *testing.T) {
	check(t, u.Create(t.Context(), newBannerV1("a", specV1{"3x2", "red"})))
	check(t, u.Create(t.Context(), newBannerV2("b", specV2{5, 4, "blue"})))
	check(t, same(u.getV2(t, "a").Spec, specV2{3, 2, "red"}))
	check(t, same(u.getV1(t, "b").Spec, specV1{"5x4", "blue"}))

	v1, v2 := &bannerList[*bannerV1]{}, &bannerList[*bannerV2]{}
	check(t, u.List(t.Context(), v1))
	check(t, u.List(t.Context(), v2))
	var listed []string
	for _, item := range v1.Items {
		listed = append(listed, fmt.Sprint(item.Name, item.Spec))
	}
	for _, item := range v2.Items {
		listed = append(listed, fmt.Sprint(item.Name, item.Spec))
	}
	check(t, same(strings.Join(listed, ", "), "a{3x2 red}, b{5x4 blue}, a{3 2 red}, b{5 4 blue}"))
}

func (u *bannerUser) reconciliation(t *testing.T) {
	sale := newBannerV1("sale", specV1{"3x2", "red"})
	check(t, u.Create(t.Context(), sale))
	u.awaitStatus(t, "sale", bannerStatus{"Hanging", 1})
	check(t, u.ownsConfigMap(t, sale, "red 3x2"))

	check(t, u.Patch(t.Context(), sale, mergePatch(`{"spec": {"color": "green"}}`)))
	u.awaitStatus(t, "sale", bannerStatus{"Hanging", 2})
	check(t, u.ownsConfigMap(t, sale, "green 3x2"))

	// The operator also watches what it owns.
	check(t, u.Delete(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "sale"}}))
	eventually(t, func() error { return u.ownsConfigMap(t, sale, "green 3x2") })
}

func (u *bannerUser) deletion(t *testing.T) {
	sale := newBannerV2("sale", specV2{3, 2, "red"})
	sale.Labels = map[string]string{pinnedLabel: "yes"}
	check(t, u.Create(t.Context(), sale))
	u.awaitStatus(t, "sale", bannerStatus{"Hanging", 1})

	// Marking an object as deleted raises its generation.
	check(t, u.Delete(t.Context(), sale))
	u.awaitStatus(t, "sale", bannerStatus{"Pinned", 2})
	check(t, same(strings.Join(u.getV2(t, "sale").Finalizers, " "), bannerFinalizer))
	check(t, u.ownsConfigMap(t, sale, "red 3x2"))

	check(t, u.Patch(t.Context(), sale, mergePatch(`{"metadata": {"labels": null}}`)))
	eventually(t, func() error { return u.lacks(t, "sale", &bannerV2{}) })
	eventually(t, func() error { return u.lacks(t, "sale", &corev1.ConfigMap{}) })
}

// newBannerUser gives an administrator who works in a new namespace.
func (c *cluster) newBannerUser(t *testing.T, namespace string) *bannerUser {
	user := &bannerUser{}
	config := operatorConfigFrom(t, c.file("kubeconfig"))
	config.WarningHandler = user
	direct, err := client.New(config, client.Options{Scheme: bannerScheme()})
	check(t, err)
	check(t, direct.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	user.Client = client.NewNamespacedClient(direct, namespace)
	return user
}

func (u *bannerUser) HandleWarningHeader(_ int, _, text string) {
	u.warnings = append(u.warnings, text)
}

// warnedOf looks at the warnings that came since it was last called.
func (u *bannerUser) warnedOf(wanted ...string) error {
	found := u.warnings
	u.warnings = nil
	return unless(slices.Equal(found, wanted), "the warnings are %q, not %q", found, wanted)
}

func (u *bannerUser) getV1(t *testing.T, name string) *bannerV1 {
	t.Helper()
	found := &bannerV1{}
	check(t, u.Get(t.Context(), client.ObjectKey{Name: name}, found))
	return found
}

func (u *bannerUser) getV2(t *testing.T, name string) *bannerV2 {
	t.Helper()
	found := &bannerV2{}
	check(t, u.Get(t.Context(), client.ObjectKey{Name: name}, found))
	return found
}

func (u *bannerUser) awaitStatus(t *testing.T, name string, wanted bannerStatus) {
	t.Helper()
	eventually(t, func() error { return same(u.getV1(t, name).Status, wanted) })
}

func (u *bannerUser) ownsConfigMap(t *testing.T, owner client.Object, look string) error {
	owned := &corev1.ConfigMap{}
	if err := u.Get(t.Context(), client.ObjectKey{Name: owner.GetName()}, owned); err != nil {
		return err
	}
	return unless(metav1.IsControlledBy(owned, owner) && owned.Data["look"] == look, "the ConfigMap is %v", owned)
}

func (u *bannerUser) lacks(t *testing.T, name string, kind client.Object) error {
	err := u.Get(t.Context(), client.ObjectKey{Name: name}, kind)
	return unless(errors.IsNotFound(err), "getting %s gave %v, %v", name, kind, err)
}

func newBannerV1(name string, spec specV1) *bannerV1 {
	return &bannerV1{banner[specV1]{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}}
}

func newBannerV2(name string, spec specV2) *bannerV2 {
	return &bannerV2{banner[specV2]{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}}
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}

func same[T comparable](found, wanted T) error {
	return unless(found == wanted, "found %+v, not %+v", found, wanted)
}
