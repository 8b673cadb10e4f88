package results_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func wantVerdict(t *testing.T, r *run, e expectation, verdict results.Verdict, summary string) {
	t.Helper()
	r.header.Expectations = []expectation{e}
	got := r.evaluate(t).Expectations[0]
	if got.Verdict != verdict {
		t.Errorf("got %s, want %s: %s", got.Verdict, verdict, got.Summary)
	}
	wantText(t, got.Summary, summary)
}

func TestNoLimitHoldsOverAFaultThatTheLoadLeftUntried(t *testing.T) {
	errorRate, unavailable := expectation{Metric: "error-rate", Max: new(0.0)}, expectation{Metric: "unavailable", Max: new(0.5)}
	ended := func(length time.Duration) *run {
		r := newRun(6 * s)
		r.header.Workloads[0].End = s
		r.steady(0, s, ms, history.Completed)
		r.fault("kill", 0, 2*s, 2*s+length, "m0")
		return r
	}
	for _, length := range []time.Duration{20 * ms, 2 * s} {
		wantVerdict(t, ended(length), errorRate, results.NotJudged, `no operation came due during the fault "kill"`)
		wantVerdict(t, ended(length), unavailable, results.NotJudged, "no write came due")
		wantVerdict(t, ended(length), expectation{Metric: "latency.max", Max: new(1e-6)}, results.Broken, "is 1ms")
	}

	onlyReads := ended(2 * s)
	onlyReads.op(3*s, ms, history.Completed).Write = false
	wantVerdict(t, onlyReads, errorRate, results.Held, "is 0%")
	wantVerdict(t, onlyReads, unavailable, results.NotJudged, "no write came due")

	rare := newRun(6 * s)
	rare.header.Workloads = append(rare.header.Workloads, history.Workload{Name: "rare", End: 6 * s})
	rare.steady(0, 6*s, ms, history.Completed)
	rare.op(0, ms, history.Completed).Workload = "rare"
	rare.fault("kill", 0, 2*s, 4*s, "m0")
	wantVerdict(t, rare, errorRate, results.Held, "is 0%")
	wantVerdict(t, rare, expectation{Metric: "errors", Workload: "rare", Max: new(0.0)}, results.NotJudged, "during the fault")

	between := newRun(6 * s)
	between.steady(0, 6*s, ms, history.Completed)
	between.fault("kill", 0, 2*s+2*ms, 2*s+7*ms, "m0")
	wantVerdict(t, between, errorRate, results.Held, "is 0%")
	wantVerdict(t, between, expectation{Metric: "errors", During: "kill", Max: new(0.0)}, results.NotJudged, "no operation came due")
	wantAbsent(t, between.evaluate(t).Faults[0].Metrics, "errors")

	// The clients of a closed loop are all stuck, so nothing more comes due.
	stuck := ended(2 * s)
	stuck.op(1900*ms, 2200*ms, history.Completed)
	wantVerdict(t, stuck, errorRate, results.Held, "is 0%")
	wantVerdict(t, stuck, expectation{Metric: "throughput", During: "kill", Min: new(1.0)}, results.Broken, "is 0/s")
}

func TestAWaitThatNeverEndedIsBad(t *testing.T) {
	recovery := expectation{Metric: "recovery", During: "kill", Max: new(60.0)}
	r := newRun(10 * s)
	r.steady(0, 2*s, ms, history.Completed)
	r.fault("kill", 0, 2*s, 4*s, "m0")
	wantVerdict(t, r, recovery, results.NotJudged, "no write came due after")
	r.steady(4*s, 10*s, ms, history.Refused)
	wantVerdict(t, r, recovery, results.Broken, "had not ended after 5.99s")
}

