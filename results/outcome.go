package results

import (
	"cmp"
	"slices"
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
func (o Outcome) Graver(other Outcome) Outcome {
	if slices.Index(outcomes, other) > slices.Index(outcomes, o) {
		return other
	}
	return o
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
