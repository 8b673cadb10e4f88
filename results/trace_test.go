package results_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestTraceShowsWhoLedAndWhoWasDown(t *testing.T) {
	r := newRun(10 * s)
	for at := time.Duration(0); at < 10*s; at += 500 * ms {
		old, current := history.Status{Leader: "m0", Term: 1, DBSize: 5}, history.Status{Leader: "m1", Term: 2, DBSize: 5}
		// m0 is cut off, and never learns that it was replaced.
		r.status(at, "m0", old)
		if at < 4*s {
			current = old
		}
		r.status(at, "m1", current)
		if at <= 6*s || at >= 9*s {
			r.status(at, "m2", current)
		}
	}
	r.add(&history.MemberEvent{Time: origin + 1100*ms, Member: "m2", Change: history.MemberStopped})
	for i, h := range []history.Histogram{{Counts: []uint64{0, 0}}, {Counts: []uint64{3, 4}, Count: 4, Sum: 1}, {Counts: []uint64{3, 4}, Count: 4, Sum: 1}} {
		h.Bounds = []float64{0.1, 0.8}
		metrics := history.Metrics{WALFsync: &h}
		if i == 2 {
			metrics.PeerRTT = &h
		}
		r.scrape(time.Duration(i)*s, "m1", metrics)
	}
	during := func(start, end, value float64) results.Reading {
		return results.Reading{Start: start, End: end, Value: value}
	}
	type readings = []results.Reading
	wanted := []results.MemberTrace{
		{Name: "m0", Leading: readings{during(0, 4, 0)}, Leaderless: readings{during(4, 10, 0)}, DBSize: readings{during(0, 10, 5)}},
		{
			Name: "m1", Following: readings{during(0, 4, 0)}, Leading: readings{during(4, 10, 0)}, DBSize: readings{during(0, 10, 5)},
			WALFsync: readings{during(0, 1, 0.25)}, SlowestWALFsync: readings{during(0, 1, 0.8)}, PeerRTT: readings{during(1, 2, 0.25)},
		},
		{
			Name: "m2", Following: readings{during(0, 6, 0), during(9, 10, 0)}, Down: readings{during(1.1, 1.5, 0), during(6, 9, 0)},
			DBSize: readings{during(0, 6, 5), during(9, 10, 5)},
		},
	}
	if diff := cmp.Diff(wanted, r.evaluate(t).Trace().Members, cmpopts.IgnoreFields(results.MemberTrace{}, "DBInUse")); diff != "" {
		t.Error(diff)
	}
}

func TestTraceHasTheTailOfLatency(t *testing.T) {
	r := newRun(10 * s)
	for i, op := range r.steady(0, 10*s, 0, history.Completed) {
		op.Time += time.Duration(i+1) * ms
	}
	curve := r.evaluate(t).Trace().Latency
	got := []results.Percentile{curve[20], curve[40], curve[len(curve)-1]}
	wanted := []results.Percentile{{OneIn: 10, Latency: 0.9}, {OneIn: 100, Latency: 0.99}, {OneIn: 1000, Latency: 1}}
	if diff := cmp.Diff(wanted, got, cmpopts.EquateApprox(0.001, 0)); diff != "" {
		t.Error(diff)
	}
}
