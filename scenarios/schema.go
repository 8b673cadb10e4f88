package scenarios

import (
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/yamltree"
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
	return append(data, '\n'), err
}

// objectSchema describes fields that hold their defaults.
func objectSchema(fields []field) *jsonschema.Schema {
	object := &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for _, f := range fields {
		property := f.schema()
		property.Description = f.tag.Get("doc")
		if value := f.defaultValue(); value != nil && value.Raw {
			property.Default = json.RawMessage(value.Text)
		} else if value != nil {
			property.Default, _ = json.Marshal(value.Text) // A string cannot fail.
		}
		if f.required() {
			object.Required = append(object.Required, f.key)
		}
		object.Properties[f.key] = property
		object.PropertyOrder = append(object.PropertyOrder, f.key)
	}
	return object
}

func withoutDefaults(object *jsonschema.Schema) *jsonschema.Schema {
	for _, property := range object.Properties {
		property.Default = nil
	}
	return object
}

// defaultValue returns the scalar that a field holds, unless it has to be given
// or is empty.
func (f field) defaultValue() *yamltree.Node {
	if value := f.encode(); value != nil && value.Text != "" && !f.required() {
		return value
	}
	return nil
}

func enumSchema(allowed []string) *jsonschema.Schema {
	schema := &jsonschema.Schema{}
	for _, word := range allowed {
		schema.Enum = append(schema.Enum, word)
	}
	return schema
}
