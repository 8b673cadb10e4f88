package results_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

// complete is a short run that gives every metric a value, but those of a preload and a
// projection, which a restore rules out, that of the time outside its fault, and the shares
// of a disk's limits.
func complete() *run {
	r := newRun(2 * s)
	r.controllers = true
	r.withAPI(history.ViaAPI).componentEvent(s, history.ComponentNode, history.ComponentNotReady)
	r.readyz("a0", 0, 2*s, true)
	r.header.Workloads[0].Nodes, r.header.Workloads[0].Grace = 1, s
	r.report.Operations = 1
	r.expect(expectation{Metric: "latency.p99", Workload: "w", Max: new(0.5)})
	r.add(&history.Notice{ID: "tmpfs", Text: "The data is in memory."})
	r.steady(0, 2*s, 2*ms, history.Completed)
	r.fault("kill", 0, 0, 1500*ms, "m0")
	r.answer(r.call(s, put(1)), ms, history.Succeeded, history.Response{Revision: 5})
	r.add(&history.WatchAnswer{Time: origin + s + 2*ms, Stream: 1, Events: []history.Event{
		{KV: history.KeyValue{Key: "k", Value: history.Value{Hash: 1, Size: 1}, ModRevision: 5}},
	}})
	for i := range uint64(3) {
		at, n := time.Duration(i)*s, float64(i)
		h := fsyncs(n, 500*i, 0, 0, 0).WALFsync
		r.status(at, "m0", history.Status{Leader: "m0", Term: 2 + min(i, 1), DBSize: 4096, DBInUse: 1024})
		r.scrape(at, "m0", history.Metrics{
			CPUSeconds: &n, Resident: &n, DiskWritten: &n, ProposalsPending: &n, Compactions: &n, Snapshots: &n,
			Disk: &history.DiskUse{Operations: n, Bytes: n}, LeasesExpired: &n, WALFsync: h, BackendCommit: h, PeerRTT: h,
			HeapGoal: &n, Keys: &n, SlowWatchers: &n, LeasesGranted: &n, SnapshotsSent: &n, LateHeartbeats: &n, CompactionSeconds: &n, CompactionPause: h,
		})
		r.add(&history.Usage{Time: origin + at, CPU: at / 4, Resident: 1 << 20})
	}
	r.header.Workloads[0].Locks, r.header.Workloads[0].Watchers = 1, 1
	r.watch(9, "w", false)
	r.add(&history.MemberEvent{Member: "m0", Change: history.MemberStarted})
	r.report.Restores = []checker.RestoreReport{{Time: (origin + s).Seconds()}}
	operation := r.stage("kill", 0, 2*ms, history.FaultConfirmed, "m0")
	for metric := range strings.FieldsSeq("took took.stop took.start took.remove took.add took.catch-up took.promote reclaimed snapshot-size snapshot-keys") {
		operation.Figures = append(operation.Figures, history.Figure{Metric: metric, Value: 1})
	}
	return r
}

func TestCatalogSaysWhereEachMetricIs(t *testing.T) {
	result := complete().evaluate(t)
	for part, c := range map[string]struct {
		metrics results.Metrics
		has     func(results.Metric) bool
	}{
		"run":      {result.Metrics, func(m results.Metric) bool { return !m.NeedsFault }},
		"workload": {result.Workloads[0].Metrics, func(m results.Metric) bool { return m.ByWorkload }},
		"member":   {result.Cluster.Members[0].Metrics, func(m results.Metric) bool { return m.ByMember }},
		"fault":    {result.Faults[0].Metrics, func(m results.Metric) bool { return m.ByFault }},
	} {
		var wanted, got []string
		for _, m := range results.Catalog() {
			if c.has(m) && !ofFindings(m.Name) && !strings.HasSuffix(m.Name, ".used") && m.Name != "start-time" && m.Name != "error-rate.outside-faults" && !strings.HasPrefix(m.Name, "projected.") {
				wanted = append(wanted, m.Name)
			}
		}
		for name := range c.metrics {
			if !ofFindings(name) {
				got = append(got, name)
			}
		}
		slices.Sort(wanted)
		slices.Sort(got)
		if diff := cmp.Diff(wanted, got); diff != "" {
			t.Errorf("the metrics of a %s (-catalog +result):\n%s", part, diff)
		}
	}
}

func jsonOf(t *testing.T, r *results.Result) string {
	t.Helper()
	var out bytes.Buffer
	if err := r.WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// onDisk saves a history, whose reader reuses its records.
func onDisk(t testing.TB, records []history.Record) history.Records {
	t.Helper()
	path := filepath.Join(t.TempDir(), history.FileName)
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	w, err := history.NewWriter(file, records[0].(*history.Header))
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		w.Append(record)
	}
	if err := errors.Join(w.Close(), file.Close()); err != nil {
		t.Fatal(err)
	}
	return history.Open(path)
}

func TestSavedHistoryGivesTheSameResult(t *testing.T) {
	r := complete()
	saved, err := results.Evaluate(onDisk(t, r.history()), r.report)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(jsonOf(t, r.evaluate(t)), jsonOf(t, saved)); diff != "" {
		t.Error(diff)
	}
}

func TestNoPrefixOfAHistoryPasses(t *testing.T) {
	r := complete()
	records := r.history()
	for n := 1; n <= len(records); n++ {
		result, err := results.Evaluate(history.Of(records[:n]), r.report)
		if err != nil {
			t.Fatal(err)
		}
		jsonOf(t, result) // JSON has no NaN.
		if (result.Outcome == results.Pass) != (n == len(records)) {
			t.Fatalf("%d of %d records give %s", n, len(records), result.Outcome)
		}
	}
}

func TestUnreadableHistoryIsAnError(t *testing.T) {
	stranger := newRun(s)
	stranger.op(0, ms, history.Completed).Workload = "stranger"
	// A load that is cut off takes a second pass.
	left := complete().history()[:10]
	for problem, records := range map[string]history.Records{
		"does not start with a header": history.Of(nil),
		"start with a header":          history.Of(complete().history()[1:]),
		`"stranger"`:                   history.Of(stranger.history()),
		"damaged":                      func(yield func(history.Record, error) bool) { yield(nil, history.ErrDamaged) },
		"shorter when it was read again": func(yield func(history.Record, error) bool) {
			history.Of(left)(yield)
			left = nil
		},
	} {
		if _, err := results.Evaluate(records, checker.Report{}); err == nil {
			t.Errorf("no error, want one with %q", problem)
		} else {
			wantText(t, err.Error(), problem)
		}
	}
}

// BenchmarkEvaluate reads a file of 100,000 writes, each with three watch events.
func BenchmarkEvaluate(b *testing.B) {
	const writes = 100_000
	r := newRun(50 * s)
	r.fault("kill", 0, 10*s, 20*s, "m0")
	for i := range uint64(writes) {
		due, took := time.Duration(i)*500*time.Microsecond, ms+time.Duration(i*7919%20_000)*time.Microsecond
		r.op(due, took, history.Completed)
		r.answer(r.call(due, guarded(put(i))), took, history.Succeeded, deleted(0, int64(i)))
		for stream := range uint64(3) {
			r.add(&history.WatchAnswer{Time: origin + due + took, Stream: stream + 1, Events: []history.Event{
				{KV: history.KeyValue{Key: "k", Value: history.Value{Hash: i, Size: 1}, ModRevision: int64(i)}},
			}})
		}
	}
	records, report := onDisk(b, r.history()), r.report
	b.ReportAllocs()
	for b.Loop() {
		if _, err := results.Evaluate(records, report); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/writes, "ns/write")
}
