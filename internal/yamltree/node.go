// Package yamltree is the YAML of scenarios as a tree, with its one parser and one emitter.
//
// Parse gives nodes that are free of YAML's aliases, merges and types. A scalar is only text,
// for its reader to interpret, so quotes change nothing. No node is shared, so an edit changes
// one place. Each node knows where it was written, and Problems reports at those places.
//
// Emit writes a tree back, or one that was built. A Layout picks what gets a line of its own,
// which is all that differs between the writers of scenarios.
package yamltree

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/internal/words"
)

// A Node is one value.
type Node struct {
	// Key is the node's key in a mapping. An item of a list may be given one, by which Get finds it.
	Key       string
	KeyAt, At Position
	Kind      Kind
	Text      string
	// Raw marks a scalar that is written as it is, such as a number. Others get quotes if they need them.
	Raw bool
	// Items are the parts of a list, and Entries those of a mapping.
	Items, Entries []*Node

	// Comments are paragraphs above the node's line, and LineComment ends that line.
	// Parse drops both, and blank lines.
	Comments    []string
	LineComment string
	BlankAbove  bool
}

// Kind is the shape of a node.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
)

// Text gives a scalar that any reader takes for a string.
func Text(text string) *Node { return &Node{Kind: Scalar, Text: text} }

// Raw gives a scalar that is written as fmt prints the value.
func Raw[V ~string | ~bool | ~int | ~int64 | ~uint32 | ~uint64](value V) *Node {
	return &Node{Kind: Scalar, Text: fmt.Sprint(value), Raw: true}
}

// NewList gives a list of the items.
func NewList(items ...*Node) *Node { return &Node{Kind: List, Items: items} }

// TextList gives a list with a Text for each of texts.
func TextList(texts []string) *Node {
	list := NewList()
	for _, text := range texts {
		list.Items = append(list.Items, Text(text))
	}
	return list
}

// NewMapping gives an empty mapping.
func NewMapping() *Node { return &Node{Kind: Mapping} }

// Parts gives the items or the entries.
func (n *Node) Parts() []*Node { return *n.parts() }

func (n *Node) parts() *[]*Node {
	if n.Kind == List {
		return &n.Items
	}
	return &n.Entries
}

func (n *Node) index(key string) int {
	return slices.IndexFunc(n.Parts(), func(part *Node) bool { return part.Key == key })
}

// Get returns the value of a key, or nil.
func (n *Node) Get(key string) *Node {
	if i := n.index(key); i >= 0 {
		return n.Parts()[i]
	}
	return nil
}

// Lookup follows a path of keys. Where that leads nowhere, it returns a new null node.
func (n *Node) Lookup(path ...string) *Node {
	for _, key := range path {
		if n = n.Get(key); n == nil {
			return new(Node)
		}
	}
	return n
}

// TextOf returns the text of the scalar at a path, or "".
func (n *Node) TextOf(path ...string) string { return n.Lookup(path...).Text }

// Where returns the position of a key's value, or else that of n.
func (n *Node) Where(key string) Position { return cmp.Or(n.Get(key), n).At }

// Set adds or replaces the value of a key in a mapping, and returns the value.
func (n *Node) Set(key string, value *Node) *Node {
	value.Key, value.KeyAt = key, value.At
	if i := n.index(key); i >= 0 {
		n.Entries[i] = value
	} else {
		n.Entries = append(n.Entries, value)
	}
	return value
}

// Remove takes out what a path leads to, if anything. A list or a mapping that this empties goes too.
func (n *Node) Remove(path ...string) {
	i := n.index(path[0])
	if i < 0 {
		return
	}
	if part := n.Parts()[i]; len(path) > 1 {
		part.Remove(path[1:]...)
		if part.Kind == Scalar || len(part.Parts()) > 0 {
			return
		}
	}
	*n.parts() = slices.Delete(n.Parts(), i, i+1)
}

// Clone gives a copy that shares no node with n.
func (n *Node) Clone() *Node { return n.cloneWhile(func() bool { return true }) }

// cloneWhile asks before it copies each node below n.
func (n *Node) cloneWhile(hasRoom func() bool) *Node {
	clone := *n
	*clone.parts() = nil
	for _, part := range n.Parts() {
		if !hasRoom() {
			break
		}
		*clone.parts() = append(clone.Parts(), part.cloneWhile(hasRoom))
	}
	return &clone
}

// Describe says what was written, for a message.
func (n *Node) Describe() string {
	return [...]string{Null: "an empty value", Scalar: words.Quote(n.Text), List: "a list", Mapping: "a mapping"}[n.Kind]
}
