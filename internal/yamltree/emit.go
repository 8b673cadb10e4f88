package yamltree

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
)

// A Layout says whether a list or a mapping is written as a block, with a line for each part,
// or else on one line. The values at the top of a file have a depth of 1.
type Layout func(n *Node, depth int, isItem bool) (asBlock bool)

// A comment is wrapped at commentWidth. One that ends a line starts no sooner than commentColumn.
const commentWidth, commentColumn = 86, 22

// Emit writes a mapping as a file that any reader of YAML takes to mean the same.
func (n *Node) Emit(layout Layout) string {
	var out strings.Builder
	n.emitBlock(&out, layout, 1, "")
	return out.String()
}

// emitBlock starts its first line with lead, which may hold the dash of an item.
func (n *Node) emitBlock(out *strings.Builder, layout Layout, depth int, lead string) {
	indent := strings.Repeat("  ", depth-1)
	for _, part := range n.Parts() {
		part.emitComments(out, indent)
		label := "-"
		if n.Kind == Mapping {
			label = quoteIfNeeded(part.Key) + ":"
		}
		switch asBlock := len(part.Parts()) > 0 && layout(part, depth, n.Kind == List); {
		case asBlock && n.Kind == List:
			part.emitBlock(out, layout, depth+1, lead+"- ")
		case asBlock:
			out.WriteString(lead + label + "\n")
			part.emitBlock(out, layout, depth+1, indent+"  ")
		case part.LineComment != "":
			fmt.Fprintf(out, "%s%-*s # %s\n", lead, commentColumn, label+" "+part.Line(), part.LineComment)
		default:
			out.WriteString(lead + label + " " + part.Line() + "\n")
		}
		lead = indent
	}
}

func (n *Node) emitComments(out *strings.Builder, indent string) {
	if n.BlankAbove {
		out.WriteString("\n")
	}
	for _, paragraph := range n.Comments {
		for _, line := range words.Wrap(paragraph, commentWidth-len(indent)) {
			out.WriteString(indent + strings.TrimSpace("# "+line) + "\n")
		}
	}
}

// Line writes a node on one line, with no comments.
func (n *Node) Line() string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, item.Line())
	}
	for _, entry := range n.Entries {
		parts = append(parts, quoteIfNeeded(entry.Key)+": "+entry.Line())
	}
	switch {
	case n.Kind == List:
		return "[" + strings.Join(parts, ", ") + "]"
	case n.Kind == Mapping:
		return "{" + strings.Join(parts, ", ") + "}"
	case n.Kind == Null:
		return "null"
	case n.Raw:
		return n.Text
	}
	return quoteIfNeeded(n.Text)
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z0-9]+([ ./_-]+[A-Za-z0-9]+)*%?$`)
	// otherType matches plain text that some YAML reader takes for another type.
	otherType = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n|0[xo].*|0b.+|\d+\.?\d*(e-?\d+)?|\d.*_.*|\d{4}-.*)$`)
)

func quoteIfNeeded(text string) string {
	if plainText.MatchString(text) && !otherType.MatchString(text) {
		return text
	}
	// For valid UTF-8, each of Go's escapes is one of YAML's.
	return strconv.Quote(text)
}