func TestAFigureOfTheWorstMemberNeedsEveryMember(t *testing.T) {
	fsync := expectation{Metric: "wal-fsync.mean", Max: new(0.01)}
	readUntil := func(last time.Duration, syncs uint64) *run {
		r := newRun(20 * s)
		r.steady(0, 20*s, ms, history.Completed)
		for i := range uint64(21) {
			at := time.Duration(i) * s
			r.scrape(at, "m0", fsyncs(0.1*float64(i), 100*i, 0, 0, 0))
			r.scrape(at, "m1", fsyncs(0.1*float64(i), 100*i, 0, 0, 0))
			if at <= last {
				r.scrape(at, "m2", fsyncs(0.001*float64(syncs*i), syncs*i, 0, 0, 0))
			}
		}
		return r
	}
	wantVerdict(t, readUntil(20*s, 100), fsync, results.Held, "is 1ms")
	for _, last := range []time.Duration{-s, 5 * s} {
		wantVerdict(t, readUntil(last, 100), fsync, results.NotJudged, "m2 could not be read to the end")
	}
	wantVerdict(t, readUntil(-s, 100), expectation{Metric: "wal-fsync.mean", Max: new(1e-4)}, results.Broken, "is 1ms")
	wantVerdict(t, readUntil(-s, 100), expectation{Metric: "wal-fsync.mean", Member: "m1", Max: new(0.01)}, results.Held, "is 1ms")

	planned := readUntil(5*s, 100)
	planned.fault("kill", 0, 5*s, 20*s, "m2")
	wantVerdict(t, planned, fsync, results.Held, "without m2 while down as planned")

	held := readUntil(20*s, 0)
	held.stage("stall", 0, 0, history.FaultStarting, "m2").Type = "stall-disk"
	held.stage("stall", 0, ms, history.FaultConfirmed, "m2")
	wantVerdict(t, held, fsync, results.Broken, "on m2, whose disk was held, none ended")
}

func TestErrorsOutsideFaults(t *testing.T) {
	const metric = "error-rate.outside-faults"
	failing := func(from, to time.Duration) results.Metrics {
		r := newRun(30 * s)
		for _, op := range r.steady(0, 30*s, ms, history.Completed) {
			if due := op.Due - origin; from <= due && due < to && due%(20*ms) == 0 {
				op.Ending = history.Refused
			}
		}
		r.op(4*s, 7*s, history.TimedOut)
		r.fault("kill", 0, 5*s, 8*s, "m0")
		return r.evaluate(t).Metrics
	}
	want(t, failing(5*s, 12*s), results.Metrics{metric: 0})
	want(t, failing(0, s), results.Metrics{metric: 50.0 / 2600})
	want(t, failing(20*s, 21*s), results.Metrics{metric: 50.0 / 2600})
	// Errors that never end are no recovery.
	want(t, failing(5*s, 30*s), results.Metrics{metric: 900.0 / 2300})

	harmless := newRun(8 * s)
	harmless.steady(0, 2*s, ms, history.Completed)
	harmless.steady(2*s, 5*s, ms, history.Refused)
	harmless.steady(5*s, 8*s, ms, history.Completed)
	harmless.fault("compact", 0, s, s+20*ms)
	want(t, harmless.evaluate(t).Metrics, results.Metrics{metric: 3.0 / 7})

	throughout := newRun(5 * s)
	throughout.steady(0, 5*s, ms, history.Completed)
	throughout.fault("kill", 0, 0, 5*s, "m0")
	wantAbsent(t, throughout.evaluate(t).Metrics, metric)
}

func TestDeletesDoNotEndTheOutageOfAFullDatabase(t *testing.T) {
	r := newRun(10 * s)
	for at := time.Duration(0); at < 10*s; at += 100 * ms {
		if call := r.call(at, put(1)); at < 2*s || at >= 8*s {
			r.answer(call, ms, history.Succeeded, history.Response{})
			r.op(at, ms, history.Completed)
		} else {
			r.add(&history.Answer{Time: call.Time + ms, Call: call.ID, Outcome: history.Failed, Error: "etcdserver: mvcc: database space exceeded"})
			r.op(at, ms, history.Refused)
		}
		removal := r.call(at+50*ms, history.Request{Delete: &history.Delete{Key: "k"}})
		r.answer(removal, ms, history.Succeeded, history.Response{Count: 1})
		r.op(at+50*ms, ms, history.Completed)
	}
	want(t, r.evaluate(t).Metrics, results.Metrics{"unavailable": 6.001})
}

