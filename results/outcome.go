package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// Outcome is the verdict on a run.
type Outcome string

// The outcomes. Each outranks those before it, but a crash is Fail in spite of any doubt.
const (
	// Pass means that etcd stayed consistent and every expectation held.
	Pass Outcome = "pass"
	// Fail means that an expectation did not hold, or a member died unplanned.
	Fail Outcome = "fail"
	// Inconclusive means that the run proves nothing.
	Inconclusive Outcome = "inconclusive"
	// Violation means that etcd broke a guarantee.
	Violation Outcome = "violation"
)

// Graver returns the outcome that outranks the other.
func (o Outcome) Graver(other Outcome) Outcome {
	if slices.Index(outcomes, other) > slices.Index(outcomes, o) {
		return other
	}
	return o
}

var outcomes = []Outcome{Pass, Fail, Inconclusive, Violation}

// decide sets the outcome and its reasons from the rest of the result.
func (r *Result) decide(line *timeline, measured *tally) {
	r.Outcome, r.Reasons = Pass, []string{}
	levels := []struct {
		outcome Outcome
		reasons []string
	}{
		{Violation, violations(r.Consistency)},
		{Inconclusive, r.doubts(line, measured)},
		{Fail, r.failures(line)},
	}
	if r.Crashes = line.crashes(); len(r.Crashes) > 0 {
		// A crash proves something, whatever it kept the run from doing.
		levels[1], levels[2] = levels[2], levels[1]
	}
	for _, level := range levels {
		if r.Outcome == Pass && len(level.reasons) > 0 {
			r.Outcome = level.outcome
		}
		r.Reasons = append(r.Reasons, level.reasons...)
	}
}

// violations gives the first violation of each property.
func violations(report checker.Report) []string {
	var reasons []string
	seen := map[checker.Property]bool{}
	for _, v := range report.Violations {
		if !seen[v.Property] {
			reasons = append(reasons, fmt.Sprintf("etcd broke the %s guarantee: %s", v.Property, v.Summary))
		}
		seen[v.Property] = true
	}
	if len(reasons) == 0 && report.Verdict == checker.Violated {
		return []string{"etcd broke a guarantee"}
	}
	return reasons
}

// doubts says why the run proves nothing.
func (r *Result) doubts(line *timeline, measured *tally) []string {
	var reasons []string
	for _, abort := range line.aborts {
		reasons = append(reasons, cmp.Or(abort.Reason, "the run was aborted"))
	}
	aborted := len(reasons) > 0
	if !aborted && line.cluster == nil {
		reasons = append(reasons, "no cluster came up")
	}
	if !aborted && !line.reached(history.PhaseDone) {
		reasons = append(reasons, "the history is cut off before the end of the run")
	}
	if len(reasons) > 0 && !line.reached(history.PhaseLoad) {
		// All else follows from that.
		return reasons
	}
	if measured.completed.count == 0 {
		reasons = append(reasons, "no measured operation succeeded")
	} else if measured.due.writes > 0 && measured.changed == 0 {
		reasons = append(reasons, "no measured write succeeded")
	}
	for _, f := range r.Faults {
		i := slices.IndexFunc(f.Rounds, func(r Round) bool { return r.Failure != "" })
		switch {
		case i >= 0:
			reasons = append(reasons, fmt.Sprintf("the fault %q failed: %s", f.Name, f.Rounds[i].Failure))
		case len(f.Rounds) == 0:
			reasons = append(reasons, fmt.Sprintf("the fault %q never started", f.Name))
		case !f.Confirmed:
			reasons = append(reasons, fmt.Sprintf("nothing confirms that the fault %q took effect", f.Name))
		}
	}
	return append(reasons, undecided(r.Consistency)...)
}

// undecided takes any verdict but two for a doubt, so that a report that was never
// filled in cannot pass.
func undecided(report checker.Report) []string {
	var reasons []string
	for _, p := range report.Properties {
		if p.Verdict == checker.Unknown {
			reasons = append(reasons, fmt.Sprintf("the %s check has no verdict: %s", p.Property, cmp.Or(p.Detail, "it gave up")))
		}
	}
	if len(reasons) == 0 && report.Verdict != checker.OK && report.Verdict != checker.Violated {
		return []string{"the consistency check has no verdict"}
	}
	return reasons
}

const diedUnplanned = " died unplanned"

// HadDeath says whether a member died unplanned.
func (r *Result) HadDeath() bool {
	return slices.ContainsFunc(r.Reasons, func(reason string) bool { return strings.Contains(reason, diedUnplanned) })
}

func (r *Result) failures(line *timeline) []string {
	var reasons []string
	for _, death := range line.deaths {
		reason := "the member " + death.Member + diedUnplanned
		if line.reached(history.PhaseLoad) && death.Time >= line.load.start {
			reason += " at " + Seconds.Format(line.seconds(death.Time))
		}
		if death.Detail != "" {
			reason += ": " + death.Detail
		}
		reasons = append(reasons, reason)
	}
	for _, e := range r.Expectations {
		// Without a load none holds, and the doubts say why.
		if !e.Held && line.reached(history.PhaseLoad) {
			reasons = append(reasons, "an expectation did not hold: "+e.Summary)
		}
	}
	return reasons
}
