package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/etcdbench/etcdbench/internal/words"
)

// A source is a file or an override.
type source struct {
	name string
	// dir is the folder from which its relative paths start.
	dir string
	// order is 0 for the file and 1 for its variant, and counts the overrides from 2.
	order int
}

// A position is where a value was written. Line 0 is the source as a whole.
type position struct {
	source       *source
	line, column int
}

func (p position) String() string {
	if p.line == 0 || p.source.order > 0 {
		return p.source.name
	}
	return fmt.Sprintf("%s:%d:%d", p.source.name, p.line, p.column)
}

type problem struct {
	at   position
	text string
}

// problems collects what is wrong, so that a user can mend it all in one go.
type problems []problem

func (p *problems) add(at position, format string, args ...any) {
	*p = append(*p, problem{at, fmt.Sprintf(format, args...)})
}

// err returns nil, or an error with one line for each problem, in file order.
func (p problems) err() error {
	const most = 50
	if len(p) == 0 {
		return nil
	}
	slices.SortStableFunc(p, func(a, b problem) int {
		return cmp.Or(a.at.source.order-b.at.source.order, a.at.line-b.at.line, a.at.column-b.at.column)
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

// quote shows the start of a text that may be long.
func quote(text string) string {
	return strconv.Quote(shorten(text, 60))
}

func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

// suggest is the remedy for a wrong name: the nearest valid one, or all of them.
func suggest(wrong string, valid []string) string {
	const most = 15
	if name, found := nearest(wrong, valid); found {
		return fmt.Sprintf("did you mean %q?", name)
	}
	if len(valid) > most {
		return "use one such as " + alternatives(valid[:most])
	}
	return "use " + alternatives(valid)
}

// nearest finds a valid name that is a few slips from wrong, or else one that
// wrong abbreviates or spells out.
func nearest(wrong string, valid []string) (name string, found bool) {
	wrong = strings.ToLower(shorten(wrong, maxKeyLength))
	best := min(len(wrong)/2, 3) + 1
	for _, candidate := range valid {
		distance := levenshtein.ComputeDistance(wrong, strings.ToLower(candidate))
		// The first letter is seldom the slip: rat is rate, not at.
		winsTie := found && distance == best && wrong != "" && name[0] != wrong[0] && candidate[0] == wrong[0]
		if distance < best || winsTie {
			name, found, best = candidate, true, distance
		}
	}
	if found || len(wrong) < 3 {
		return name, found
	}
	for _, candidate := range valid {
		if strings.HasPrefix(candidate, wrong) || strings.HasSuffix(candidate, wrong) || len(candidate) >= 3 && strings.HasPrefix(wrong, candidate) {
			return candidate, true
		}
	}
	return "", false
}

// alternatives joins words as "a, b or c".
func alternatives(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
