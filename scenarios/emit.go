package scenarios

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// lineWidth is the most that a list or mapping may take to stay on one line.
const lineWidth = 120

// emit writes a mapping as YAML that any reader takes to mean the same.
func emit(n *node) string {
	var out strings.Builder
	emitBlock(&out, n, "", "")
	return out.String()
}

// emitBlock writes a list or mapping with a line for each part. The first line
// starts with first, and the others with indent.
func emitBlock(out *strings.Builder, n *node, first, indent string) {
	for _, e := range n.entries {
		out.WriteString(first + emitScalar(textNode(e.key)) + ":")
		first = indent
		isRecords := slices.ContainsFunc(e.value.items, func(item *node) bool { return item.shape == mapping })
		if line, fits := oneLine(e.value); fits && !isRecords && (indent != "" || e.value.shape != mapping) {
			out.WriteString(" " + line + "\n")
		} else {
			out.WriteString("\n")
			emitBlock(out, e.value, indent+"  ", indent+"  ")
		}
	}
	for _, item := range n.items {
		if line, fits := oneLine(item); fits {
			out.WriteString(first + "- " + line + "\n")
		} else {
			emitBlock(out, item, first+"- ", indent+"  ")
		}
		first = indent
	}
}

func oneLine(n *node) (line string, fits bool) {
	if n.shape == scalar {
		return emitScalar(n), true
	}
	var parts []string
	for _, item := range n.items {
		part, _ := oneLine(item)
		parts = append(parts, part)
	}
	for _, e := range n.entries {
		part, _ := oneLine(e.value)
		parts = append(parts, emitScalar(textNode(e.key))+": "+part)
	}
	line = strings.Join(parts, ", ")
	if n.shape == list {
		return "[" + line + "]", len(line) <= lineWidth
	}
	return "{" + line + "}", len(line) <= lineWidth
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z0-9]+([ ./_-]+[A-Za-z0-9]+)*%?$`)
	// otherType matches plain text that some YAML reader takes for another type.
	otherType = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n|0[xo].*|0b.+|\d+\.?\d*(e-?\d+)?|\d.*_.*|\d{4}-.*)$`)
)

func emitScalar(n *node) string {
	if n.bare || plainText.MatchString(n.text) && !otherType.MatchString(n.text) {
		return n.text
	}
	// For valid UTF-8, each of Go's escapes is one of YAML's.
	return strconv.Quote(n.text)
}
