package scenarios

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// Variant is a named change to a scenario, such as the fix for the trouble that it shows.
type Variant struct {
	Name        string
	Description string
}

// variantFields is a variant as a user writes it.
type variantFields struct {
	Description string                `yaml:"description" doc:"What it changes. It takes the place of the scenario's description."`
	Set         []string              `yaml:"set" doc:"Overrides, each as PATH=VALUE. They apply before those of --set."`
	Expect      []history.Expectation `yaml:"expect" doc:"Expectations in place of the scenario's. By default it keeps those."`
}

// Variants lists the variants of a file or a built-in, which LoadVariant takes by name.
// A scenario that cannot be read has none.
func Variants(nameOrFile string) []Variant {
	text, from, err := open(nameOrFile)
	if err != nil {
		return nil
	}
	return variantsIn(yamltree.Parse(text, from, new(yamltree.Problems)))
}

func variantsIn(root *yamltree.Node) []Variant {
	var variants []Variant
	for _, e := range cmp.Or(root, new(yamltree.Node)).Lookup("variants").Entries {
		variants = append(variants, Variant{e.Key, e.TextOf("description")})
	}
	return variants
}

// applyVariant changes the nodes as the named variant says, or else the one that the
// file itself picks. In a file without variants, that field is only a label.
func applyVariant(root *yamltree.Node, name string, found *yamltree.Problems) {
	all := root.Lookup("variants")
	at := yamltree.Position{Source: &yamltree.Source{Name: "--variant " + words.Shorten(name, 200), Order: 1}}
	if name == "" {
		name, at = root.TextOf("variant"), root.Where("variant")
		if name == "" || len(all.Entries) == 0 {
			return
		}
	}
	chosen := all.Get(name)
	if chosen == nil {
		var names []string
		for _, e := range all.Entries {
			names = append(names, e.Key)
		}
		if names == nil {
			found.Add(at, "the scenario has no variants; leave --variant out")
		} else {
			found.Add(at, "the scenario has no variant %s; %s", words.Quote(name), words.Suggest(name, names))
		}
		return
	}
	root.Set("variant", &yamltree.Node{At: at, Kind: yamltree.Scalar, Text: name})
	for _, key := range []string{"description", "expect"} {
		if value := chosen.Get(key); value != nil {
			// Overrides may change it, and no node is shared.
			root.Set(key, value)
			chosen.Remove(key)
		}
	}
	set := chosen.Lookup("set")
	for _, item := range slices.Concat([]*yamltree.Node{set}, set.Items) {
		if item.Kind == yamltree.Scalar {
			applyOverride(root, item.Text, &yamltree.Source{Name: item.At.String(), Dir: item.At.Source.Dir, Order: 1}, found)
		}
	}
}

// variantsForm is a mapping from names to variants. It only checks them, since the
// chosen one has been applied to the nodes, and a resolved scenario has no others.
type variantsForm struct{}

func (variantsForm) decode(d *decoder, n *yamltree.Node, f field) {
	if !d.isMapping(n, f.label, "{fixed: {set: [cluster.quota=8GiB]}}") {
		return
	}
	for _, e := range n.Entries {
		if !validName.MatchString(e.Key) {
			d.Add(e.KeyAt, "%s cannot be the name of a variant; %s", words.Quote(e.Key), nameRemedy)
		}
		d.decode(e, plainField(f.label+"."+e.Key, new(variantFields)))
	}
}

func (variantsForm) encode(field) *yamltree.Node { return nil }

func (variantsForm) schema(f field) *jsonschema.Schema {
	return &jsonschema.Schema{
		Types:                []string{"object", "null"},
		AdditionalProperties: objectSchema(fieldsOf(reflect.ValueOf(variantFields{}), f.label)),
	}
}
