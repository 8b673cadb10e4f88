package results

// Outcome is the verdict on a run.
type Outcome string

// The outcomes. Each outranks those before it.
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
