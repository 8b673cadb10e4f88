package results

// Finding is something that the figures show. It does not change the outcome.
type Finding struct {
	ID      string `json:"id"`
	Summary string `json:"summary"`
}

var findingMetrics []Metric

// diagnose sets the findings of a result that has all its figures. It keeps them in
// t, so that expectations can be judged on them.
func (t *traffic) diagnose(r *Result, whole figures) {
	if finding, found := t.overload(whole.tally.latency()); found {
		r.Findings = append(r.Findings, finding)
	}
}
