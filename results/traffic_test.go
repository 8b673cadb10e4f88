package results_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

// stalled is 10 s of 500 writes a second that take 1 ms, but for a stall from 4 s to 6 s.
func stalled() *run {
	r := newRun(10 * s)
	for due := time.Duration(0); due < 10*s; due += 2 * ms {
		took := ms
		if 4*s <= due && due < 6*s {
			took += 6*s - due
		}
		r.op(due, took, history.Completed)
	}
	return r
}

func TestStallShowsInPercentiles(t *testing.T) {
	result := stalled().evaluate(t)
	want(t, result.Metrics, results.Metrics{
		"latency.p50": 0.001, "latency.p90": 1.001, "latency.p99": 1.901, "latency.p999": 1.991, "latency.max": 2.001,
		"offered": 500, "throughput": 500, "errors": 0, "error-rate": 0, "unavailable": 2.001, "unavailable.total": 2.001,
	})
	var offered, achieved []int64
	for _, second := range result.Series {
		offered, achieved = append(offered, second.Offered), append(achieved, second.Achieved)
	}
	if diff := cmp.Diff(slices.Repeat([]int64{500}, 10), offered); diff != "" {
		t.Errorf("offered: %s", diff)
	}
	if diff := cmp.Diff([]int64{500, 500, 500, 500, 0, 0, 1500, 500, 500, 500}, achieved); diff != "" {
		t.Errorf("achieved: %s", diff)
	}
	if got := result.Series[4].Latency.Max; got != 2.001 {
		t.Errorf("the stall's first second has a latency of up to %v, want 2.001", got)
	}
}

func TestQuantilesAgreeWithSorting(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		waits := rapid.SliceOfN(rapid.Int64Range(0, int64(50*s)), 1, 1500).Draw(rt, "waits")
		r := newRun(s)
		for _, took := range waits {
			r.op(0, time.Duration(took), history.Completed)
		}
		got := r.evaluate(t).Metrics
		slices.Sort(waits)
		for name, perMille := range map[string]int{"p50": 500, "p90": 900, "p99": 990, "p999": 999, "max": 1000} {
			i := 0
			for (i+1)*1000 < perMille*len(waits) {
				i++
			}
			exact := time.Duration(waits[i]).Seconds()
			if value := got["latency."+name]; value < exact || value > exact*1.001 {
				rt.Errorf("latency.%s = %v, want %v or up to 0.1%% more", name, value, exact)
			}
		}
	})
}

func TestWhichEndingsCountInLatency(t *testing.T) {
	for _, c := range []struct {
		ending history.Ending
		took   time.Duration
		counts bool
	}{
		{history.TimedOut, 5 * ms, true},
		{history.Expired, 5 * ms, true},
		{history.Refused, s, true},
		{history.Refused, s - 1, false},
		{history.Dropped, 2 * s, false},
	} {
		t.Run(string(c.ending)+" after "+c.took.String(), func(t *testing.T) {
			r := newRun(10 * s)
			r.op(s, c.took, c.ending)
			result := r.evaluate(t)
			want(t, result.Metrics, results.Metrics{"errors": 1, "error-rate": 1, "throughput": 0})
			if c.counts {
				want(t, result.Metrics, results.Metrics{"latency.max": c.took.Seconds()})
			} else {
				wantAbsent(t, result.Metrics, "latency.p50", "latency.max")
			}
			if second := result.Series[1]; second.Errors != 1 || (second.Latency != nil) != c.counts {
				t.Errorf("its second is %+v", second)
			}
		})
	}
}

func TestOperationsBelongToTheWindowByDueTime(t *testing.T) {
	r := newRun(10 * s)
	r.header.Warmup = 2 * s
	r.op(s, 500*ms, history.TimedOut)
	r.op(2*s-1, 5*s, history.Completed) // Due in the warm-up, so not measured.
	r.op(2*s, ms, history.Completed)
	r.op(10*s-1, 3*s, history.Completed) // Due in the window, achieved after it.
	r.op(10*s-1, 2*s, history.TimedOut)
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"offered": 3.0 / 8, "throughput": 1.0 / 8, "errors": 1, "latency.max": 3})
	if *result.Window != (results.Window{Start: 2, End: 10, Origin: 3}) || len(result.Series) != 8 || result.Series[0].Start != 2 {
		t.Errorf("window %+v with the series %+v", result.Window, result.Series)
	}
}

