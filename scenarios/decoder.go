package scenarios

import (
	"strconv"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

func quote(text string) string { return strconv.Quote(words.Shorten(text, 60)) }

// A decoder stores nodes in fields, and goes on after a problem.
type decoder struct {
	*yamltree.Problems
	// failed holds the nodes that had a problem, so that checks across fields
	// can keep from reporting its consequences.
	failed map[*yamltree.Node]bool
	// points counts those of all rates.
	points int
}

// decode reports whether the node was sound.
func (d *decoder) decode(n *yamltree.Node, f field) bool {
	before := len(*d.Problems)
	f.form().decode(d, n, f)
	if len(*d.Problems) > before {
		d.failed[n] = true
	}
	return !d.failed[n]
}

// sound reports whether a mapping has the key with a value that was decoded.
func (d *decoder) sound(n *yamltree.Node, key string) bool {
	value := n.Get(key)
	return value != nil && !d.failed[value]
}

// whole reports whether every value of a mapping was decoded.
func (d *decoder) whole(n *yamltree.Node) bool {
	for _, e := range n.Entries {
		if d.failed[e] {
			return false
		}
	}
	return !d.failed[n]
}

// isMapping reports a node that is neither a mapping nor empty.
func (d *decoder) isMapping(n *yamltree.Node, label, example string) bool {
	if n.Kind != yamltree.Mapping && n.Kind != yamltree.Null {
		d.Add(n.At, "%s must be a mapping, not %s; write it like %s", label, n.Describe(), example)
		return false
	}
	return true
}

// isList reports a node that is neither a list of at most so many items nor empty.
func (d *decoder) isList(n *yamltree.Node, label, example string, most int) bool {
	switch {
	case n.Kind != yamltree.List && n.Kind != yamltree.Null:
		d.Add(n.At, "%s must be a list, not %s; write it like [%s]", label, n.Describe(), example)
	case len(n.Items) > most:
		d.Add(n.At, "%s has %d items, above the limit of %d; shorten the list", label, len(n.Items), most)
	default:
		return true
	}
	return false
}
