package scenarios

// A decoder stores nodes in fields, and goes on after a problem.
type decoder struct {
	*problems
	// failed holds the nodes that had a problem, so that checks across fields
	// can keep from reporting its consequences.
	failed map[*node]bool
	// points counts those of all rates.
	points int
}

// decode reports whether the node was sound.
func (d *decoder) decode(n *node, f field) bool {
	before := len(*d.problems)
	f.form().decode(d, n, f)
	if len(*d.problems) > before {
		d.failed[n] = true
	}
	return !d.failed[n]
}

// sound reports whether a mapping has the key with a value that was decoded.
func (d *decoder) sound(n *node, key string) bool {
	value := n.get(key)
	return value != nil && !d.failed[value]
}

// whole reports whether every value of a mapping was decoded.
func (d *decoder) whole(n *node) bool {
	for _, e := range n.entries {
		if d.failed[e.value] {
			return false
		}
	}
	return !d.failed[n]
}

// isMapping reports a node that is neither a mapping nor empty.
func (d *decoder) isMapping(n *node, label, example string) bool {
	if n.shape != mapping && n.shape != null {
		d.add(n.at, "%s must be a mapping, not %s; write it like %s", label, n.describe(), example)
		return false
	}
	return true
}

// isList reports a node that is neither a list of at most so many items nor empty.
func (d *decoder) isList(n *node, label, example string, most int) bool {
	switch {
	case n.shape != list && n.shape != null:
		d.add(n.at, "%s must be a list, not %s; write it like [%s]", label, n.describe(), example)
	case len(n.items) > most:
		d.add(n.at, "%s has %d items, above the limit of %d; shorten the list", label, len(n.items), most)
	default:
		return true
	}
	return false
}
