package yamltree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
)

// A Source is a file, or an edit of one that was given elsewhere, such as an override.
type Source struct {
	Name string
	// Dir is the directory from which its relative paths start.
	Dir string
	// Order is 0 for the file, and counts the edits in the order in which they apply.
	Order int
}

// A Position is where a value was written. Line 0 is the source as a whole.
type Position struct {
	Source       *Source
	Line, Column int
}

func (p Position) String() string {
	if p.Line == 0 || p.Source.Order > 0 {
		return p.Source.Name
	}
	return fmt.Sprintf("%s:%d:%d", p.Source.Name, p.Line, p.Column)
}

type problem struct {
	at   Position
	text string
}

// Problems collects what is wrong, so that a user can mend it all in one go.
type Problems []problem

// Add notes one problem.
func (p *Problems) Add(at Position, format string, args ...any) {
	*p = append(*p, problem{at, fmt.Sprintf(format, args...)})
}

// Err returns nil, or an error with one line for each problem, in file order.
func (p Problems) Err() error {
	const most = 50
	if len(p) == 0 {
		return nil
	}
	slices.SortStableFunc(p, func(a, b problem) int {
		return cmp.Or(a.at.Source.Order-b.at.Source.Order, a.at.Line-b.at.Line, a.at.Column-b.at.Column)
	})
	var lines []string
	for _, problem := range p {
		lines = append(lines, words.Printable(problem.at.String()+": "+problem.text))
	}
	// An anchored value is judged once for each alias of it.
	lines = slices.Compact(lines)
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more problems", len(lines)-most))
	}
	return errors.New(strings.Join(lines, "\n"))
}
