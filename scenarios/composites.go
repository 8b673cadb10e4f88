package scenarios

import (
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// structForm is a mapping with a key for each field of a struct.
type structForm struct{}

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
		d.Add(e.KeyAt, "unknown field %s in %s; %s", words.Quote(e.Key), owner, words.Suggest(e.Key, keys))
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
		if value := f.encode(); value != nil {
			n.Set(f.key, value)
		}
	}
	return n
}

// listForm is a list that is not empty. One item may stand without brackets. Its tags apply to each item.
type listForm struct{}

func (listForm) decode(d *decoder, n *yamltree.Node, f field) {
	items := n.Items
	if n.Kind == yamltree.Scalar || n.Kind == yamltree.Mapping {
		items = []*yamltree.Node{n}
	}
	if len(items) == 0 {
		d.Add(n.At, "%s is empty; give it a value, or leave it out", f.label)
		return
	}
	values := reflect.MakeSlice(f.value.Type(), len(items), len(items))
	for i, item := range items {
		d.decode(item, field{f.key, f.label, f.tag, values.Index(i)})
	}
	f.value.Set(values)
}

func (listForm) encode(f field) *yamltree.Node {
	n := yamltree.NewList()
	for _, value := range f.value.Seq2() {
		n.Items = append(n.Items, field{f.key, f.label, f.tag, value}.encode())
	}
	switch {
	case len(n.Items) == 0:
		return nil
	case len(n.Items) == 1 && n.Items[0].Kind == yamltree.Scalar:
		return n.Items[0]
	}
	return n
}

func (listForm) schema(f field) *jsonschema.Schema {
	f.value = reflect.New(f.value.Type().Elem()).Elem()
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{f.schema(), {Type: "array", Items: f.schema(), MinItems: new(1)}}}
}
