package shrink

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/scenarios"
)

// A draft is a valid scenario, with every default spelled out.
type draft struct {
	scenario *scenarios.Scenario
	// source is the same for drafts that mean the same.
	source string
	// root is never changed: an edit is made to a clone.
	root *yamltree.Node
}

func draftOf(scenario *scenarios.Scenario) (draft, error) {
	source, err := scenario.Marshal()
	if err != nil {
		return draft{}, err
	}
	root, err := parse(source)
	return draft{scenario, string(source), root}, err
}

// parse keys each item of a list by its name, or else its text, so that a path outlasts
// the removal of other items.
func parse(source []byte) (*yamltree.Node, error) {
	var problems yamltree.Problems
	root := yamltree.Parse(string(source), new(yamltree.Source), &problems)
	if root != nil {
		keyItems(root)
	}
	return root, problems.Err()
}

func keyItems(n *yamltree.Node) {
	for _, part := range n.Parts() {
		if n.Kind == yamltree.List {
			part.Key = cmp.Or(part.TextOf("name"), part.Line())
		}
		keyItems(part)
	}
}

// A path is the keys that lead to a node.
type path []string

func (p path) String() string { return strings.Join(p, ".") }

func (p path) below(key string) path { return append(slices.Clone(p), key) }

func (p path) last() string { return p[len(p)-1] }

// settingsIn lists the paths of the values in every mapping below a node, each before its own.
func settingsIn(n *yamltree.Node, at path) (paths []path) {
	for _, part := range n.Parts() {
		if n.Kind == yamltree.Mapping {
			paths = append(paths, at.below(part.Key))
		}
		paths = append(paths, settingsIn(part, at.below(part.Key))...)
	}
	return paths
}

func has(n *yamltree.Node, at ...string) bool { return n.Lookup(at...).Kind != yamltree.Null }

// layout gives a line to each workload and fault that fits on one, and to each setting of any other.
func layout(n *yamltree.Node, depth int, isItem bool) (asBlock bool) {
	const lineWidth = 100
	if n.Kind == yamltree.List {
		return depth == 1
	}
	return (depth == 1 || isItem) && len(n.Line()) > lineWidth
}

// A loader is the name of a file through which scenarios reach scenarios.Load.
type loader string

// load edits a clone of a scenario, and says whether that is valid.
func (l loader) load(root *yamltree.Node, edit func(*yamltree.Node)) (_ draft, valid bool) {
	root = root.Clone()
	edit(root)
	defer func() { _ = os.Remove(string(l)) }()
	if os.WriteFile(string(l), []byte(root.Emit(layout)), 0o666) != nil {
		return draft{}, false
	}
	scenario, err := scenarios.Load(string(l))
	if err != nil {
		return draft{}, false
	}
	loaded, err := draftOf(scenario)
	return loaded, err == nil
}

// withoutDefaults leaves out each setting that has its default, but for the number of members.
func (l loader) withoutDefaults(whole draft) *yamltree.Node {
	short, kept := whole.root.Clone(), []string{"version", "name", "cluster", "cluster.members"}
	for _, at := range settingsIn(whole.root, nil) {
		if !has(short, at...) || slices.Contains(kept, at.String()) {
			continue
		}
		if loaded, valid := l.load(short, removal(at...)); valid && loaded.source == whole.source {
			short.Remove(at...)
		}
	}
	return short
}
