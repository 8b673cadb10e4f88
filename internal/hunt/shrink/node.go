package shrink

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// A node is a value of a scenario as Scenario.Marshal writes it. None is ever changed.
type node struct {
	// key is its key in a mapping. In a list it is its name, or else its text.
	key   string
	shape shape
	// text is a scalar as it is written, with any quotes.
	text  string
	parts []node
}

type shape int

const (
	scalar shape = iota
	list
	mapping
)

// A path is the keys that lead to a node.
type path []string

func (p path) String() string { return strings.Join(p, ".") }

func (p path) below(key string) path { return append(slices.Clone(p), key) }

func (p path) last() string { return p[len(p)-1] }

func parse(source []byte) (node, error) {
	file, err := parser.ParseBytes(source, 0)
	if err != nil {
		return node{}, err
	}
	return convert(file.Docs[0].Body), nil
}

func convert(from ast.Node) (n node) {
	switch from := from.(type) {
	case *ast.MappingNode:
		n.shape = mapping
		for _, entry := range from.Values {
			part := convert(entry.Value)
			part.key = convert(entry.Key).text
			n.parts = append(n.parts, part)
		}
	case *ast.SequenceNode:
		n.shape = list
		for _, item := range from.Values {
			part := convert(item)
			part.key = part.line()
			if name, named := part.find(path{"name"}); named {
				part.key = name.value()
			}
			n.parts = append(n.parts, part)
		}
	default:
		if n.text = from.GetToken().Value; from.GetToken().Type == token.DoubleQuoteType {
			n.text = strconv.Quote(n.text)
		}
	}
	return n
}

// value is a scalar without its quotes.
func (n node) value() string {
	if text, err := strconv.Unquote(n.text); err == nil {
		return text
	}
	return n.text
}

func (n node) index(key string) int {
	return slices.IndexFunc(n.parts, func(part node) bool { return part.key == key })
}

// find gives an empty node if there is none.
func (n node) find(at path) (_ node, found bool) {
	for _, key := range at {
		i := n.index(key)
		if i < 0 {
			return node{}, false
		}
		n = n.parts[i]
	}
	return n, true
}

// at is find for a caller to whom an absent node is an empty one.
func (n node) at(keys ...string) node {
	found, _ := n.find(keys)
	return found
}

// replace puts the nodes in place of the one at a path, if there is one. A list or a
// mapping that this empties goes too.
func (n node) replace(at path, with ...node) node {
	i := n.index(at[0])
	if i < 0 {
		return n
	}
	if len(at) > 1 {
		if with = []node{n.parts[i].replace(at[1:], with...)}; with[0].shape != scalar && len(with[0].parts) == 0 {
			with = nil
		}
	}
	n.parts = slices.Concat(n.parts[:i], with, n.parts[i+1:])
	return n
}

func (n node) without(at path) node { return n.replace(at) }

func (n node) with(at path, text string) node {
	return n.replace(at, node{key: at.last(), text: text})
}

// set adds a setting to the mapping at a path, or replaces it.
func (n node) set(at path, setting node) node {
	parent := n.at(at...).without(path{setting.key})
	parent.parts = append(slices.Clone(parent.parts), setting)
	return n.replace(at, parent)
}

// settings lists the paths of the values in every mapping below a node, each before its own.
func (n node) settings(at path) (paths []path) {
	for _, part := range n.parts {
		if n.shape == mapping {
			paths = append(paths, at.below(part.key))
		}
		paths = append(paths, part.settings(at.below(part.key))...)
	}
	return paths
}

// line writes a node on one line.
func (n node) line() string {
	var parts []string
	for _, part := range n.parts {
		if n.shape == mapping {
			parts = append(parts, part.key+": "+part.line())
		} else {
			parts = append(parts, part.line())
		}
	}
	return [...]string{scalar: n.text, list: "[" + strings.Join(parts, ", ") + "]", mapping: "{" + strings.Join(parts, ", ") + "}"}[n.shape]
}

// file writes a scenario, with a line for each workload and fault that fits on one.
func (n node) file() []byte {
	const lineWidth = 100
	var out []byte
	block := func(n node, first, indent string) {
		for _, part := range n.parts {
			out, first = fmt.Appendf(out, "%s%s: %s\n", first, part.key, part.line()), indent
		}
	}
	for _, part := range n.parts {
		switch {
		case part.shape == list && len(part.parts) > 0:
			out = fmt.Appendf(out, "%s:\n", part.key)
			for _, item := range part.parts {
				if item.shape == mapping && len(item.line()) > lineWidth {
					block(item, "  - ", "    ")
				} else {
					out = fmt.Appendf(out, "  - %s\n", item.line())
				}
			}
		case part.shape == mapping && len(part.line()) > lineWidth:
			out = fmt.Appendf(out, "%s:\n", part.key)
			block(part, "  ", "  ")
		default:
			out = fmt.Appendf(out, "%s: %s\n", part.key, part.line())
		}
	}
	return out
}
