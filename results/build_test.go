package results_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

const (
	ms = time.Millisecond
	s  = time.Second
	// origin is when the load starts on the history's clock. The times that tests
	// give count from it.
	origin = 3 * s
)

// run builds a history by hand.
type run struct {
	// controllers is for withAPI.
	controllers bool
	header      history.Header
	report      checker.Report
	cluster     *history.Cluster
	phases      []history.Phase
	records     []history.Record
	calls       uint64
}

// newRun plans a load of the given length, with the one workload "w" on m0 to m2.
func newRun(duration time.Duration) *run {
	return &run{
		header: history.Header{
			Tool: "v1.0.0", Started: time.Date(2030, 1, 2, 3, 4, 5, 250e6, time.UTC), Scenario: "test", Seed: 7, Duration: duration,
			Workloads: []history.Workload{{Name: "w", Type: "pod-churn", End: duration}},
			Machine:   history.Machine{OS: "linux", Arch: "amd64", CPUs: 2, Go: "go1.26"},
		},
		report: checker.Report{Verdict: checker.OK},
		cluster: &history.Cluster{Target: "embedded", Version: "3.7.4", Members: []history.Member{
			{Name: "m0", ID: 1, FileSystem: "ext4", Device: "/dev/vda"}, {Name: "m1", ID: 2}, {Name: "m2", ID: 3},
		}},
		phases: []history.Phase{
			{Time: origin, Name: history.PhaseLoad},
			{Time: origin + duration, Name: history.PhaseDrain},
			{Time: origin + duration + time.Minute, Name: history.PhaseDone},
		},
	}
}

func (r *run) add(records ...history.Record) { r.records = append(r.records, records...) }

// op adds a write of "w" that started on time. The caller may change it.
func (r *run) op(due, took time.Duration, ending history.Ending) *history.Operation {
	op := &history.Operation{
		Time: origin + due + took, Workload: "w", Kind: "update", Write: true, Member: "m0",
		Due: origin + due, Started: origin + due, Ending: ending,
	}
	r.add(op)
	return op
}

// steady adds a write every 10 ms, each of which ends in the same way.
func (r *run) steady(from, to, took time.Duration, ending history.Ending) []*history.Operation {
	var ops []*history.Operation
	for due := from; due < to; due += 10 * ms {
		ops = append(ops, r.op(due, took, ending))
	}
	return ops
}

func (r *run) call(sent time.Duration, request history.Request) *history.Call {
	r.calls++
	call := &history.Call{Time: origin + sent, ID: r.calls, Purpose: history.PurposeLoad, Workload: "w", Request: request}
	r.add(call)
	return call
}

func (r *run) answer(call *history.Call, took time.Duration, outcome history.Outcome, response history.Response) {
	r.add(&history.Answer{Time: call.Time + took, Call: call.ID, Outcome: outcome, Response: response})
}

func (r *run) stage(name string, round int, at time.Duration, stage history.FaultStage, members ...string) *history.Fault {
	if !slices.Contains(r.header.Faults, name) {
		r.header.Faults = append(r.header.Faults, name)
	}
	f := &history.Fault{Time: origin + at, Name: name, Type: "kill", Round: round, Stage: stage, Members: members}
	r.add(f)
	return f
}

// fault adds a whole round, at whose start m0 leads.
func (r *run) fault(name string, round int, from, to time.Duration, members ...string) {
	r.stage(name, round, from, history.FaultStarting, members...).Leader = "m0"
	r.stage(name, round, from+ms, history.FaultConfirmed, members...).Detail = "the process ended"
	r.stage(name, round, to-ms, history.FaultUndoing, members...)
	r.stage(name, round, to, history.FaultEnded, members...)
}

func (r *run) status(at time.Duration, member string, status history.Status) {
	r.add(&history.Sample{Time: origin + at, Member: member, Status: &status})
}

func (r *run) scrape(at time.Duration, member string, metrics history.Metrics) {
	r.add(&history.Sample{Time: origin + at, Member: member, Metrics: &metrics})
}

func (r *run) expect(e history.Expectation) { r.header.Expectations = append(r.header.Expectations, e) }

func (r *run) history() []history.Record {
	all := []history.Record{&r.header}
	if r.cluster != nil {
		all = append(all, r.cluster)
	}
	for i := range r.phases {
		all = append(all, &r.phases[i])
	}
	all = append(all, r.records...)
	slices.SortStableFunc(all, func(a, b history.Record) int { return cmp.Compare(a.When(), b.When()) })
	return all
}

func (r *run) evaluate(t testing.TB) *results.Result {
	t.Helper()
	result, err := results.Evaluate(history.Of(r.history()), r.report)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// want checks metrics to the precision of a histogram.
func want(t *testing.T, got, wanted results.Metrics) {
	t.Helper()
	for name, value := range wanted {
		if actual, present := got[name]; !present {
			t.Errorf("%s is absent, want %v", name, value)
		} else if math.Abs(actual-value) > 0.001*value {
			t.Errorf("%s = %v, want %v", name, actual, value)
		}
	}
}

func wantAbsent(t *testing.T, got results.Metrics, names ...string) {
	t.Helper()
	for _, name := range names {
		if value, present := got[name]; present {
			t.Errorf("%s = %v, want it absent", name, value)
		}
	}
}

func wantText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("got %q, want it to contain %q", got, part)
	}
}
