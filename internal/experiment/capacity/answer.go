package capacity

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// question is no gate, since the capacity that was found may lie below the scenario's own load.
const question = report.Survey

// Conclusion is how a search ended.
type Conclusion string

// The conclusions.
const (
	// Bracketed means that one value held and one close above it broke.
	Bracketed Conclusion = "bracket"
	// NothingBroke means that the highest value that can be run held.
	NothingBroke Conclusion = "nothing-broke"
	// NothingHeld means that the lowest value broke.
	NothingHeld Conclusion = "nothing-held"
	// HarnessLimit means that the machine, etcdbench or a workload's own queue was the
	// limit in a run on which the answer rests.
	HarnessLimit Conclusion = "harness-limit"
	// Unproven means that the lowest value that did not pass was inconclusive.
	Unproven  Conclusion = "inconclusive"
	OutOfRuns Conclusion = "out-of-runs"
	// Stopped means an interrupt, or a run that could not be made or saved.
	Stopped  Conclusion = "stopped"
	Violated Conclusion = "violation"
)

// Answer is what a search found.
type Answer struct {
	// Version is the version of the format. New fields do not change it.
	Version    int             `json:"version"`
	Path       string          `json:"path"`
	Outcome    results.Outcome `json:"outcome"`
	Conclusion Conclusion      `json:"conclusion"`
	// LowerIsHarder turns "highest" and "lowest" around, here and in the conclusions.
	LowerIsHarder bool `json:"lowerIsHarder,omitempty"`
	// Held is the highest value that passed, and Broke the lowest that failed. Either may be nil.
	Held  *Trial `json:"held"`
	Broke *Trial `json:"broke"`
	// Limit says why no value further out or in between was tried, if one was wanted.
	Limit string `json:"limit,omitempty"`
	// OwnLimit is the finding behind HarnessLimit.
	OwnLimit *results.Finding `json:"ownLimit,omitempty"`
	// Trials is in the order of the search.
	Trials []Trial `json:"trials"`
}

// Trial is the runs at one value. All but the last passed, and the last gives the
// outcome, the reasons and the expectations.
type Trial struct {
	Value        string                `json:"value"`
	Outcome      results.Outcome       `json:"outcome"`
	Reasons      []string              `json:"reasons"`
	Expectations []results.Expectation `json:"expectations"`
	// Overloaded says that a run has the finding harness-overloaded.
	Overloaded bool `json:"harnessOverloaded"`
	// OwnLimit is the finding of the latest run in which etcd was not the limit.
	OwnLimit *results.Finding `json:"ownLimit,omitempty"`
	// Runs names the result directories.
	Runs []string `json:"runs"`

	number float64
	// saved has the runs that went as planned.
	saved []report.SavedRun
}

func (a *Answer) runs() (n int) {
	for _, t := range a.Trials {
		n += len(t.Runs)
	}
	return n
}

// conclude withdraws an answer that rests on a doubtful run, and sets the outcome.
func (a *Answer) conclude(above *Trial) {
	if slices.Contains([]Conclusion{Bracketed, NothingBroke, NothingHeld, Unproven}, a.Conclusion) {
		switch a.OwnLimit = ownLimit(a.Held, above); {
		case a.OwnLimit != nil:
			a.Conclusion = HarnessLimit
		case above != nil && above.Outcome == results.Inconclusive:
			a.Conclusion = Unproven
		}
	}
	a.Outcome = cmp.Or(outcomes[a.Conclusion], results.Inconclusive)
}

var outcomes = map[Conclusion]results.Outcome{
	Bracketed: results.Pass, NothingBroke: results.Pass, NothingHeld: results.Fail, Violated: results.Violation,
}

// ownLimit gives the finding which says that the ends of a bracket are not etcd's. Where
// nothing broke, etcd bore the load all the same, unless the harness could not send it.
func ownLimit(held, above *Trial) *results.Finding {
	switch {
	case above != nil && above.OwnLimit != nil:
		return above.OwnLimit
	case held != nil && (above != nil || held.Overloaded):
		return held.OwnLimit
	}
	return nil
}

// WriteText writes the conclusion, and the runs on which it rests.
func (a *Answer) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, question.Verdict(a.Outcome)+"  "+a.Headline())
	if a.Limit != "" {
		fmt.Fprintf(out, "The search could go no further: %s\n", a.Limit)
	}
	if a.Held != nil {
		a.Held.describe(out, "Held")
	}
	if a.Broke != nil {
		a.Broke.describe(out, "Broke")
	}
	for _, t := range a.Trials {
		if t.Outcome == results.Violation || t.Outcome == results.Inconclusive {
			t.describe(out, words.Capital(string(t.Outcome)))
		}
	}
	return out.Flush()
}

// Headline is the conclusion in words.
func (a *Answer) Headline() string {
	way, bound, easiest := "up", "the capacity is at least that", "lowest"
	if a.LowerIsHarder {
		way, bound, easiest = "down", "it needs at most that", "highest"
	}
	switch a.Conclusion {
	case Bracketed:
		return fmt.Sprintf("The expectations hold %s to %s=%s, and break at %s.", way, a.Path, a.Held.Value, a.Broke.Value)
	case NothingBroke:
		return fmt.Sprintf("Nothing broke %s to %s=%s, so %s.", way, a.Path, a.Held.Value, bound)
	case NothingHeld:
		return fmt.Sprintf("Even %s=%s, the %s value tried, breaks the expectations.", a.Path, a.Broke.Value, easiest)
	case HarnessLimit:
		return strings.TrimSpace(fmt.Sprintf("This is not etcd's capacity, since the limit was our own (%s).\n%s\n%s",
			a.OwnLimit.ID, a.OwnLimit.Summary, a.OwnLimit.Remedy))
	case Unproven:
		return "The capacity is not known: an inconclusive run neither holds nor breaks."
	case OutOfRuns:
		return fmt.Sprintf("The search is unfinished after %d runs; raise --max-runs, or narrow it with %s=LOW..HIGH.", a.runs(), a.Path)
	case Violated:
		return "etcd broke a guarantee, which ends the search."
	default:
		return "The search was stopped before it had an answer."
	}
}

func (t *Trial) describe(out io.Writer, verdict string) {
	fmt.Fprintf(out, "\n%s at %s (%s)\n", verdict, t.Value, t.Runs[len(t.Runs)-1])
	for _, line := range t.evidence() {
		fmt.Fprintf(out, "  %s\n", words.Printable(line))
	}
}

// evidence says why a value held or did not.
func (t *Trial) evidence() []string {
	lines := slices.Clone(t.Reasons)
	if t.Outcome == results.Pass {
		for _, e := range t.Expectations {
			lines = append(lines, e.Summary)
		}
	}
	if t.OwnLimit != nil {
		lines = append(lines, fmt.Sprintf("the limit was not etcd (%s)", t.OwnLimit.ID))
	}
	return lines
}
