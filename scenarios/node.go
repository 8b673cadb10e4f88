package scenarios

import "slices"

// A node is a value of a scenario, free of YAML's aliases, merges and types. A
// scalar is only text, which its field interprets, so quotes change nothing. No
// node is shared, so an override changes one place.
type node struct {
	at      position
	shape   shape
	text    string
	items   []*node
	entries []entry
	// bare marks a scalar that is to be written as a number or a boolean.
	bare bool
}

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

// An entry is a key of a mapping, with its value.
type entry struct {
	key   string
	at    position
	value *node
}

func textNode(text string) *node { return &node{shape: scalar, text: text} }

func bareNode(text string) *node { return &node{shape: scalar, text: text, bare: true} }

func listNode(items ...*node) *node { return &node{shape: list, items: items} }

func (n *node) index(key string) int {
	return slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key })
}

// get returns the value of a key, or nil.
func (n *node) get(key string) *node {
	if i := n.index(key); i >= 0 {
		return n.entries[i].value
	}
	return nil
}

// textOf returns the text of a key's scalar, or "".
func (n *node) textOf(key string) string {
	if value := n.get(key); value != nil {
		return value.text
	}
	return ""
}

// set adds or replaces the value of a key.
func (n *node) set(key string, value *node) {
	e := entry{key, value.at, value}
	if i := n.index(key); i >= 0 {
		n.entries[i] = e
	} else {
		n.entries = append(n.entries, e)
	}
}

// where returns the position of a key's value, or else that of n.
func (n *node) where(key string) position {
	if value := n.get(key); value != nil {
		return value.at
	}
	return n.at
}

// describe says what was written, for a message.
func (n *node) describe() string {
	return [...]string{null: "an empty value", scalar: quote(n.text), list: "a list", mapping: "a mapping"}[n.shape]
}
