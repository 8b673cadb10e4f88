package results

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
