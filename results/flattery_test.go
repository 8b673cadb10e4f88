package results_test

import (
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestWriteThatChangedNothingIsNoSignOfLife(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Refused)
	for _, op := range r.steady(0, 10*s, ms, history.Completed) {
		op.Unchanged = true
	}
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"unavailable": 9.991, "throughput.writes": 0})
	if result.Outcome != results.Inconclusive {
		t.Errorf("the outcome is %s", result.Outcome)
	}
	wantText(t, strings.Join(result.Reasons, "\n"), "no measured write succeeded")
}

func TestBacklogOfTheWarmupIsNoThroughput(t *testing.T) {
	r := newRun(4 * s)
	r.header.Warmup = 3 * s
	for due := 0 * s; due < 4*s; due += 10 * ms {
		r.op(due, max(3*s-due, 0)+ms, history.Completed)
	}
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"offered": 100, "throughput": 100})
	if achieved := result.Series[0].Achieved; achieved != 100 {
		t.Errorf("the first second achieved %d", achieved)
	}
}

func TestElectionCountsWhereTheLeaderWasLost(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Completed)
	r.fault("before", 0, s, 2*s, "m2")
	r.fault("kill", 0, 9500*ms, 9800*ms, "m0")
	for at := 0 * s; at < 12*s; at += 100 * ms {
		if at < 9500*ms {
			r.status(at, "m0", history.Status{Leader: "m0", Term: 2})
		}
		if at < 11*s {
			r.status(at, "m1", history.Status{Leader: "m0", Term: 2})
		} else {
			r.status(at, "m1", history.Status{Leader: "m1", Term: 3})
		}
	}
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"leader-changes": 1})
	want(t, result.Faults[0].Metrics, results.Metrics{"leader-changes": 0})
	want(t, result.Faults[1].Metrics, results.Metrics{"leader-changes": 1})
}

func TestElectionJustBeforeAFaultIsNotItsFailover(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Completed)
	r.status(s, "m1", history.Status{Leader: "m1", Term: 2})
	r.fault("pause", 0, 2*s, 2040*ms, "m0")
	for at := 2005 * ms; at < 4*s; at += 100 * ms {
		r.status(at, "m1", history.Status{Leader: "m0", Term: 3})
	}
	wantAbsent(t, r.evaluate(t).Faults[0].Metrics, "failover")
}

func TestFirstHeartbeatGapStartsBeforeTheRun(t *testing.T) {
	r := newRun(3 * s)
	plan := &r.header.Workloads[0]
	plan.Nodes, plan.Interval, plan.Grace = 10, 10*s, 50*s
	r.op(0, 2800*ms, history.Completed)
	r.op(s, 1800*ms, history.Completed).Object = 1
	r.op(2*s, 800*ms, history.Completed).Object = 2
	want(t, r.evaluate(t).Metrics, results.Metrics{"heartbeat-gap.max": 12.8})
}

func TestOutageOfAFaultThatIsHeldEndsWithTheLoad(t *testing.T) {
	r := newRun(3 * s)
	r.steady(0, s, ms, history.Completed)
	for due := s; due < 3*s; due += 10 * ms {
		r.op(due, 8*s-due, history.TimedOut)
	}
	want(t, r.evaluate(t).Metrics, results.Metrics{"unavailable": 7})
	r.fault("pause", 0, s, 8010*ms, "m0")
	want(t, r.evaluate(t).Metrics, results.Metrics{"unavailable": 2})
}

func TestLagOfQuickRefusalsIsNoOverload(t *testing.T) {
	r := newRun(10 * s)
	r.op(0, ms, history.Completed)
	for _, op := range r.steady(0, 10*s, 11*ms, history.Refused) {
		op.Started += 10 * ms
	}
	if findings := r.evaluate(t).Findings; len(findings) > 0 {
		t.Errorf("the findings are %v", findings)
	}
}

func TestWritesStuckOnOneMemberAtTheEndAreNoOutage(t *testing.T) {
	for _, stuck := range []string{"m0", "m1", "m2"} {
		r := newRun(3 * s)
		for i, op := range r.steady(0, 3*s, 2*ms, history.Completed) {
			if op.Member = []string{"m0", "m1", "m2"}[i%3]; op.Member == stuck && op.Due >= origin+2500*ms {
				op.Time = origin + 9*s
			}
		}
		if m := r.evaluate(t).Metrics; m["unavailable"] > 0.02 || m["unavailable.worst-member"] < 6 {
			t.Errorf("with %s stuck, unavailable is %v, and for the worst member %v", stuck, m["unavailable"], m["unavailable.worst-member"])
		}
	}
}

func TestStallOfAllMembersAtTheEndCountsInFull(t *testing.T) {
	r := newRun(3 * s)
	for i, op := range r.steady(0, 3*s, 2*ms, history.Completed) {
		if op.Member = []string{"m0", "m1", "m2"}[i%3]; op.Due >= origin+2500*ms {
			op.Time = origin + 9*s
		}
	}
	want(t, r.evaluate(t).Metrics, results.Metrics{"unavailable": 6.5})
}

func TestFaultOnABystanderHasNoShareInAFailover(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Completed)
	r.status(0, "m0", history.Status{Leader: "m0", Term: 2})
	r.fault("leader", 0, s, 5*s, "m0")
	r.fault("bystander", 0, 2*s, 3*s, "m2")
	r.status(2200*ms, "m1", history.Status{Leader: "m1", Term: 3})
	result := r.evaluate(t)
	want(t, result.Faults[0].Metrics, results.Metrics{"failover": 1.2})
	wantAbsent(t, result.Faults[1].Metrics, "failover")
}

func TestDisruptionCountsDuringTheFaultThatCausedIt(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Completed)
	r.header.Workloads[0].Locks = 1
	r.fault("before", 0, s, 2*s, "m0")
	r.fault("kill", 0, 4*s, 6*s, "m0")
	r.watch(1, "", false)
	r.add(
		&history.WatchAnswer{Time: origin + 3*s, Stream: 1, Revision: 2},
		&history.WatchEnd{Time: origin + 4*s, Stream: 1},
		&history.WatchCall{Time: origin + 7*s, Stream: 2, Create: &history.Watch{Key: "k"}},
		&history.WatchAnswer{Time: origin + 7*s + ms, Stream: 2, Created: true},
		&history.WatchAnswer{Time: origin + 7*s + 2*ms, Stream: 2, Canceled: true, CompactRevision: 5},
		&history.Leadership{Time: origin + 7*s, Workload: "w", Lost: true, Renewed: origin + 3*s},
	)
	result := r.evaluate(t)
	want(t, result.Faults[0].Metrics, results.Metrics{"relists": 0, "leaderships-lost": 0})
	want(t, result.Faults[1].Metrics, results.Metrics{"relists": 1, "leaderships-lost": 1})
}

func TestBackgroundFaultHasNoShareInAFailover(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 3*s, ms, history.Completed)
	r.steady(4*s, 10*s, ms, history.Completed)
	r.status(-ms, "m0", history.Status{Leader: "m0", Term: 2})
	r.fault("background", 0, 0, 9*s, "m0", "m1", "m2")
	r.fault("kill", 0, 3*s, 5*s, "m0")
	r.status(4*s, "m1", history.Status{Leader: "m1", Term: 3})
	result := r.evaluate(t)
	wantAbsent(t, result.Faults[0].Metrics, "failover")
	want(t, result.Faults[1].Metrics, results.Metrics{"failover": 1})
}