func TestAProjectionLeavesNoWriterOut(t *testing.T) {
	withRare := func() *run {
		r := filling(0, 0, 4096)
		r.header.Warmup = 2 * s
		r.header.Workloads = append(r.header.Workloads, history.Workload{Name: "rare", End: 10 * s, Growth: new(1.0), Rate: 1.0 / 30})
		return r
	}
	quotaIn := expectation{Metric: "projected.quota-in", Min: new(720 * 3600.0)}
	wantVerdict(t, withRare(), quotaIn, results.NotJudged, "a write of every workload")

	r := withRare()
	call := r.call(0, history.Request{Put: &history.Put{Key: "report", Value: history.Value{Size: 200 << 10}}})
	call.Workload = "rare"
	r.answer(call, ms, history.Succeeded, history.Response{})
	r.op(0, ms, history.Completed).Workload = "rare"
	wantVerdict(t, r, quotaIn, results.Broken, "projected.quota-in is")
	wantAbout(t, "the time to the quota", r.evaluate(t).Projection.QuotaIn, (2<<30-600*fillingRate)/(202*1024/30.0))
}

func TestLoadGivesCodesToAResultThatHasNone(t *testing.T) {
	const broken = `"expectations": [{"metric": "errors", "held": false}]`
	for content, death := range map[string]bool{
		`"reasons": ["a"], ` + broken:      false,
		`"reasons": ["a", "b"], ` + broken: true,
		`"reasons": ["a"]`:                 true,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "result.json"), []byte(`{"version": 1, "outcome": "fail", `+content+`}`), 0o600); err != nil {
			t.Fatal(err)
		}
		r, err := results.Load(dir)
		if err != nil {
			t.Fatal(err)
		}
		if r.HadDeath() != death || r.HasReason(results.ReasonExpectation) != (len(r.Expectations) > 0) || r.Outcome != results.Fail {
			t.Errorf("%s: got %+v", content, r.ReasonDetails)
		}
	}
}

func TestASyncThatOutlastsTheLoadCounts(t *testing.T) {
	ending := func(sum float64, counts ...uint64) *run {
		r := newRun(5 * s)
		r.cluster.Members = r.cluster.Members[:1]
		r.steady(0, 5*s, ms, history.Completed)
		scrape := func(at time.Duration, sum float64, counts ...uint64) {
			r.scrape(at, "m0", history.Metrics{WALFsync: &history.Histogram{
				Bounds: []float64{0.002, 2.048, 4.096}, Counts: counts, Count: counts[2], Sum: sum,
			}})
		}
		scrape(0, 0, 0, 0, 0)
		scrape(2*s, 0.2, 200, 200, 200)
		scrape(5*s, 0.2, 200, 200, 200)
		scrape(5100*ms, sum, counts...)
		return r
	}
	mean := expectation{Metric: "wal-fsync.mean", Max: new(0.01)}
	wantVerdict(t, ending(0.21, 210, 210, 210), mean, results.Held, "is 1ms")
	wantVerdict(t, ending(3.21, 210, 210, 211), mean, results.Broken, "is 16ms")
}

func TestAClosedLoopHidesNoStallFromALimit(t *testing.T) {
	p99 := expectation{Metric: "latency.p99", Max: new(0.2)}
	r := newRun(5 * s)
	r.header.Workloads[0].Clients = 1
	r.steady(0, 2*s, ms, history.Completed)
	wantVerdict(t, r, p99, results.Held, "is 1ms")
	r.op(2*s, 3*s, history.Completed)
	wantVerdict(t, r, p99, results.NotJudged, "hides a wait of 3s")
}
