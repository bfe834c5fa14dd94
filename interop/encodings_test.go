// Every built-in kind, as Go encodes it, through keelson's JSON, YAML and protobuf codecs.

package interop

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	// Keeps the module, whose test data is read below, in go.mod and go.sum.
	_ "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

func TestEncodings(t *testing.T) {
	for module, folder := range map[string]string{
		"k8s.io/api":                     "testdata/HEAD",
		"k8s.io/apiextensions-apiserver": "pkg/apis/testdata/HEAD",
	} {
		t.Run(module, func(t *testing.T) {
			description, err := exec.Command("go", "mod", "download", "-json", module).Output()
			check(t, err)
			var downloaded struct{ Dir string }
			check(t, json.Unmarshal(description, &downloaded))

			output, code := run(t, nil, built("xtask"), "roundtrip", filepath.Join(downloaded.Dir, folder))
			check(t, unless(code == 0, "%s", output))
			t.Log(output)
		})
	}
}