func TestOverrunIsNoSecondOfItsOwn(t *testing.T) {
	r := newRun(2*s + 3*ms)
	r.op(2*s+ms, ms, history.Completed)
	if series := r.evaluate(t).Series; len(series) != 2 || series[1].Length != 1.003 || series[1].Offered != 1 {
		t.Errorf("got %+v", series)
	}
}

func TestWorkloadThatFallsBehindShowsIt(t *testing.T) {
	r := newRun(10 * s)
	r.header.Workloads = append(r.header.Workloads, history.Workload{Name: "storm", Start: 2 * s, End: 4 * s})
	r.steady(0, 10*s, ms, history.Completed)
	// It is served at half its rate, and the rest is done after its end.
	for i, op := range r.steady(2*s, 4*s, 0, history.Completed) {
		op.Workload, op.Time = "storm", op.Due+time.Duration(i)*10*ms
		op.Write = i%2 == 0
		if !op.Write {
			op.Kind = "get"
		}
	}
	result := r.evaluate(t)
	storm := result.Workloads[1]
	want(t, storm.Metrics, results.Metrics{"offered": 100, "throughput": 50, "offered.writes": 50, "throughput.writes": 25})
	want(t, result.Metrics, results.Metrics{"offered": 120, "throughput": 120})
	want(t, result.Workloads[0].Metrics, results.Metrics{"offered": 100, "latency.max": 0.001})
	if len(storm.Kinds) != 2 || storm.Kinds[0].Name != "get" || storm.Series[2].Offered != 100 || result.Series[2].Offered != 200 {
		t.Fatalf("got %+v", storm)
	}
	want(t, storm.Kinds[0].Metrics, results.Metrics{"offered": 50, "latency.max": 1.99})
}

func guarded(then history.Request) history.Request {
	return history.Request{Txn: &history.Txn{Then: []history.Request{then}, Else: []history.Request{get}}}
}

func put(hash uint64) history.Request {
	return history.Request{Put: &history.Put{Key: "k", Value: history.Value{Hash: hash, Size: 1}}}
}

var (
	get    = history.Request{Range: &history.Range{Key: "k"}}
	remove = history.Request{Delete: &history.Delete{Key: "k"}}
)

func deleted(count, revision int64) history.Response {
	return history.Response{Revision: revision, Succeeded: true, Responses: []history.Response{{Count: count}}}
}

func TestWritesCountsOnlyChanges(t *testing.T) {
	for name, c := range map[string]struct {
		request  history.Request
		outcome  history.Outcome
		response history.Response
		writes   float64
	}{
		"guarded put":     {guarded(put(1)), history.Succeeded, history.Response{Succeeded: true}, 1},
		"bare put":        {put(1), history.Succeeded, history.Response{}, 1},
		"failed compare":  {guarded(put(1)), history.Succeeded, history.Response{Responses: []history.Response{{Count: 1}}}, 0},
		"unknown put":     {put(1), history.Unknown, history.Response{}, 0},
		"delete":          {guarded(remove), history.Succeeded, deleted(1, 5), 1},
		"delete of a gap": {guarded(remove), history.Succeeded, deleted(0, 5), 0},
		"read":            {get, history.Succeeded, history.Response{Count: 1}, 0},
		"grant":           {history.Request{Grant: &history.Grant{TTL: 5}}, history.Succeeded, history.Response{}, 0},
		"delete of a gap after a read": {
			history.Request{Txn: &history.Txn{Then: []history.Request{get, remove}}},
			history.Succeeded, history.Response{Succeeded: true, Responses: []history.Response{{Count: 1}, {Count: 0}}}, 0,
		},
		"nested put in else": {
			history.Request{Txn: &history.Txn{Else: []history.Request{guarded(put(1))}}},
			history.Succeeded, history.Response{Responses: []history.Response{{Succeeded: true}}}, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(s)
			r.answer(r.call(0, c.request), ms, c.outcome, c.response)
			want(t, r.evaluate(t).Metrics, results.Metrics{"operations": 1, "writes": c.writes})
		})
	}
}

