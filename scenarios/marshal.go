package scenarios

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// Marshal writes the scenario as a file that loads as the same scenario. It spells
// out every default, so that a later change of one leaves its meaning alone, and
// it needs no other file. It has a seed if the scenario has one.
//
// It fails if the scenario, changed since Load, is no longer valid.
func (s *Scenario) Marshal() ([]byte, error) {
	text := (&document{Version: formatVersion, Scenario: *s}).text()
	if _, err := load(text, &yamltree.Source{Name: "scenario.yaml"}, nil); err != nil {
		return nil, fmt.Errorf("the scenario is not valid: %w", err)
	}
	return []byte(text), nil
}

func (doc *document) text() string {
	fields := slices.DeleteFunc(fieldsOf(reflect.ValueOf(doc), ""), func(f field) bool {
		return f.value.Kind() == reflect.String && f.value.IsZero()
	})
	return encodeFields(fields).Emit(layout)
}

// layout keeps on one line what fits there, but for the mappings at the top and for lists of mappings.
func layout(n *yamltree.Node, depth int, _ bool) (asBlock bool) {
	const lineWidth = 122
	isMapping := func(n *yamltree.Node) bool { return n.Kind == yamltree.Mapping }
	return (depth == 1 && isMapping(n)) || slices.ContainsFunc(n.Items, isMapping) || len(n.Line()) > lineWidth
}
