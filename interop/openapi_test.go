// client-go and kubectl read a custom resource's OpenAPI in protobuf.

package interop

import (
	"testing"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	openapiv3 "github.com/google/gnostic-models/openapiv3"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"
	"k8s.io/client-go/openapi"
	models "k8s.io/kube-openapi/pkg/util/proto"
)

func TestOpenAPI(t *testing.T) {
	c := startCluster(t)
	c.expect(t, 0, "kubectl create -f testdata/keywords.yaml")
	discovery := c.admin.Discovery()

	t.Run("version 2", func(t *testing.T) {
		decoded, err := discovery.OpenAPISchema()
		check(t, err)
		_, err = models.NewOpenAPIData(decoded)
		check(t, err)
		text, err := discovery.RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json").DoRaw(t.Context())
		check(t, err)
		parsed, err := openapiv2.ParseDocument(text)
		check(t, err)
		check(t, sayTheSame(parsed.ToRawInfo(), decoded.ToRawInfo()))
	})

	t.Run("version 3", func(t *testing.T) {
		paths, err := discovery.OpenAPIV3().Paths()
		check(t, err)
		dials := paths["apis/dials.example.com/v1"]
		encoded, err := dials.Schema(openapi.ContentTypeOpenAPIV3PB)
		check(t, err)
		decoded := &openapiv3.Document{}
		check(t, proto.Unmarshal(encoded, decoded))
		text, err := dials.Schema("application/json")
		check(t, err)
		parsed, err := openapiv3.ParseDocument(text)
		check(t, err)
		check(t, sayTheSame(parsed.ToRawInfo(), decoded.ToRawInfo()))
	})

	for _, output := range []string{"plaintext", "plaintext-openapiv2"} {
		c.expect(t, 0, "kubectl explain gauges.spec --output="+output, "What the gauge shows.", "unit <string> -required-")
	}
}

func sayTheSame(json, protobuf *yaml.Node) error {
	var trees [2]any
	for i, document := range []*yaml.Node{json, protobuf} {
		if err := document.Decode(&trees[i]); err != nil {
			return err
		}
	}
	difference := cmp.Diff(trees[0], trees[1])
	return unless(difference == "", "JSON (-) and protobuf (+) differ:\n%s", difference)
}
