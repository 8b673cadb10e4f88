package scenarios

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// An override is one PATH=VALUE. It changes the nodes before they are judged, so
// its value gets every check that one in the file does.
type override struct {
	*yamltree.Problems
	at yamltree.Position
	// value is nil to remove what the path names.
	value *yamltree.Node
}

// bracketsToDots lets a path spell an index as workloads[0].
var bracketsToDots = strings.NewReplacer("[", ".", "]", "")

func applyOverride(root *yamltree.Node, text string, from *yamltree.Source, found *yamltree.Problems) {
	o := override{Problems: found, at: yamltree.Position{Source: from}}
	path, value, _ := strings.Cut(text, "=")
	keys := strings.Split(bracketsToDots.Replace(strings.TrimSpace(path)), ".")
	switch value = strings.TrimSpace(value); {
	case !strings.Contains(text, "=") || slices.Contains(keys, "") || len(keys) > yamltree.MaxDepth:
		o.Add(o.at, "this is not PATH=VALUE; write it like workloads.pod-churn.rate=500")
		return
	case value == "":
		// An unset shell variable must not quietly bring back a default.
		o.Add(o.at, "the value is missing; write one after the =, or null to remove %s", words.Quote(path))
		return
	case value == "null" && slices.Equal(keys, []string{"expect"}):
		// Without the list, the defaults would take its place.
		o.value = &yamltree.Node{At: o.at, Kind: yamltree.List}
	case keys[0] == "expect" && len(keys) > 2 && root.Get("expect") == nil:
		o.Add(o.at, "the scenario has only the default expectations; replace them, as in expect=[{metric: error-rate, max: 90%%}]")
		return
	case value == "null":
	case strings.ContainsAny(value[:1], `[{"'`):
		o.value = yamltree.Parse(value, from, found)
		if o.value == nil {
			return
		}
	default:
		o.value = &yamltree.Node{At: o.at, Kind: yamltree.Scalar, Text: value}
	}
	o.apply(root, keys)
}

func (o override) apply(n *yamltree.Node, keys []string) {
	if n.Kind == yamltree.List {
		o.applyToItem(n, keys)
		return
	}
	key, rest := keys[0], keys[1:]
	child := n.Get(key)
	switch {
	case o.value == nil && child == nil:
		o.Add(o.at, "there is no %s to remove; check the path", words.Quote(key))
	case o.value == nil && len(rest) == 0:
		n.Remove(key)
	case len(rest) == 0:
		o.makeMapping(n)
		n.Set(key, o.value)
	default:
		o.makeMapping(n)
		if child == nil {
			child = n.Set(key, &yamltree.Node{At: o.at})
		}
		if child.Kind == yamltree.Null && slices.Contains([]string{"workloads", "faults", "expect"}, key) {
			child.Kind = yamltree.List
		}
		o.apply(child, rest)
	}
}

// makeMapping lets a path go below a scalar, as rate.csv does below rate: 200.
func (o override) makeMapping(n *yamltree.Node) {
	if n.Kind != yamltree.Mapping {
		*n = yamltree.Node{Key: n.Key, KeyAt: n.KeyAt, At: o.at, Kind: yamltree.Mapping}
	}
}

func (o override) applyToItem(n *yamltree.Node, keys []string) {
	i, rest, found := o.find(n, keys)
	if !found {
		return
	}
	if len(rest) == 0 || rest[0] == "name" {
		// Without this, removing kill would hand its name to kill-2.
		for j, name := range specNames(n) {
			if item := n.Items[j]; item.Get("type") != nil && item.TextOf("name") == "" {
				item.Set("name", &yamltree.Node{At: item.At, Kind: yamltree.Scalar, Text: name})
			}
		}
	}
	switch {
	case len(rest) > 0:
		o.apply(n.Items[i], rest)
	case o.value == nil:
		n.Items = slices.Delete(n.Items, i, i+1)
	default:
		n.Items[i] = o.value
	}
}

// find returns the item that the first keys name, by its index, its name or its
// metric. The index after the last adds an item.
func (o override) find(n *yamltree.Node, keys []string) (index int, rest []string, found bool) {
	if i, err := strconv.Atoi(keys[0]); err == nil {
		if i == len(n.Items) && len(keys) == 1 && o.value != nil {
			n.Items = append(n.Items, o.value)
		}
		if i < 0 || i >= len(n.Items) {
			o.Add(o.at, "the list has no item %d; it has %d, counted from 0, and only a whole item can be added after them", i, len(n.Items))
			return 0, nil, false
		}
		return i, keys[1:], true
	}
	names := specNames(n)
	for i, item := range n.Items {
		if item.Get("type") == nil {
			names[i] = item.TextOf("metric")
		}
	}
	// A metric's name may hold dots, and the longest that fits is meant.
	for length := len(keys); length > 0; length-- {
		name := strings.Join(keys[:length], ".")
		if i := slices.Index(names, name); i >= 0 && slices.Contains(names[i+1:], name) {
			o.Add(o.at, "several items are %q; use an index, such as %d", name, i)
			return 0, nil, false
		} else if i >= 0 {
			return i, keys[length:], true
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if len(names) == 0 {
		o.Add(o.at, "the list has no item named %s; use an index, counted from 0", words.Quote(keys[0]))
	} else {
		o.Add(o.at, "the list has no item named %s; %s", words.Quote(keys[0]), words.Suggest(keys[0], names))
	}
	return 0, nil, false
}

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
