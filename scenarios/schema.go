package scenarios

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
)

// Schema returns a JSON Schema of the file format, for editors. It knows each
// field by itself; only Load checks that they fit together.
func Schema() ([]byte, error) {
	schema := objectSchema(fieldsOf(reflect.ValueOf(defaults()), ""))
	schema.Schema = "https://json-schema.org/draft/2020-12/schema"
	schema.Title = "etcdbench scenario"
	schema.Properties["version"].Minimum = new(1.0)
	schema.Properties["version"].Maximum = new(float64(formatVersion))
	schema.PatternProperties = map[string]*jsonschema.Schema{
		`^(x-|\$schema$)`: {Description: "Ignored. A key that starts with x- can hold anchors."},
	}
	data, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		return nil, err
	}
	return append(data, '\n'), nil
}
