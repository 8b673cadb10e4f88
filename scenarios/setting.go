package scenarios

import (
	"reflect"
	"strings"
)

// Setting returns the single value at a path, as an override would name it and as
// Marshal would write it. A list, a mapping and a setting that is left out have none.
func (s *Scenario) Setting(path string) (text string, found bool) {
	n := encodeFields(fieldsOf(reflect.ValueOf(&document{Version: formatVersion, Scenario: *s}), ""))
	o := override{problems: &problems{}, at: position{source: &source{}}}
	for keys := strings.Split(bracketsToDots.Replace(path), "."); len(keys) > 0; {
		if n.shape == list {
			var i int
			if i, keys, found = o.find(n, keys); !found {
				return "", false
			}
			n = n.items[i]
		} else if n, keys = n.get(keys[0]), keys[1:]; n == nil {
			return "", false
		}
	}
	return n.text, n.shape == scalar
}
