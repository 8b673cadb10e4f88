package scenarios

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// A field is a place for one value, with the tags that describe it:
//
//	yaml      its key, or ",inline" for a struct whose fields belong to its parent
//	doc       what it means
//	min, max  inclusive limits, as a user would write them
//	enum      the words that it allows, between commas
//	zero      a word for its zero value, to which the limits do not apply
//	required  "true" if it has no default
type field struct {
	key string
	// label names it in messages, as a rule by the path that --set takes.
	label string
	tag   reflect.StructTag
	value reflect.Value
}

// A form is how the values of one Go type are written.
type form interface {
	// decode stores the node in the field, or reports why not.
	decode(d *decoder, n *yamltree.Node, f field)
	// encode returns a node that decodes to the field's value, or nil if leaving
	// the field out does.
	encode(f field) *yamltree.Node
	schema(f field) *jsonschema.Schema
}

func (f field) form() form {
	switch f.value.Interface().(type) {
	case time.Duration:
		return durationForm
	case units.Size:
		return sizeForm
	case units.Bandwidth:
		return bandwidthForm
	case units.Ratio:
		return ratioForm
	case units.Rate:
		return rateForm
	case *uint64:
		return seedForm
	case pace.Pace:
		return paceForm{}
	case []Flag:
		return flagsForm{}
	case Preload:
		return preloadForm{}
	case []Variant:
		return variantsForm{}
	case *EventsCluster:
		return eventsForm{}
	case []Zone:
		return zonesForm{}
	case []workload.Spec:
		return workloadsForm()
	case []faults.Spec:
		return faultsForm()
	case []history.Expectation:
		return expectForm{}
	case bound:
		return boundForm{}
	}
	switch f.value.Kind() {
	case reflect.Bool:
		return boolForm
	case reflect.Int:
		return intForm
	case reflect.String:
		return textForm
	case reflect.Slice:
		return listForm{}
	case reflect.Struct:
		return structForm{}
	}
	panic("scenarios: a field of type " + f.value.Type().String() + " has no form")
}

// fieldsOf lists the tagged fields of a struct, or of a pointer to one, whose
// own label is given.
func fieldsOf(v reflect.Value, label string) []field {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() {
		return nil
	}
	var fields []field
	for info, value := range v.Fields() {
		switch key := info.Tag.Get("yaml"); key {
		case "", "-":
		case ",inline":
			fields = append(fields, fieldsOf(value, label)...)
		default:
			fields = append(fields, field{key, strings.TrimPrefix(label+"."+key, "."), info.Tag, value})
		}
	}
	return fields
}

// plainField is a field without tags, kept in a variable.
func plainField[T any](label string, variable *T) field {
	return field{label: label, value: reflect.ValueOf(variable).Elem()}
}

func valueOf[T any](f field) T {
	value, _ := reflect.TypeAssert[T](f.value)
	return value
}

func (f field) encode() *yamltree.Node     { return f.form().encode(f) }
func (f field) schema() *jsonschema.Schema { return f.form().schema(f) }
func (f field) isZero() bool               { return f.value.IsZero() }
func (f field) required() bool             { return f.tag.Get("required") == "true" }

func (f field) enum() []string {
	return strings.FieldsFunc(f.tag.Get("enum"), func(r rune) bool { return r == ',' || r == ' ' })
}

// A decoder stores nodes in fields, and goes on after a problem.
type decoder struct {
	*yamltree.Problems
	// failed holds the nodes that had a problem, so that checks across fields
	// can keep from reporting its consequences.
	failed map[*yamltree.Node]bool
	// points counts those of all rates.
	points int
}

// decode reports whether the node was sound.
func (d *decoder) decode(n *yamltree.Node, f field) bool {
	before := len(*d.Problems)
	f.form().decode(d, n, f)
	if len(*d.Problems) > before {
		d.failed[n] = true
	}
	return !d.failed[n]
}

// decoded reports whether a mapping has the key with a value that was decoded.
func (d *decoder) decoded(n *yamltree.Node, key string) bool {
	value := n.Get(key)
	return value != nil && !d.failed[value]
}

// allDecoded reports whether every value of a mapping was decoded.
func (d *decoder) allDecoded(n *yamltree.Node) bool {
	return !d.failed[n] && !slices.ContainsFunc(n.Entries, func(e *yamltree.Node) bool { return d.failed[e] })
}

// isMapping reports a node that is neither a mapping nor empty.
func (d *decoder) isMapping(n *yamltree.Node, label, example string) bool {
	if n.Kind != yamltree.Mapping && n.Kind != yamltree.Null {
		d.Add(n.At, "%s must be a mapping, not %s; write it like %s", label, n.Describe(), example)
		return false
	}
	return true
}

// isList reports a node that is neither a list of at most so many items nor empty.
func (d *decoder) isList(n *yamltree.Node, label, example string, most int) bool {
	switch {
	case n.Kind != yamltree.List && n.Kind != yamltree.Null:
		d.Add(n.At, "%s must be a list, not %s; write it like [%s]", label, n.Describe(), example)
	case len(n.Items) > most:
		d.Add(n.At, "%s has %d items, above the limit of %d; shorten the list", label, len(n.Items), most)
	default:
		return true
	}
	return false
}
