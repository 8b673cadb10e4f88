package yamltree

import (
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func mustParse(t *testing.T, text string) *Node {
	t.Helper()
	var problems Problems
	root := Parse(text, &Source{Name: "test.yaml"}, &problems)
	testutil.Must(t, problems.Err())
	return root
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestWhatIsEmittedParsesToTheSame(t *testing.T) {
	const line = `{seed: 18446744073709551615, "on": true, text: "7", odd: "a: b", share: 0.5, ` +
		`none: null, empty: [], deep: [{a: [1, [2]], b: {}}, x]}`
	root := mustParse(t, line)
	wantText(t, root.Line(), line)
	for deepest := range 6 {
		file := root.Emit(func(_ *Node, depth int, _ bool) bool { return depth <= deepest })
		wantText(t, mustParse(t, file).Line(), line)
	}
}

func TestComments(t *testing.T) {
	root, item := NewMapping(), NewMapping()
	root.Set("version", Raw(1)).Comments = []string{"One.", "", "Two."}
	root.Set("items", NewList(item)).BlankAbove = true
	item.Comments = []string{"An item."}
	item.Set("rate", Raw(5)).LineComment = "a guess"
	item.Set("name", Text("no"))
	wantText(t, root.Emit(func(*Node, int, bool) bool { return true }), `# One.
#
# Two.
version: 1

items:
  # An item.
  - rate: 5                # a guess
    name: "no"
`)
}

func TestAnEditChangesOnePlace(t *testing.T) {
	root := mustParse(t, "a: &a {b: {c: 1}, d: 2}\nalias: *a\nmerged: {<<: *a, d: 3}\n")
	before := root.Line()
	clone := root.Clone()
	clone.Lookup("alias", "d").Text = "4"
	clone.Lookup("no", "such").Set("key", Raw(5))
	clone.Remove("a", "b", "c")
	clone.Remove("merged", "d", "below")
	wantText(t, clone.Line(), "{a: {d: 2}, alias: {b: {c: 1}, d: 4}, merged: {d: 3, b: {c: 1}}}")
	wantText(t, root.Line(), before)
}

func TestProblemsComeInTheOrderOfTheirPlaces(t *testing.T) {
	root := mustParse(t, "a: 1\nb: 2\n")
	var problems Problems
	problems.Add(Position{Source: &Source{Name: "--set a=2", Order: 1}}, "third")
	problems.Add(root.Where("b"), "second")
	problems.Add(root.Where("absent"), "first")
	wantText(t, problems.Err().Error(), "test.yaml:1:1: first\ntest.yaml:2:4: second\n--set a=2: third")
}
