package scenarios

import (
	"fmt"
	"reflect"
	"slices"
)

// Marshal writes the scenario as a file that loads as the same scenario. It spells
// out every default, so that a later change of one leaves its meaning alone, and
// it needs no other file. It has a seed if the scenario has one.
//
// It fails if the scenario, changed since Load, is no longer valid.
func (s *Scenario) Marshal() ([]byte, error) {
	text := (&document{Version: formatVersion, Scenario: *s}).text()
	if _, err := load(text, &source{name: "scenario.yaml"}, nil); err != nil {
		return nil, fmt.Errorf("the scenario is not valid: %w", err)
	}
	return []byte(text), nil
}

func (doc *document) text() string {
	fields := slices.DeleteFunc(fieldsOf(reflect.ValueOf(doc), ""), func(f field) bool {
		return f.value.Kind() == reflect.String && f.value.IsZero()
	})
	return emit(encodeFields(fields))
}
