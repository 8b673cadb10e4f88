package results

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// reasons finds all that keeps a run from passing, in the rest of its result.
func (r *Result) reasons(line *timeline.Timeline, measured *traffic.Tally) []Reason {
	stops := stopReasons(line)
	reasons := slices.Concat(violationReasons(r.Consistency), deathReasons(line), stops)
	if len(stops) > 0 && !line.Reached(history.PhaseLoad) {
		// All else follows from that.
		return reasons
	}
	if measured.Completed.Count == 0 {
		reasons = append(reasons, Reason{Code: ReasonNoSuccess, Summary: "no measured operation succeeded"})
	} else if measured.Due.Writes > 0 && measured.Changed == 0 {
		reasons = append(reasons, Reason{Code: ReasonNoSuccess, Summary: "no measured write succeeded"})
	}
	reasons = slices.Concat(reasons, faultReasons(r.Faults), undecided(r.Consistency))
	if line.Reached(history.PhaseLoad) {
		reasons = append(reasons, expectationReasons(r.Expectations)...)
	}
	return reasons
}

// violationReasons gives the first violation of each property.
func violationReasons(report checker.Report) (reasons []Reason) {
	seen := map[checker.Property]bool{}
	for _, v := range report.Violations {
		if !seen[v.Property] {
			summary := fmt.Sprintf("etcd broke the %s guarantee: %s", v.Property, v.Summary)
			reasons = append(reasons, Reason{Code: ReasonViolation, Subject: string(v.Property), Summary: summary})
		}
		seen[v.Property] = true
	}
	if len(reasons) == 0 && report.Verdict == checker.Violated {
		return []Reason{{Code: ReasonViolation, Summary: "etcd broke a guarantee"}}
	}
	return reasons
}

func deathReasons(t *timeline.Timeline) (reasons []Reason) {
	for _, death := range t.Deaths {
		reason := Reason{Code: ReasonDeath, Subject: death.Member, Summary: "the member " + death.Member + " died unplanned"}
		if death.LastWords != nil {
			reason.Code = ReasonCrash
		}
		if t.Reached(history.PhaseLoad) && death.Time >= t.Load.Start {
			reason.Summary += " at " + Seconds.Format(t.Seconds(death.Time))
		}
		if death.Detail != "" {
			reason.Summary += ": " + death.Detail
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

// stopReasons says why the run did not reach its planned end.
func stopReasons(t *timeline.Timeline) (reasons []Reason) {
	for _, abort := range t.Aborts {
		reasons = append(reasons, Reason{Code: ReasonAborted, Summary: cmp.Or(abort.Reason, "the run was aborted")})
	}
	if len(reasons) > 0 {
		return reasons
	}
	if t.Cluster == nil {
		reasons = append(reasons, Reason{Code: ReasonAborted, Summary: "no cluster came up"})
	}
	if !t.Reached(history.PhaseDone) {
		reasons = append(reasons, Reason{Code: ReasonCutOff, Summary: "the history is cut off before the end of the run"})
	}
	return reasons
}

func faultReasons(faults []Fault) (reasons []Reason) {
	for _, f := range faults {
		reason := Reason{Code: ReasonFault, Subject: f.Name}
		switch i := slices.IndexFunc(f.Rounds, func(r Round) bool { return r.Failure != "" }); {
		case i >= 0:
			reason.Summary = fmt.Sprintf("the fault %q failed: %s", f.Name, f.Rounds[i].Failure)
		case len(f.Rounds) == 0:
			reason.Summary = fmt.Sprintf("the fault %q never started", f.Name)
		case !f.Confirmed:
			reason.Summary = fmt.Sprintf("nothing confirms that the fault %q took effect", f.Name)
		default:
			continue
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

// undecided takes any verdict but two for a doubt, so that a report that was never
// filled in cannot pass.
func undecided(report checker.Report) (reasons []Reason) {
	for _, p := range report.Properties {
		if p.Verdict != checker.Unknown {
			continue
		}
		summary := fmt.Sprintf("the %s check has no verdict: %s", p.Property, cmp.Or(p.Detail, "it gave up"))
		reason := Reason{Code: ReasonUnchecked, Subject: string(p.Property), Summary: summary}
		if len(p.NotExamined) > 0 {
			reason.Code = ReasonNotJudged
		}
		reasons = append(reasons, reason)
	}
	if len(reasons) == 0 && report.Verdict != checker.OK && report.Verdict != checker.Violated {
		return []Reason{{Code: ReasonUnchecked, Summary: "the consistency check has no verdict"}}
	}
	return reasons
}

func expectationReasons(expectations []Expectation) (reasons []Reason) {
	for _, e := range expectations {
		reason := Reason{Code: ReasonExpectation, Subject: e.Metric}
		switch {
		case e.Verdict == NotJudged:
			reason.Code = ReasonNotJudged
			reason.Summary = "an expectation was not judged: " + e.Summary
		case e.Verdict != Broken:
			continue
		case e.Default:
			reason.Summary = "a default expectation did not hold: " + e.Summary
		default:
			reason.Summary = "an expectation did not hold: " + e.Summary
		}
		reasons = append(reasons, reason)
	}
	return reasons
}
