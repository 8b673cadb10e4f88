package scenarios

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/history"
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
	return variantsIn(parse(text, from, new(problems)))
}

func variantsIn(root *node) []Variant {
	if root == nil {
		return nil
	}
	var variants []Variant
	for _, e := range cmp.Or(root.get("variants"), &node{}).entries {
		variants = append(variants, Variant{e.key, e.value.textOf("description")})
	}
	return variants
}

// applyVariant changes the nodes as the named variant says, or else the one that the
// file itself picks. In a file without variants, that field is only a label.
func applyVariant(root *node, name string, found *problems) {
	all, at := cmp.Or(root.get("variants"), &node{}), position{source: &source{name: "--variant " + shorten(name, 200), order: 1}}
	if name == "" {
		if name, at = root.textOf("variant"), root.where("variant"); name == "" || len(all.entries) == 0 {
			return
		}
	}
	chosen := all.get(name)
	if chosen == nil {
		var names []string
		for _, e := range all.entries {
			names = append(names, e.key)
		}
		if names == nil {
			found.add(at, "the scenario has no variants; leave --variant out")
		} else {
			found.add(at, "the scenario has no variant %s; %s", quote(name), suggest(name, names))
		}
		return
	}
	root.set("variant", &node{at: at, shape: scalar, text: name})
	for _, key := range []string{"description", "expect"} {
		if value := chosen.get(key); value != nil {
			// Overrides may change it, and no node is shared.
			root.set(key, value)
			chosen.entries = slices.Delete(chosen.entries, chosen.index(key), chosen.index(key)+1)
		}
	}
	set := cmp.Or(chosen.get("set"), &node{})
	for _, item := range slices.Concat([]*node{set}, set.items) {
		if item.shape == scalar {
			applyOverride(root, item.text, &source{name: item.at.String(), dir: item.at.source.dir, order: 1}, found)
		}
	}
}

// variantsForm is a mapping from names to variants. It only checks them, since the
// chosen one has been applied to the nodes, and a resolved scenario has no others.
type variantsForm struct{}

func (variantsForm) name() string { return "mapping" }

func (variantsForm) decode(d *decoder, n *node, f field) {
	if !d.isMapping(n, f.label, "{fixed: {set: [cluster.quota=8GiB]}}") {
		return
	}
	for _, e := range n.entries {
		if !validName.MatchString(e.key) {
			d.add(e.at, "%s cannot be the name of a variant; %s", quote(e.key), nameRemedy)
		}
		d.decode(e.value, plainField(f.label+"."+e.key, new(variantFields)))
	}
}

func (variantsForm) encode(field) *node { return nil }

func (variantsForm) schema(f field) *jsonschema.Schema {
	return &jsonschema.Schema{
		Types:                []string{"object", "null"},
		AdditionalProperties: objectSchema(fieldsOf(reflect.ValueOf(variantFields{}), f.label)),
	}
}
