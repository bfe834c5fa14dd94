// A cluster moves from stock on etcd to the embedded store and back, under an informer.

package interop

import (
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
)

func TestMigrate(t *testing.T) {
	t.Parallel()
	flag, first, second := encryptionFlag(t, startKMS(t)), startEtcd(t), startEtcd(t)
	c := startCluster(t, flag)
	c.server.kill()
	migrate := func(exitCode int, to string, e *etcd, phrase string) {
		t.Helper()
		output, code := run(t, nil, keelson(),
			"migrate", flag, "--to="+to, "--data-dir="+c.file("data"), "--etcd-servers="+e.url)
		check(t, unless(code == exitCode && strings.Contains(output, phrase), "exit code %d\n%s", code, output))
	}

	// Whichever server runs has the cluster's port, so one client and one informer see them all.
	ctx, configMaps := t.Context(), c.admin.CoreV1().ConfigMaps("default")
	factory := informers.NewSharedInformerFactoryWithOptions(c.admin, 0, informers.WithNamespace("default"))
	cached := factory.Core().V1().ConfigMaps().Lister()
	var latest int
	step := func(name string) {
		t.Helper()
		before, err := configMaps.List(ctx, metav1.ListOptions{})
		check(t, err)
		for _, item := range before.Items {
			version, _ := strconv.Atoi(item.ResourceVersion)
			check(t, unless(version > latest, "%s has the version %d, and %d was given out", item.Name, version, latest))
			if strings.HasSuffix(item.Name, "-passing") {
				check(t, configMaps.Delete(ctx, item.Name, metav1.DeleteOptions{}))
			}
		}
		writeEncrypted(t, c.admin, name)
		last, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name + "-passing"}}, metav1.CreateOptions{})
		check(t, err)
		latest, _ = strconv.Atoi(last.ResourceVersion)
		served, err := configMaps.List(ctx, metav1.ListOptions{})
		check(t, err)
		factory.Start(ctx.Done())
		eventually(t, func() error {
			all, _ := cached.List(labels.Everything())
			agrees := len(all) == len(served.Items)
			for _, item := range served.Items {
				copy, err := cached.ConfigMaps("default").Get(item.Name)
				agrees = agrees && err == nil && copy.ResourceVersion == item.ResourceVersion
			}
			return unless(agrees, "the informer has %v", all)
		})
	}

	server, _ := c.startStock(t, first, c.port, flag)
	defineNotes(t, c.admin)
	step("one")
	_, err := c.admin.CoreV1().Events("default").Create(ctx, &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: "brief"}}, metav1.CreateOptions{})
	check(t, err)
	c.expect(t, 0, "kubectl create service nodeport web --tcp=80 --node-port=30080")
	server.kill()
	_, err = first.Put(ctx, "/another/program", "its own")
	check(t, err)

	migrate(1, "embedded", first, "is not empty")
	check(t, os.RemoveAll(c.file("data")))
	_, err = first.Put(ctx, "/registry/keelson/migrating", "")
	check(t, err)
	migrate(1, "embedded", first, "only part of")
	_, err = first.Delete(ctx, "/registry/keelson/migrating")
	check(t, err)
	_, err = first.Put(ctx, "/registry/configmaps/default/broken", "k8s\x00\xff")
	check(t, err)
	migrate(1, "embedded", first, "/registry/configmaps/default/broken")
	_, err = first.Delete(ctx, "/registry/configmaps/default/broken")
	check(t, err)
	migrate(0, "embedded", first, "Verified")
	c.start(t)
	readEncrypted(t, c.admin, "one")
	step("two")
	c.expect(t, 1, "kubectl create service nodeport clash --tcp=80 --node-port=30080", "already allocated")
	migrate(1, "etcd", second, "in use by another process")
	c.server.kill()

	migrate(1, "etcd", first, "is not empty")
	migrate(0, "etcd", second, "Verified")
	c.startStock(t, second, c.port, flag)
	readEncrypted(t, c.admin, "one")
	readEncrypted(t, c.admin, "two")
	step("three")
	c.expect(t, 1, "kubectl create service nodeport clash --tcp=80 --node-port=30080", "already allocated")
	event, err := second.Get(ctx, "/registry/events/default/brief")
	check(t, err)
	check(t, unless(len(event.Kvs) == 1 && event.Kvs[0].Lease != 0, "the Event would never expire: %v", event.Kvs))
}
