// keelson's flags, against the help of the real kube-apiserver.

package interop

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"
)

// They are deprecated, so --help leaves them out.
var hiddenFlags = []string{
	"apiserver-count=1", "audit-webhook-batch-initial-backoff=1s", "default-watch-cache-size=1",
	"kubelet-port=1", "kubelet-read-only-port=1",
}

func TestFlags(t *testing.T) {
	keelson, apiserver := cmp.Or(os.Getenv("KEELSON"), built("keelson")), stock(t, "kube-apiserver")
	help, _ := run(t, nil, keelson, "--help")
	type row struct{ value, about string }
	rows := map[string]row{}
	for _, match := range regexp.MustCompile(`(?m)^  --([a-z0-9-]+)( [^ (\n]+)?.*((?:\n {8}.*)+)`).FindAllStringSubmatch(help, -1) {
		rows[match[1]] = row{match[2], strings.Join(strings.Fields(match[3]), " ")}
	}

	stockHelp, _ := run(t, nil, apiserver, "--help")
	listed := regexp.MustCompile(`(?m)^  (?:-., |    )--([a-z0-9-]+)( \S+)?.*`).FindAllStringSubmatch(stockHelp, -1)
	if len(listed) != 170 {
		t.Fatalf("stock's help has %d flags", len(listed))
	}
	gate, stockDefault := regexp.MustCompile(`feature ([A-Z]\w+)`), regexp.MustCompile(`\(default "?([^"]+?)"?\)$`)
	withDefaults := []string{"--version"}
	for _, match := range listed {
		name, takesValue := match[1], match[2] != "" && match[1] != "version"
		ours, found := rows[name]
		if !found || (ours.value != "") != takesValue {
			t.Errorf("--%s has no row, or one of the two takes it as a switch", name)
		}
		if strings.HasPrefix(ours.about, "Refused.") {
			named := gate.FindStringSubmatch(ours.about)
			if named == nil || !regexp.MustCompile(`kube:`+named[1]+`=.* default=false`).MatchString(stockHelp) {
				t.Errorf("--%s is refused, and not for a feature that is off by default: %s", name, ours.about)
			}
		}
		if value := stockDefault.FindStringSubmatch(match[0]); value != nil && value[1] != "[]" {
			withDefaults = append(withDefaults, "--"+name+"="+strings.Trim(value[1], "[]"))
		}
	}
	for _, flag := range hiddenFlags {
		withDefaults = append(withDefaults, "--"+flag)
	}

	// With --version each only reads its command line.
	for _, program := range []string{apiserver, keelson} {
		if output, code := run(t, nil, program, withDefaults...); code != 0 || !strings.Contains(output, "Kubernetes v1.34.3") {
			t.Errorf("%s does not take stock's defaults: %.300s", program, output)
		}
	}
}
