// The page in a real browser, on a cluster whose every name and value is hostile.

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// markup would make an element, a handler or a request in any place where text is taken for HTML.
func markup(label string) string {
	return `"'><img src=` + label + ` onerror=alert(1)><script>`
}

// No attribute could run or load anything, no link leaves the page, and no text can reorder a line.
const pageIsInert = `[...document.querySelectorAll("main *")].every((element) =>
	!element.matches("img, script, style, iframe, object, embed, link, [style], [src], [href]:not([href^='#'])") &&
	!element.getAttributeNames().some((name) => name.startsWith("on"))
) && !/[\x1b\u202e]/.test(document.body.textContent)`

func TestPage(t *testing.T) {
	b := startBrowser(t)
	c := startCluster(t)
	c.writeHostileObjects(t)

	for _, way := range []struct {
		name string
		open func(*testing.T) (link, page string)
	}{
		{"keelson ui", func(t *testing.T) (string, string) { return startUI(t, c.file("kubeconfig")) }},
		{"kubectl proxy", func(t *testing.T) (string, string) {
			proxy := startDaemon(t, stock(t, "kubectl"), "--kubeconfig="+c.file("kubeconfig"), "proxy", "--port=0", "--api-prefix=/far/")
			page := "http://" + proxy.awaitMatch(t, `127\.0\.0\.1:\d+\n`) + "/far/keelson/"
			return page, page
		}},
	} {
		t.Run(way.name, func(t *testing.T) {
			link, page := way.open(t)
			b.visit(t, link)
			b.awaitText(t, "header", "Ready", "Kubernetes v1.")
			b.awaitText(t, "#clients", markup("user"))
			b.awaitText(t, "#fights", markup("name"), markup("one"), markup("other"), markup("value"))
			b.await(t, `!!document.querySelector("#plot path[data-colour]:not([d=''])")`)
			b.awaitText(t, "#timeline", markup("name"))
			b.evaluate(t, `document.querySelectorAll("#timeline details").forEach((it) => it.open = true)`)
			b.awaitText(t, "#timeline", markup("user"), markup("agent"), markup("one"), markup("value")+`\u001b[2J\u{202e}`,
				"DefaultTolerationSeconds (a plugin) set spec.tolerations", "9007199254740993")
			b.await(t, pageIsInert)
			check(t, unless(len(b.faults) == 0, "%s", b.faults))
			for _, url := range b.requests {
				isOwn := regexp.MustCompile(`^(keelson/(page/[a-z]+\.[a-z]+|(history|top)\?.*)?|readyz\?verbose|version)$`)
				check(t, unless(url == link || isOwn.MatchString(strings.TrimPrefix(url, strings.TrimSuffix(page, "keelson/"))), "it asked for %s", url))
			}

			// The policy is in force, and a breach would have been noticed.
			b.evaluate(t, `document.body.innerHTML = "<p>"`)
			b.evaluate(t, `document.body.setAttribute("style", "color: red")`)
			eventually(t, func() error {
				b.awaitText(t, "h1", "keelson")
				return unless(len(b.faults) == 2, "the breaches are %s", b.faults)
			})
		})
	}

	t.Run("live", func(t *testing.T) {
		link, _ := startUI(t, c.file("kubeconfig"))
		b.visit(t, link)
		b.awaitText(t, "#flow", "Live")
		create := func(name string) {
			_, err := c.admin.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			check(t, err)
		}
		for i := range 320 {
			create(fmt.Sprint("flood-", i))
		}
		b.awaitText(t, "#timeline li", "flood-319")
		b.await(t, `document.querySelectorAll("#timeline > li").length == 300`)

		// An open entry holds the list still.
		b.press(t, "j", "j")
		b.press(t, "Enter", "\r")
		b.awaitText(t, "#timeline li", "flood-319", "Revision")
		create("held")
		b.awaitText(t, "#resume", "1 new change")
		b.press(t, "Enter", "\r")
		b.awaitText(t, "#timeline li", "held")

		b.press(t, "/", "/")
		b.call(t, "Input.insertText", "text", "kube-public")
		b.press(t, "Enter", "\r")
		b.await(t, `location.hash == "#namespace=kube-public" && !document.querySelector("#timeline").innerText.includes("flood")`)
		b.evaluate(t, `history.back()`)
		b.awaitText(t, "#timeline li", "held")

		c.server.kill()
		b.awaitText(t, "#flow", "Reconnecting")
		c.start(t)
		create("afterwards")
		b.awaitText(t, "#timeline", "afterwards", "flood-300")
		check(t, unless(len(b.faults) == 0, "%s", b.faults))
	})

	t.Run("without rights", func(t *testing.T) {
		link, _ := startUI(t, c.kubeconfigOf(t, "visitor"))
		b.visit(t, link)
		b.awaitText(t, "body", "Ready", `cannot get path "/keelson/top"`, "No changes that you may see")
	})

	t.Run("without history", func(t *testing.T) {
		link, _ := startUI(t, startCluster(t, "--history=0").file("kubeconfig"))
		b.visit(t, link)
		b.awaitText(t, "#changes-notice", "--history")
		b.awaitText(t, "#resources", "clusterroles")
	})
}

