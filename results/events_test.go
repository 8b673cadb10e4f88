package results_test

import (
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/results"
)

func TestTheEventsClusterCountsInTheVerdict(t *testing.T) {
	of := func(outcome results.Outcome, verdict checker.Verdict, reasons ...string) *results.Result {
		r := &results.Result{Outcome: outcome, Reasons: reasons, Consistency: checker.Report{
			Verdict: verdict, Operations: 2, Properties: []checker.PropertyReport{{Property: checker.Watch, Verdict: verdict}},
		}}
		if verdict == checker.Violated {
			r.Consistency.Violations = []checker.Violation{{Summary: "an event is lost"}}
		}
		return r
	}
	r := of(results.Fail, checker.OK, "slow", "both")
	r.AddEvents(of(results.Violation, checker.Violated, "broken", "both"))
	if c := r.Consistency; r.Outcome != results.Violation || c.Verdict != checker.Violated || c.Properties[0].Verdict != checker.Violated ||
		c.Operations != 4 || len(c.Violations) != 1 || len(r.Reasons) != 3 || r.Reasons[0] != "on the events cluster, broken" {
		t.Errorf("%+v", r)
	}
	r = of(results.Inconclusive, checker.Unknown, "gave up")
	r.AddEvents(of(results.Pass, checker.OK))
	if r.Outcome != results.Inconclusive || r.Consistency.Verdict != checker.Unknown {
		t.Errorf("%+v", r)
	}
}
