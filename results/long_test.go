package results_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/internal/synthetic"
)

func evaluateRecords(t *testing.T, records history.Records) *results.Result {
	t.Helper()
	r, err := results.Evaluate(records, checker.Report{Verdict: checker.OK})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// edited passes each record to edit, which may change it.
func edited(records history.Records, edit func(history.Record)) history.Records {
	return func(yield func(history.Record, error) bool) {
		for record, err := range records {
			if edit(record); !yield(record, err) {
				return
			}
		}
	}
}

func planForADay(record history.Record) {
	if header, isHeader := record.(*history.Header); isHeader {
		header.Duration = 24 * time.Hour
	}
}

// retained is the most that was on the heap at the end of a pass, beyond what was there before.
func retained(t *testing.T, records history.Records) (most int64) {
	heap := func() int64 {
		var stats runtime.MemStats
		// What earlier tests left in pools goes only with the second collection.
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	evaluateRecords(t, edited(records, func(record history.Record) {
		if phase, isPhase := record.(*history.Phase); isPhase && phase.Name == history.PhaseDrain {
			most = max(most, heap()-before)
		}
	}))
	return most
}

func TestMemoryDoesNotFollowTheRequests(t *testing.T) {
	run := synthetic.Run{Duration: 3 * s, Rate: 10_000, Keys: 1000, Workloads: 1, Compaction: s}
	few := retained(t, run.Records)
	run.Duration *= 10
	// Four bytes for each further request would break it.
	if many := retained(t, run.Records); many > few+1<<20 {
		t.Errorf("30,000 requests keep %d bytes, and 300,000 keep %d", few, many)
	}
}

func TestAWriteIsKeptForTheWatchThatWillDeliverIt(t *testing.T) {
	run := synthetic.Run{Duration: 10 * s, Rate: 3000, Keys: 100, Workloads: 1}
	// With revisions that far apart, the first pass keeps only a few hundred writes.
	spread := edited(run.Records, func(record history.Record) {
		switch r := record.(type) {
		case *history.Answer:
			r.Response.Revision <<= 10
		case *history.WatchAnswer:
			for i := range r.Events {
				r.Events[i].KV.ModRevision <<= 10
			}
		}
	})
	for i, records := range []history.Records{run.Records, spread} {
		passes := 0
		r := evaluateRecords(t, counting(withFirstEventAgain(records, synthetic.Origin+run.Duration), &passes))
		if want(t, r.Metrics, results.Metrics{"watch-lag.max": 10}); passes != i+1 {
			t.Errorf("it took %d passes, want %d", passes, i+1)
		}
	}
}

// withFirstEventAgain has a second watch deliver it at the end of the load.
func withFirstEventAgain(records history.Records, end time.Duration) history.Records {
	return func(yield func(history.Record, error) bool) {
		var first *history.WatchAnswer
		for record, err := range records {
			switch r := record.(type) {
			case *history.WatchAnswer:
				if first == nil && len(r.Events) > 0 {
					first = &history.WatchAnswer{Time: end, Stream: 2, Events: r.Events}
				}
			case *history.Phase:
				if r.Name == history.PhaseDrain && !yield(first, nil) {
					return
				}
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

func TestThinnedSamplesGiveTheSameFiguresAndFindings(t *testing.T) {
	run := synthetic.Run{
		Duration: 12 * time.Minute, Rate: 20, Keys: 100, Workloads: 2, FaultEvery: 50 * s, Compaction: 2 * time.Minute,
		StallAt: 302 * s,
	}
	whole, thinned := evaluateRecords(t, run.Records), evaluateRecords(t, edited(run.Records, planForADay))
	if a, b := len(whole.Trace().Members[0].WALFsync), len(thinned.Trace().Members[0].WALFsync); 2*b > a {
		t.Errorf("%d of %d scrapes are left", b, a)
	}
	for name, part := range map[string]func(*results.Result) any{
		"metrics":  func(r *results.Result) any { return r.Metrics },
		"members":  func(r *results.Result) any { return r.Cluster },
		"faults":   func(r *results.Result) any { return r.Faults },
		"findings": func(r *results.Result) any { return r.Findings },
		"unjudged": func(r *results.Result) any { return r.UnjudgedFindings },
		"down":     func(r *results.Result) any { return r.Trace().Members[1].Down },
		"leading":  func(r *results.Result) any { return r.Trace().Members[2].Leading },
	} {
		// Sums are added up in another order, and the projection is a fit.
		same := cmp.Options{
			cmpopts.EquateApprox(1e-9, 0), cmpopts.IgnoreUnexported(results.Bucket{}),
			cmpopts.IgnoreMapEntries(func(metric string, _ float64) bool {
				return strings.HasPrefix(metric, "projected.")
			}),
		}
		if d := cmp.Diff(part(whole), part(thinned), same); d != "" {
			t.Errorf("%s:\n%s", name, d)
		}
	}
}

func TestSignsThatWereThinnedOutAreNotRuledOut(t *testing.T) {
	run := synthetic.Run{Duration: 45 * time.Minute, Rate: 1, Keys: 1, Workloads: 1, Sparse: true}
	r := evaluateRecords(t, edited(run.Records, func(record history.Record) {
		planForADay(record)
		// A queue that drains each second is no finding.
		if sample, isSample := record.(*history.Sample); isSample && sample.Metrics != nil && sample.Member == "m1" {
			sample.Metrics.ProposalsPending = new(float64(100 * (sample.Time / s % 2)))
		}
	}))
	wantAbsent(t, r.Metrics, "finding.proposals-pending")
	want(t, r.Metrics, results.Metrics{"finding.member-down": 0, "proposals-pending.max": 100})
}

func TestAHeapLeakShowsInThinnedSamples(t *testing.T) {
	run := synthetic.Run{
		Duration: 17 * time.Minute, Rate: 30, Keys: 100, Workloads: 1, FaultEvery: 20 * s, Compaction: 7 * s,
		Sparse: true,
	}
	for leaks, perSecond := range []float64{0, 200 << 10} {
		r := evaluateRecords(t, edited(run.Records, func(record history.Record) {
			switch r := record.(type) {
			case *history.Header:
				planForADay(r)
				r.Expectations = []history.Expectation{{Metric: "finding.heap-leak", Max: new(0.0)}}
			case *history.Sample:
				if r.Metrics != nil {
					*r.Metrics.Heap += perSecond * r.Time.Seconds()
					*r.Metrics.HeapGoal += 2 * perSecond * r.Time.Seconds()
				}
			}
		}))
		want(t, r.Metrics, results.Metrics{"finding.heap-leak": float64(leaks)})
	}
}

func TestALongRunIsSmallAndShowsAStall(t *testing.T) {
	const stall = 1234
	run := synthetic.Run{Duration: 61 * time.Minute, Rate: 10, Keys: 100, Workloads: 2, StallAt: stall * s, Sparse: true}
	r := evaluateRecords(t, run.Records)
	if last := r.Series[len(r.Series)-1]; len(r.Series) > 400 || last.Length != 1 || last.Start != 3659 {
		t.Errorf("the series has %d steps, and ends with %+v", len(r.Series), last)
	}
	for _, step := range r.Series[:len(r.Series)-1] {
		stalled := step.Start <= stall && stall < step.Start+step.Length
		if stalled != (step.Worst.Achieved == 0) || stalled != (step.Latency.Max >= 1) {
			t.Errorf("the step at %v has %+v and %+v", step.Start, step.Worst, step.Latency)
		}
	}
	if got := r.Metrics["unavailable"]; got < 1 || got > 1.02 || r.Metrics["unavailable.total"] != got {
		t.Errorf("the longest outage took %v, and all %v", got, r.Metrics["unavailable.total"])
	}
	if !slices.ContainsFunc(r.Trace().Members[0].SlowestWALFsync, func(sync results.Reading) bool {
		return sync.Value > 1 && sync.End-sync.Start < 1.01
	}) {
		t.Error("the slow sync is not in the second that had it")
	}

	dir := t.TempDir()
	var pool results.LatencyPool
	if err := r.Save(dir); err != nil {
		t.Fatal(err)
	}
	if err := pool.Add(r, dir); err != nil || pool.Timed() != 36_600 {
		t.Fatalf("the pool has %d operations: %v", pool.Timed(), err)
	}
	if got, exact := pool.Quantile(990), r.Metrics["latency.p99"]; got < exact || got > 1.01*exact {
		t.Errorf("the pooled p99 is %v, and the run's %v", got, exact)
	}
}
