package results_test

import (
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/results"
)

func TestTheEventsClusterCountsInTheVerdict(t *testing.T) {
	of := func(verdict checker.Verdict, reasons ...results.Reason) *results.Result {
		r := &results.Result{ReasonDetails: reasons, Consistency: checker.Report{
			Verdict: verdict, Operations: 2, Properties: []checker.PropertyReport{{Property: checker.Watch, Verdict: verdict}},
		}}
		if verdict == checker.Violated {
			r.Consistency.Violations = []checker.Violation{{Summary: "an event is lost"}}
		}
		return r
	}
	slow := results.Reason{Code: results.ReasonExpectation, Summary: "slow"}
	both := results.Reason{Code: results.ReasonAborted, Summary: "both"}
	r := of(checker.OK, both, slow)
	r.AddEvents(of(checker.Violated, results.Reason{Code: results.ReasonViolation, Summary: "broken"}, both))
	if c := r.Consistency; r.Outcome != results.Violation || c.Verdict != checker.Violated || c.Properties[0].Verdict != checker.Violated ||
		c.Operations != 4 || len(c.Violations) != 1 || len(r.Reasons) != 3 || r.Reasons[0] != "on the events cluster, broken" {
		t.Errorf("%+v", r)
	}
	r = of(checker.Unknown, results.Reason{Code: results.ReasonUnchecked, Summary: "gave up"})
	r.AddEvents(of(checker.OK))
	if r.Outcome != results.Inconclusive || r.Consistency.Verdict != checker.Unknown {
		t.Errorf("%+v", r)
	}
	r = of(checker.OK)
	if r.AddEvents(of(checker.Skipped)); len(r.Consistency.Properties[0].NotExamined) != 1 {
		t.Errorf("what one cluster left out must be named: %+v", r.Consistency)
	}
	r = of(checker.OK, results.Reason{Code: results.ReasonNotJudged})
	if r.AddEvents(of(checker.OK, slow)); r.Outcome != results.Fail || r.ReasonDetails[0].Cluster != "events" {
		t.Errorf("a broken expectation must outrank one that the other cluster could not judge: %+v", r)
	}
}
