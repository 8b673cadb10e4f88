package scenarios

import (
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// structForm is a mapping with a key for each field of a struct.
type structForm struct{}

func (structForm) name() string { return "mapping" }

func (structForm) decode(d *decoder, n *yamltree.Node, f field) {
	fields := fieldsOf(f.value, f.label)
	if d.isMapping(n, f.label, "{"+fields[0].key+": ...}") {
		d.decodeFields(n, fields, f.label)
	}
}

func (structForm) encode(f field) *yamltree.Node { return encodeFields(fieldsOf(f.value, f.label)) }

func (structForm) schema(f field) *jsonschema.Schema {
	schema := objectSchema(fieldsOf(f.value, f.label))
	schema.Type, schema.Types = "", []string{"object", "null"}
	return schema
}

// decodeFields stores a mapping's values. The owner is how messages call it.
func (d *decoder) decodeFields(n *yamltree.Node, fields []field, owner string) {
	var keys, misspelt []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	for _, e := range n.Entries {
		if i := slices.Index(keys, e.Key); i >= 0 {
			d.decode(e, fields[i])
			continue
		}
		d.Add(e.KeyAt, "unknown field %s in %s; %s", quote(e.Key), owner, words.Suggest(e.Key, keys))
		if meant, found := words.Nearest(e.Key, keys); found && n.Get(meant) == nil {
			misspelt = append(misspelt, meant)
			d.failed[e] = true
		}
	}
	for _, f := range fields {
		if f.required() && n.Get(f.key) == nil && !slices.Contains(misspelt, f.key) {
			d.Add(n.At, "%s has no %q; add that field", owner, f.key)
			d.failed[n] = true
		}
	}
}

func encodeFields(fields []field) *yamltree.Node {
	n := yamltree.NewMapping()
	for _, f := range fields {
		if value := f.form().encode(f); value != nil {
			n.Set(f.key, value)
		}
	}
	return n
}

// objectSchema describes fields that hold their defaults.
func objectSchema(fields []field) *jsonschema.Schema {
	object := &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for _, f := range fields {
		property := f.form().schema(f)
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
	if value := f.form().encode(f); value != nil && value.Text != "" && !f.required() {
		return value
	}
	return nil
}
