package scenarios

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// listForm is a list that is not empty. One item may stand without brackets.
type listForm struct{}

func (listForm) name() string { return "list" }

// element returns a field for an item, to which the list's tags apply.
func (listForm) element(f field, value reflect.Value) field {
	return field{label: f.label, tag: f.tag, value: value}
}

func (l listForm) decode(d *decoder, n *yamltree.Node, f field) {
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
		d.decode(item, l.element(f, values.Index(i)))
	}
	f.value.Set(values)
}

func (l listForm) encode(f field) *yamltree.Node {
	n := yamltree.NewList()
	for _, value := range f.value.Seq2() {
		element := l.element(f, value)
		n.Items = append(n.Items, element.form().encode(element))
	}
	switch {
	case len(n.Items) == 0:
		return nil
	case len(n.Items) == 1 && n.Items[0].Kind == yamltree.Scalar:
		return n.Items[0]
	}
	return n
}

func (l listForm) schema(f field) *jsonschema.Schema {
	element := l.element(f, reflect.New(f.value.Type().Elem()).Elem())
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
		element.form().schema(element),
		{Type: "array", Items: element.form().schema(element), MinItems: new(1)},
	}}
}
