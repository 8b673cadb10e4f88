package results

import (
	"encoding/json"
	"slices"
	"strings"
)

// Names is a sorted set of names that can be compared with ==. In JSON it is a list.
type Names string

// NamesOf leaves out repeats and empty names.
func NamesOf(names ...string) Names {
	names = slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return name == "" })
	return Names(strings.Join(slices.Compact(names), "\n"))
}

// List gives the names in order.
func (n Names) List() []string {
	if n == "" {
		return []string{}
	}
	return strings.Split(string(n), "\n")
}

// Has reports whether name is one of them.
func (n Names) Has(name string) bool { return slices.Contains(n.List(), name) }

// String gives "a, b and c".
func (n Names) String() string {
	names := n.List()
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return string(n)
}

// MarshalJSON implements json.Marshaler.
func (n Names) MarshalJSON() ([]byte, error) { return json.Marshal(n.List()) }

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(text []byte) error {
	var names []string
	err := json.Unmarshal(text, &names)
	*n = NamesOf(names...)
	return err
}