func TestServiceComesFromCallsOfTheLoad(t *testing.T) {
	r := newRun(10 * s)
	r.header.Warmup = s
	r.answer(r.call(0, get), 9*s, history.Succeeded, history.Response{})
	background := r.call(2*s, get)
	background.Purpose, background.Workload = history.PurposeBackground, ""
	r.answer(background, 8*s, history.Succeeded, history.Response{})
	r.answer(r.call(2*s, get), ms, history.Failed, history.Response{})
	r.answer(r.call(2*s, get), ms, history.Failed, history.Response{})
	r.answer(r.call(2*s, get), 7*s, history.Unknown, history.Response{})
	r.answer(r.call(11*s, get), 20*ms, history.Succeeded, history.Response{}) // Sent in the drain.
	r.call(3*s, get)
	want(t, r.evaluate(t).Metrics, results.Metrics{"operations": 5, "service.p50": 0.02, "service.max": 7})
}

func TestWatchLag(t *testing.T) {
	putEvent := history.Event{KV: history.KeyValue{Key: "k", Value: history.Value{Hash: 1, Size: 1}, ModRevision: 5}}
	deleteEvent := history.Event{Delete: true, KV: history.KeyValue{Key: "k", ModRevision: 5}}
	otherValue, otherRevision := putEvent, deleteEvent
	otherValue.KV.Value.Hash, otherRevision.KV.ModRevision = 2, 6
	for name, c := range map[string]struct {
		request history.Request
		outcome history.Outcome
		event   history.Event
		after   time.Duration
		matches bool
	}{
		"put before its answer":    {put(1), history.Succeeded, putEvent, 4 * ms, true},
		"put long after":           {put(1), history.Succeeded, putEvent, 50 * s, true},
		"put of unknown outcome":   {put(1), history.Unknown, putEvent, 2 * s, true},
		"another's put":            {put(1), history.Succeeded, otherValue, 4 * ms, false},
		"delete before its answer": {remove, history.Succeeded, deleteEvent, 4 * ms, true},
		"delete after its answer":  {remove, history.Succeeded, deleteEvent, 30 * ms, true},
		"a lease's expiry":         {remove, history.Succeeded, otherRevision, 4 * ms, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(10 * s)
			r.answer(r.call(s, guarded(c.request)), 10*ms, c.outcome, deleted(1, 5))
			r.add(&history.WatchAnswer{Time: origin + s + c.after, Stream: 1, Events: []history.Event{c.event}})
			if got := r.evaluate(t).Workloads[0].Metrics; c.matches {
				want(t, got, results.Metrics{"watch-lag.p50": c.after.Seconds(), "watch-lag.max": c.after.Seconds()})
			} else {
				wantAbsent(t, got, "watch-lag.max")
			}
		})
	}
}

func TestEveryDeliveryCountsInWatchLag(t *testing.T) {
	r := newRun(10 * s)
	r.answer(r.call(s, put(1)), ms, history.Succeeded, history.Response{Revision: 5})
	event := []history.Event{{KV: history.KeyValue{Key: "k", Value: history.Value{Hash: 1, Size: 1}, ModRevision: 5}}}
	r.add(&history.WatchAnswer{Time: origin + s + 2*ms, Stream: 1, Events: event})
	r.add(&history.WatchAnswer{Time: origin + 4*s, Stream: 2, Events: event})
	want(t, r.evaluate(t).Metrics, results.Metrics{"watch-lag.p50": 0.002, "watch-lag.max": 3})
}
