package explore

import (
	"regexp"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// Kind is a sort of failure.
type Kind string

// The kinds, the gravest first.
const (
	Violation   Kind = "violation"
	Crash       Kind = "crash"
	Expectation Kind = "expectation"
)

// A Symptom is one way in which a run failed.
type Symptom struct {
	Kind Kind `json:"kind"`
	// Signature is the same for repeats of one failure.
	Signature string `json:"signature"`
	// Property and Also are those of a violation.
	Property checker.Property   `json:"property,omitempty"`
	Also     []checker.Property `json:"also,omitempty"`
	// Example is what one run said of it.
	Example string `json:"example"`
	// Member is the one that crashed, and Log what it wrote as it ended.
	Member string   `json:"member,omitempty"`
	Log    []string `json:"-"`
	// place says where a crash was, if its words do not.
	place string
}

// ofStore is false for what can be wrong while all keys are right.
func (s Symptom) ofStore() bool {
	return s.Kind == Violation && s.Property != checker.Watch && s.Property != checker.Lease
}

// Repeats reports whether s may be taken for an earlier failure. Where the store has gone
// wrong, chance decides which call shows it first, so it is enough that the property breaks.
func (s Symptom) Repeats(earlier Symptom) bool {
	return s.Signature == earlier.Signature || earlier.ofStore() && (s.Property == earlier.Property || slices.Contains(s.Also, earlier.Property))
}

// Symptoms lists the failures of the run that is saved in dir, the gravest first.
func Symptoms(r *results.Result, dir string) (found []Symptom) {
	add := func(s Symptom) {
		if !slices.ContainsFunc(found, func(other Symptom) bool { return other.Signature == s.Signature }) {
			found = append(found, s)
		}
	}
	for _, s := range slices.Concat(violations(r.Consistency.Violations), crashes(r, dir)) {
		add(s)
	}
	// In a run that proves nothing, neither do its figures.
	if r.Outcome == results.Fail && len(found) == 0 {
		for _, e := range r.Expectations {
			if !e.Held {
				add(Symptom{Kind: Expectation, Signature: "expectation: " + e.Metric, Example: e.Summary})
			}
		}
	}
	return found
}

// violations gives a store that has gone wrong one symptom. Every read, watch and lease of
// it may be wrong in turn, and which of them a run happens to notice says nothing of the cause.
func violations(all []checker.Violation) (found []Symptom) {
	var broken []checker.Property
	for _, v := range all {
		found = append(found, Symptom{Kind: Violation, Signature: string(v.Property) + ": " + blank(v.Summary), Property: v.Property, Also: v.Also, Example: v.Summary})
		broken = slices.Concat(broken, []checker.Property{v.Property}, v.Also)
	}
	first := slices.IndexFunc(found, Symptom.ofStore)
	if first < 0 {
		return found
	}
	s := found[first]
	if slices.Contains(broken, checker.Convergence) {
		s.Signature = string(checker.Convergence) + ": the members hold different data"
	}
	s.Also = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(broken))), func(p checker.Property) bool { return p == s.Property })
	return []Symptom{s}
}

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// blanks apply in order, each to what those before it left.
	blanks = []struct {
		pattern *regexp.Regexp
		with    string
	}{
		{regexp.MustCompile(`KEY\.\.(KEY)?`), "KEY"},
		{regexp.MustCompile(`(value #[0-9a-f]+|some value) \([^)]*\)`), "VALUE"},
		{regexp.MustCompile(`#[0-9a-f]{6}\b`), "VALUE"},
		{regexp.MustCompile(`(^|[ (=])/[^\s:,)]+`), "${1}PATH"},
		{regexp.MustCompile(`\bm\d+\b`), "MEMBER"},
		{regexp.MustCompile(`\b(\d+(\.\d+)?(h|m|s|ms|us|µs|ns))+\b|\b\d+\.\d+ s\b`), "TIME"},
		{regexp.MustCompile(`\b0x[0-9a-f]+\b|\b[0-9a-f]*\d[0-9a-f]*\b|\b[a-f]{8,}\b`), "N"},
		{regexp.MustCompile(`\B-N`), "N"},
		{regexp.MustCompile(`\bN([.,]N)+\b`), "N"},
		{regexp.MustCompile(`\bMEMBER((, | and )MEMBER)+`), "MEMBERS"},
		{regexp.MustCompile(`\bN (key|call|event|write|read|revision|lease|message|operation|time|round)s\b`), "N $1"},
	}
)

// blank takes out of a text what differs between repeats of one failure. Quoted text
// with a space in it is taken for a message, and any other for a key.
func blank(text string) string {
	return blankFigures(quoted.ReplaceAllStringFunc(text, func(q string) string {
		if strings.Contains(q, " ") {
			return q
		}
		return "KEY"
	}))
}

// blankFigures leaves the names of faults and workloads.
func blankFigures(text string) string {
	for _, b := range blanks {
		text = b.pattern.ReplaceAllString(text, b.with)
	}
	return words.Printable(text)
}
