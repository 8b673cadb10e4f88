package scenarios

import (
	"reflect"
	"testing"

	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/units"
)

// Decoding a field's own default proves that it has a form, that its tags parse,
// and that the default is within them.
func TestDefaultsOfEveryTypeAreValid(t *testing.T) {
	for _, kind := range append(workloadsForm().types, faultsForm().types...) {
		for _, f := range fieldsOf(kind.defaults(), kind.name) {
			if f.tag.Get("doc") == "" {
				t.Errorf("%s has no doc tag", f.label)
			}
			if n := f.encode(); n != nil && !meansAbsent(f) && !f.required() {
				d := &decoder{Problems: new(yamltree.Problems), failed: map[*yamltree.Node]bool{}}
				if !d.decode(n, f) {
					t.Error(d.Err())
				}
			}
		}
	}
}

func TestSettingsOfANewTypeNeedNoCodeHere(t *testing.T) {
	type limits struct {
		IOPS units.Rate `yaml:"iops" min:"1"`
	}
	type settings struct {
		File   string            `yaml:"file" enum:"wal,db"`
		Reset  bool              `yaml:"reset"`
		Groups []inject.Selector `yaml:"groups"`
		Limits limits            `yaml:"limits"`
	}
	const text = "file: db\nreset: true\ngroups: [m0, [m1, m2]]\nlimits:\n  iops: 5/s\n"
	var got settings
	d := &decoder{Problems: new(yamltree.Problems), failed: map[*yamltree.Node]bool{}}
	fields := fieldsOf(reflect.ValueOf(&got), "")
	d.decodeFields(yamltree.Parse(text, &yamltree.Source{}, d.Problems), fields, "the test")
	if err := d.Err(); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got, settings{"db", true, []inject.Selector{{"m0"}, {"m1", "m2"}}, limits{5}})
	wantEqual(t, encodeFields(fields).Emit(layout), text)
}
