package results_test

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestUnavailable(t *testing.T) {
	const ok, refused = history.Completed, history.Refused
	for name, c := range map[string]struct {
		build          func(*run)
		longest, total float64
	}{
		"healthy":       {func(r *run) { r.steady(0, 20*s, 2*ms, ok) }, 0.002, 0},
		"within a tick": {func(r *run) { r.op(s, 100*time.Microsecond, ok) }, 0, 0},
		"idle is not down": {func(r *run) {
			r.op(s, 2*ms, ok)
			r.op(15*s, 2*ms, ok)
		}, 0.002, 0},
		"quick refusals": {func(r *run) {
			r.steady(0, 5*s, 2*ms, ok)
			r.steady(5*s, 8*s, 0, refused)
			r.steady(8*s, 9*s, 2*ms, ok)
			r.steady(9*s, 10*s, 0, refused)
			r.steady(10*s, 20*s, 2*ms, ok)
		}, 3.002, 4.004},
		"refusals and then a wait": {func(r *run) {
			r.steady(5*s, 6*s, 0, refused)
			r.op(6*s, 3*s, ok)
		}, 4, 4},
		"sparse refusals": {func(r *run) {
			r.op(2*s, ms, refused)
			r.op(7*s, ms, refused)
			r.op(12*s, 0, refused)
			r.op(17*s, 2*ms, ok)
		}, 10, 10},
		"a wait after a lull": {func(r *run) {
			r.op(s, s, refused)
			r.op(10*s, 2*s, ok)
		}, 2, 3},
		"one slow write among quick ones": {func(r *run) {
			r.steady(0, 20*s, 2*ms, ok)
			r.op(5*s, 7*s, history.TimedOut)
		}, 0.010, 0},
		"a write that ends last was due first": {func(r *run) {
			r.op(s, 9*s, history.TimedOut)
			r.op(4*s, ms, ok)
			r.op(9*s, ms, ok)
		}, 5, 8},
		"never back": {func(r *run) {
			r.steady(0, 15*s, 2*ms, ok)
			r.op(15*s, 7*s, history.TimedOut)
		}, 7, 7},
		"reads do not end it": {func(r *run) {
			r.op(s, 3*s, ok)
			r.op(2*s, ms, ok).Write = false
		}, 3, 3},
		"from the end of the warm-up": {func(r *run) {
			r.header.Warmup = 10 * s
			r.op(0, 5*s, ok)
			r.op(8*s, 3*s, ok)
		}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(20 * s)
			c.build(r)
			result := r.evaluate(t)
			wanted := results.Metrics{"unavailable": c.longest, "unavailable.total": c.total}
			want(t, result.Metrics, wanted)
			want(t, result.Workloads[0].Metrics, wanted)
		})
	}
}

func TestUnavailableIsAbsentWithoutWrites(t *testing.T) {
	r := newRun(s)
	r.op(0, ms, history.Completed).Write = false
	wantAbsent(t, r.evaluate(t).Metrics, "unavailable", "unavailable.total", "unavailable.worst-member")
}

func TestWorstMemberIsNotBlamedOnceItsClientsHaveLeft(t *testing.T) {
	r := newRun(20 * s)
	r.steady(0, 20*s, 2*ms, history.Completed)
	r.op(5*s, 2*s, history.TimedOut).Member = "m1"
	r.op(15*s, 2*ms, history.Completed).Member = "m1"
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"unavailable": 0.01, "unavailable.worst-member": 2})
	want(t, result.Cluster.Members[0].Metrics, results.Metrics{"unavailable.worst-member": 0.002})
	wantAbsent(t, result.Cluster.Members[2].Metrics, "unavailable.worst-member")
}

// beating is a run in which each node renews at the given seconds.
func beating(duration time.Duration, nodes ...[]int) *run {
	r := newRun(duration)
	r.header.Workloads[0].Nodes, r.header.Workloads[0].Grace = len(nodes), 40*s
	for node, times := range nodes {
		for _, at := range times {
			r.op(time.Duration(at)*s-ms, ms, history.Completed).Object = int64(node)
		}
	}
	return r
}

func TestHeartbeats(t *testing.T) {
	type at = []int
	for name, c := range map[string]struct {
		nodes     []at
		gap, lost float64
	}{
		"regular":                  {[]at{{10, 30, 50, 70, 90}}, 20, 0},
		"a gap between":            {[]at{{10, 55, 90}, {30, 60, 90}}, 45, 1},
		"late at first":            {[]at{{41, 70}}, 41, 1},
		"silent at the end":        {[]at{{30, 50}}, 50, 1},
		"never renewed":            {[]at{{}, {30, 60, 90}, {}}, 100, 2},
		"lost twice counts once":   {[]at{{50}}, 50, 1},
		"the drain does not count": {[]at{{35, 70, 115}}, 35, 0},
	} {
		t.Run(name, func(t *testing.T) {
			result := beating(100*s, c.nodes...).evaluate(t)
			wanted := results.Metrics{"heartbeat-gap.max": c.gap, "nodes-lost": c.lost}
			want(t, result.Metrics, wanted)
			want(t, result.Workloads[0].Metrics, wanted)
		})
	}
}

func TestFailedHeartbeatRenewsNothing(t *testing.T) {
	r := beating(60*s, []int{5, 55})
	r.op(30*s, s, history.TimedOut)
	want(t, r.evaluate(t).Metrics, results.Metrics{"heartbeat-gap.max": 50, "nodes-lost": 1})
}

func TestHeartbeatsCountWhileTheirWorkloadRuns(t *testing.T) {
	r := beating(200*s, []int{60, 90, 95})
	r.header.Warmup = 70 * s
	r.header.Workloads[0].Start, r.header.Workloads[0].End = 25*s, 100*s
	r.fault("early", 0, 75*s, 76*s, "m1")
	r.fault("late", 0, 150*s, 160*s, "m1")
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"heartbeat-gap.max": 35, "nodes-lost": 0})
	want(t, result.Faults[0].Metrics, results.Metrics{"heartbeat-gap.max": 30, "nodes-lost": 0})
	wantAbsent(t, result.Faults[1].Metrics, "heartbeat-gap.max", "nodes-lost")
}

func TestNodesLostIsAbsentInARunShorterThanTheGracePeriod(t *testing.T) {
	got := beating(39*s, nil).evaluate(t).Metrics
	want(t, got, results.Metrics{"heartbeat-gap.max": 39})
	wantAbsent(t, got, "nodes-lost")
}