func (b *browser) visit(t *testing.T, url string) {
	b.call(t, "Page.navigate", "url", "about:blank")
	b.await(t, `location.href == "about:blank"`)
	b.requests, b.faults = nil, nil
	b.call(t, "Page.navigate", "url", url)
}

// startUI gives the link that a browser is started with, and the page's address.
func startUI(t *testing.T, kubeconfig string) (link, page string) {
	bin := t.TempDir()
	for _, opener := range []string{"xdg-open", "open"} {
		check(t, os.WriteFile(filepath.Join(bin, opener), []byte("#!/bin/sh\necho \"file://$1\" >>\"$LOG\"\n"), 0o700))
	}
	ui := &daemon{name: "keelson ui", logFile: createLog(t, "keelson ui").Name()}
	ui.relaunch(t, []string{"env", "PATH=" + bin, "TMPDIR=" + bin, "LOG=" + ui.logFile, keelson(), "ui", "--kubeconfig=" + kubeconfig})
	t.Cleanup(ui.kill)
	return ui.awaitMatch(t, `file://.*\n`), ui.awaitMatch(t, `http://.*\n`)
}

// awaitMatch waits for a pattern in the log.
func (d *daemon) awaitMatch(t *testing.T, pattern string) (found string) {
	eventually(t, func() error {
		d.mustBeRunning(t)
		found = strings.TrimSpace(string(regexp.MustCompile(pattern).Find(d.log(t))))
		return unless(found != "", "%s has not printed %s", d.name, pattern)
	})
	return found
}

// writeHostileObjects has two managers fight over a role, and admission change a Pod.
func (c *cluster) writeHostileObjects(t *testing.T) {
	config := configFrom(t, c.kubeconfigOf(t, markup("user"), "system:masters"))
	config.UserAgent = markup("agent")
	client := kubernetes.NewForConfigOrDie(config)
	// Without a field it would have no managers.
	metadata := metav1.ObjectMeta{Name: markup("name"), Labels: map[string]string{"a": "b"}}
	_, err := client.RbacV1().ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: metadata}, metav1.CreateOptions{})
	check(t, err)
	for round, manager := range []string{"one", "other", "one", "other", "one", "other"} {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"note": "\%s\u001b[2J\u202e%d"}}}`, markup("value"), round)
		_, err = client.RbacV1().ClusterRoles().Patch(t.Context(), markup("name"), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: markup(manager)})
		check(t, err)
	}
	c.expect(t, 0, "kubectl apply -f "+manifest(t, `
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
---
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {terminationGracePeriodSeconds: 9007199254740993, containers: [{name: web, image: "javascript:alert(1)"}]}`))
}
