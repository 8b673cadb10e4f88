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

// Outcome is the verdict on a run.
type Outcome string

// The outcomes. Among runs, each outranks those before it.
const (
	// Pass means that etcd stayed consistent and every expectation held.
	Pass Outcome = "pass"
	// Fail means that an expectation did not hold, or a member died unplanned.
	Fail Outcome = "fail"
	// Inconclusive means that the run did not go as planned, or could not judge what it was asked to.
	Inconclusive Outcome = "inconclusive"
	// Violation means that etcd broke a guarantee.
	Violation Outcome = "violation"
)

// Graver returns the outcome that outranks the other.
func (o Outcome) Graver(other Outcome) Outcome { return later(outcomes, o, other) }

func later[T comparable](order []T, a, b T) T {
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

var outcomes = []Outcome{Pass, Fail, Inconclusive, Violation}

// ReasonCode says what kind of thing keeps a run from passing.
type ReasonCode string

// The codes of reasons.
const (
	// ReasonViolation is a broken guarantee, and its subject the property.
	ReasonViolation ReasonCode = "violation"
	// ReasonCrash is a member that ended by itself, and ReasonDeath one that was ended
	// from outside or could not be started. Their subject is the member.
	ReasonCrash ReasonCode = "crash"
	ReasonDeath ReasonCode = "death"
	// ReasonAborted is a run that was interrupted, or could not go on.
	ReasonAborted ReasonCode = "aborted"
	// ReasonCutOff is a history that ends before the run did.
	ReasonCutOff ReasonCode = "cut-off"
	// ReasonNoSuccess is a load of which no operation, or no write, succeeded.
	ReasonNoSuccess ReasonCode = "no-success"
	// ReasonFault is a fault that failed or was never confirmed, and its subject the fault.
	ReasonFault ReasonCode = "fault"
	// ReasonUnchecked is a check that gave no verdict. Its subject is the property, if any.
	ReasonUnchecked ReasonCode = "unchecked"
	// ReasonExpectation is a broken expectation, and its subject the metric.
	ReasonExpectation ReasonCode = "expectation"
	// ReasonNotJudged is an expectation that the run had too little to judge, or a
	// property of which a part was left out. Its subject is the metric or the property.
	ReasonNotJudged ReasonCode = "not-judged"
)

// Reason is one thing that keeps a run from passing.
type Reason struct {
	Code    ReasonCode `json:"code"`
	Subject string     `json:"subject,omitempty"`
	// Cluster is "events" if only the events' own cluster gave it.
	Cluster string `json:"cluster,omitempty"`
	Summary string `json:"summary"`
}

// ranks gives the outcome of each code, the gravest first. A crash proves something,
// whatever it kept the run from doing. A run that went wrong explains a broken
// expectation, and a broken expectation needs no other to be judged.
var ranks = []struct {
	outcome Outcome
	codes   []ReasonCode
}{
	{Violation, []ReasonCode{ReasonViolation}},
	{Fail, []ReasonCode{ReasonCrash}},
	{Inconclusive, []ReasonCode{ReasonAborted, ReasonCutOff, ReasonNoSuccess, ReasonFault, ReasonUnchecked}},
	{Fail, []ReasonCode{ReasonDeath, ReasonExpectation}},
	{Inconclusive, []ReasonCode{ReasonNotJudged}},
}

func (r Reason) rank() int {
	for i, rank := range ranks {
		if slices.Contains(rank.codes, r.Code) {
			return i
		}
	}
	return len(ranks) - 1
}

// voidsRun says whether the reason is that the run did not go as planned.
func (r Reason) voidsRun() bool {
	return r.Code != ReasonNotJudged && ranks[r.rank()].outcome == Inconclusive
}

// decide is the only place that sets an outcome.
func (r *Result) decide(reasons []Reason) {
	r.ReasonDetails = append([]Reason{}, reasons...)
	slices.SortStableFunc(r.ReasonDetails, func(a, b Reason) int { return cmp.Compare(a.rank(), b.rank()) })
	r.Reasons = []string{}
	for _, reason := range r.ReasonDetails {
		r.Reasons = append(r.Reasons, reason.Summary)
	}
	r.Outcome = Pass
	if len(reasons) > 0 {
		r.Outcome = ranks[r.ReasonDetails[0].rank()].outcome
	}
}

// HasReason says whether the run has a reason with any of the codes.
func (r *Result) HasReason(codes ...ReasonCode) bool {
	return slices.ContainsFunc(r.ReasonDetails, func(reason Reason) bool { return slices.Contains(codes, reason.Code) })
}

// HadDeath says whether a member died unplanned.
func (r *Result) HadDeath() bool { return r.HasReason(ReasonCrash, ReasonDeath) }

// RanAsPlanned says whether the run's figures are those of its set-up. They are in an
// inconclusive run too, if its load and its faults took their course: nothing succeeded,
// or something was left unjudged.
func (r *Result) RanAsPlanned() bool {
	if r.Outcome != Inconclusive {
		return true
	}
	return r.HasReason(ReasonNoSuccess, ReasonUnchecked, ReasonNotJudged) &&
		!r.HasReason(ReasonAborted, ReasonCutOff, ReasonFault)
}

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
	for _, v := range report.Violations {
		if !slices.ContainsFunc(reasons, func(r Reason) bool { return r.Subject == string(v.Property) }) {
			summary := fmt.Sprintf("etcd broke the %s guarantee: %s", v.Property, v.Summary)
			reasons = append(reasons, Reason{Code: ReasonViolation, Subject: string(v.Property), Summary: summary})
		}
	}
	if len(reasons) == 0 && report.Verdict == checker.Violated {
		return []Reason{{Code: ReasonViolation, Summary: "etcd broke a guarantee"}}
	}
	return reasons
}

func deathReasons(t *timeline.Timeline) (reasons []Reason) {
	for _, death := range t.Deaths {
		reason := Reason{Code: ReasonDeath, Subject: death.Member, Summary: "the member " + death.Member + " died unplanned"}
		if death.CrashLog != nil {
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
