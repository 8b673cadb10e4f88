package scenarios

import (
	"reflect"
	"strings"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// Setting returns the single value at a path, as an override would name it and as
// Marshal would write it. A list, a mapping and a setting that is left out have none.
func (s *Scenario) Setting(path string) (text string, found bool) {
	n := encodeFields(fieldsOf(reflect.ValueOf(&document{Version: formatVersion, Scenario: *s}), ""))
	o := override{Problems: &yamltree.Problems{}, at: yamltree.Position{Source: &yamltree.Source{}}}
	for keys := strings.Split(bracketsToDots.Replace(path), "."); len(keys) > 0; {
		if n.Kind == yamltree.List {
			var i int
			if i, keys, found = o.find(n, keys); !found {
				return "", false
			}
			n = n.Items[i]
		} else if n, keys = n.Get(keys[0]), keys[1:]; n == nil {
			return "", false
		}
	}
	return n.Text, n.Kind == yamltree.Scalar
}
