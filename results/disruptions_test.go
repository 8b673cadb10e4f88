package results_test

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func (r *run) watch(stream uint64, workload string, slow bool) {
	r.add(&history.WatchCall{Time: origin, Stream: stream, Workload: workload, Slow: slow, Create: &history.Watch{Key: "k"}})
}

func TestRelistsAndLostLeaderships(t *testing.T) {
	r := newRun(10 * s)
	r.steady(0, 10*s, ms, history.Completed)
	wantAbsent(t, r.evaluate(t).Metrics, "relists", "leaderships-lost")

	r.header.Workloads[0].Locks, r.header.Workloads[0].Watchers = 1, 1
	r.watch(1, "w", true)
	r.watch(2, "", false)
	r.watch(3, "", false)
	want(t, r.evaluate(t).Metrics, results.Metrics{"relists": 0, "leaderships-lost": 0})

	r.fault("kill", 0, 4*s, 6*s, "m0")
	r.add(
		&history.WatchAnswer{Time: origin + s, Stream: 1, Canceled: true, CompactRevision: 5},
		&history.WatchAnswer{Time: origin + 5*s, Stream: 2, Canceled: true, CompactRevision: 5},
		&history.WatchAnswer{Time: origin + 5*s, Stream: 3, Canceled: true, CancelReason: "no leader"},
		&history.Leadership{Time: origin + 5*s, Workload: "w", Lost: true},
		&history.Leadership{Time: origin + 7*s, Workload: "w", Candidate: 1},
		&history.Leadership{Time: origin + 9*s, Workload: "w", Candidate: 1, Lost: true},
	)
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"relists": 2, "leaderships-lost": 2})
	want(t, result.Workloads[0].Metrics, results.Metrics{"relists": 1, "leaderships-lost": 2})
	want(t, result.Faults[0].Metrics, results.Metrics{"relists": 1, "leaderships-lost": 1})
}

func TestSlowWatchersAreNotEtcdsLag(t *testing.T) {
	r := newRun(10 * s)
	r.watch(1, "w", false)
	r.watch(2, "w", true)
	value := history.Fingerprint([]byte("v"))
	r.call(s, history.Request{Put: &history.Put{Key: "k", Value: value}})
	for stream, lag := range map[uint64]time.Duration{1: 5 * ms, 2: 5 * s} {
		r.add(&history.WatchAnswer{Time: origin + s + lag, Stream: stream, Events: []history.Event{{KV: history.KeyValue{Key: "k", Value: value}}}})
	}
	want(t, r.evaluate(t).Metrics, results.Metrics{"watch-lag.max": 0.005})
}

func TestAValueThatIsWrittenAgainIsNoLateEvent(t *testing.T) {
	r := newRun(10 * s)
	r.watch(1, "w", false)
	event := func(at time.Duration, value history.Value, revision int64) {
		r.add(&history.WatchAnswer{Time: origin + at, Stream: 1, Events: []history.Event{{KV: history.KeyValue{Key: "k", Value: value, ModRevision: revision}}}})
	}
	for i, value := range []history.Value{history.Fingerprint([]byte("v")), history.Fingerprint([]byte("w")), history.Fingerprint(nil)} {
		at, revision := time.Duration(3*i)*s, int64(2*i+2)
		r.call(at, history.Request{Put: &history.Put{Key: "k", Value: value}})
		event(at+5*ms, value, revision)
		r.call(at+s, history.Request{Put: &history.Put{Key: "k", IgnoreValue: true}})
		event(at+s+5*ms, value, revision+1)
	}
	want(t, r.evaluate(t).Metrics, results.Metrics{"watch-lag.max": 0.005})
}

func TestConflictsAreFailedCompares(t *testing.T) {
	r := newRun(10 * s)
	txn := history.Request{Txn: &history.Txn{Then: []history.Request{{Put: &history.Put{Key: "k"}}}}}
	r.answer(r.call(s, txn), ms, history.Succeeded, history.Response{Succeeded: true})
	r.answer(r.call(s, txn), ms, history.Succeeded, history.Response{})
	r.answer(r.call(s, txn), ms, history.Unknown, history.Response{})
	r.answer(r.call(s, history.Request{Range: &history.Range{Key: "k"}}), ms, history.Succeeded, history.Response{})
	want(t, r.evaluate(t).Metrics, results.Metrics{"operations": 4, "writes": 1, "conflicts": 1})
}
