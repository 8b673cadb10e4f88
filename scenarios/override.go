package scenarios

import (
	"slices"
	"strconv"
	"strings"
)

// An override is one PATH=VALUE. It changes the nodes before they are judged, so
// its value gets every check that one in the file does.
type override struct {
	*problems
	at position
	// value is nil to remove what the path names.
	value *node
}

// bracketsToDots lets a path spell an index as workloads[0].
var bracketsToDots = strings.NewReplacer("[", ".", "]", "")

func applyOverride(root *node, text string, from *source, found *problems) {
	o := override{problems: found, at: position{source: from}}
	path, value, _ := strings.Cut(text, "=")
	keys := strings.Split(bracketsToDots.Replace(strings.TrimSpace(path)), ".")
	switch value = strings.TrimSpace(value); {
	case !strings.Contains(text, "=") || slices.Contains(keys, "") || len(keys) > maxDepth:
		o.add(o.at, "this is not PATH=VALUE; write it like workloads.pod-churn.rate=500")
		return
	case value == "":
		// An unset shell variable must not quietly bring back a default.
		o.add(o.at, "the value is missing; write one after the =, or null to remove %s", quote(path))
		return
	case value == "null" && slices.Equal(keys, []string{"expect"}):
		// Without the list, the defaults would take its place.
		o.value = &node{at: o.at, shape: list}
	case keys[0] == "expect" && len(keys) > 2 && root.get("expect") == nil:
		o.add(o.at, "the scenario has only the default expectations; replace them, as in expect=[{metric: error-rate, max: 90%%}]")
		return
	case value == "null":
	case strings.ContainsAny(value[:1], `[{"'`):
		if o.value = parse(value, from, found); o.value == nil {
			return
		}
	default:
		o.value = &node{at: o.at, shape: scalar, text: value}
	}
	o.apply(root, keys)
}

func (o override) apply(n *node, keys []string) {
	if n.shape == list {
		o.applyToItem(n, keys)
		return
	}
	key, rest := keys[0], keys[1:]
	i := n.index(key)
	switch {
	case o.value == nil && i < 0:
		o.add(o.at, "there is no %s to remove; check the path", quote(key))
	case o.value == nil && len(rest) == 0:
		n.entries = slices.Delete(n.entries, i, i+1)
	case len(rest) == 0:
		o.makeMapping(n)
		n.set(key, o.value)
	default:
		o.makeMapping(n)
		if i < 0 {
			n.set(key, &node{at: o.at})
		}
		child := n.get(key)
		if child.shape == null && slices.Contains([]string{"workloads", "faults", "expect"}, key) {
			child.shape = list
		}
		o.apply(child, rest)
	}
}

// makeMapping lets a path go below a scalar, as rate.csv does below rate: 200.
func (o override) makeMapping(n *node) {
	if n.shape != mapping {
		*n = node{at: o.at, shape: mapping}
	}
}

func (o override) applyToItem(n *node, keys []string) {
	i, rest, found := o.find(n, keys)
	if !found {
		return
	}
	if len(rest) == 0 || rest[0] == "name" {
		// Without this, removing kill would hand its name to kill-2.
		for j, name := range specNames(n) {
			if item := n.items[j]; item.get("type") != nil && item.textOf("name") == "" {
				item.set("name", &node{at: item.at, shape: scalar, text: name})
			}
		}
	}
	switch {
	case len(rest) > 0:
		o.apply(n.items[i], rest)
	case o.value == nil:
		n.items = slices.Delete(n.items, i, i+1)
	default:
		n.items[i] = o.value
	}
}

// find returns the item that the first keys name, by its index, its name or its
// metric. The index after the last adds an item.
func (o override) find(n *node, keys []string) (index int, rest []string, found bool) {
	if i, err := strconv.Atoi(keys[0]); err == nil {
		if i == len(n.items) && len(keys) == 1 && o.value != nil {
			n.items = append(n.items, o.value)
		}
		if i < 0 || i >= len(n.items) {
			o.add(o.at, "the list has no item %d; it has %d, counted from 0, and only a whole item can be added after them", i, len(n.items))
			return 0, nil, false
		}
		return i, keys[1:], true
	}
	names := specNames(n)
	for i, item := range n.items {
		if item.get("type") == nil {
			names[i] = item.textOf("metric")
		}
	}
	// A metric's name may hold dots, and the longest that fits is meant.
	for length := len(keys); length > 0; length-- {
		name := strings.Join(keys[:length], ".")
		if i := slices.Index(names, name); i >= 0 && slices.Contains(names[i+1:], name) {
			o.add(o.at, "several items are %q; use an index, such as %d", name, i)
			return 0, nil, false
		} else if i >= 0 {
			return i, keys[length:], true
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if len(names) == 0 {
		o.add(o.at, "the list has no item named %s; use an index, counted from 0", quote(keys[0]))
	} else {
		o.add(o.at, "the list has no item named %s; %s", quote(keys[0]), suggest(keys[0], names))
	}
	return 0, nil, false
}
