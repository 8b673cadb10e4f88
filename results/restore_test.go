package results_test

import (
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestLostDataBelongsToItsRestore(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Completed)
	wantAbsent(t, r.evaluate(t).Metrics, "writes-lost", "stale-watchers")

	r.fault("snapshot", 0, s, 2*s, "m0")
	r.fault("one", 0, 3*s, 5*s, "m0")
	r.fault("two", 0, 6*s, 8*s, "m0")
	r.report.Restores = []checker.RestoreReport{
		{Time: (origin + 4*s).Seconds(), WritesLost: 7, StaleWatchers: 3},
		{Time: (origin + 7*s).Seconds(), WritesLost: 5},
	}
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"writes-lost": 12, "stale-watchers": 3})
	wantAbsent(t, result.Faults[0].Metrics, "writes-lost", "stale-watchers")
	want(t, result.Faults[1].Metrics, results.Metrics{"writes-lost": 7, "stale-watchers": 3})
	want(t, result.Faults[2].Metrics, results.Metrics{"writes-lost": 5, "stale-watchers": 0})

	r.report.Restores[0].Partial, r.report.Restores[1].Partial = true, true
	result = r.evaluate(t)
	wantAbsent(t, result.Metrics, "writes-lost", "stale-watchers", "finding.stale-watchers")
	wantAbsent(t, result.Faults[1].Metrics, "stale-watchers")
	want(t, result.Faults[1].Metrics, results.Metrics{"writes-lost": 7})
}

func TestRaftStartsAgainAfterARestore(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Completed)
	r.fault("restore", 0, 3*s, 5*s, "m0")
	r.status(2*s, "m0", history.Status{Leader: "m0", Term: 9, Applied: 1000})
	r.add(&history.Restore{Time: origin + 4*s, Snapshot: 2})
	r.status(4500*ms, "m0", history.Status{Leader: "m0", Term: 2, Applied: 10})
	r.status(6*s, "m0", history.Status{Leader: "m0", Term: 2, Applied: 20})
	r.status(7*s, "m0", history.Status{Leader: "m1", Term: 3, Applied: 30})
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"leader-changes": 2})
	want(t, result.Faults[0].Metrics, results.Metrics{"failover": 1.5, "catch-up": 1})
}

func TestWatchLagTellsReusedRevisionsApart(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Completed)
	remove := history.Request{Delete: &history.Delete{Key: "k"}}
	deleted := func(revision int64) []history.Event {
		return []history.Event{{Delete: true, KV: history.KeyValue{Key: "k", ModRevision: revision}}}
	}
	r.watch(1, "", false)
	r.answer(r.call(s, remove), ms, history.Succeeded, history.Response{Revision: 6, Count: 1})
	r.add(
		&history.Restore{Time: origin + 2*s, Snapshot: 4},
		&history.WatchCall{Time: origin + 3*s, Stream: 2, Create: &history.Watch{Key: "k"}},
	)
	r.answer(r.call(4*s, remove), ms, history.Succeeded, history.Response{Revision: 5, Count: 1})
	r.add(
		&history.WatchAnswer{Time: origin + 4*s + 10*ms, Stream: 2, Events: deleted(5)},
		// Neither of these is the delete that had its revision.
		&history.WatchAnswer{Time: origin + 8*s, Stream: 2, Events: deleted(6)},
		&history.WatchAnswer{Time: origin + 9*s, Stream: 1, Events: deleted(5)},
	)
	want(t, r.evaluate(t).Metrics, results.Metrics{"watch-lag.max": 0.01})
}
