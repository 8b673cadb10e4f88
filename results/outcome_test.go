package results_test

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestOutcome(t *testing.T) {
	miss := func(r *run) { r.expect(expectation{Metric: "latency.max", Max: new(1e-6)}) }
	abort := func(r *run) { r.add(&history.Abort{Time: origin + s, Reason: "interrupted"}) }
	unjudged := func(r *run) { r.expect(expectation{Metric: "nodes-lost", Max: new(0.0)}) }
	leaveOut := func(r *run) {
		r.report = checker.Report{Verdict: checker.Unknown, Properties: []checker.PropertyReport{
			{Property: checker.Convergence, Verdict: checker.Unknown, NotExamined: []string{"m2"}},
		}}
	}
	violate := func(r *run) {
		r.report = checker.Report{Verdict: checker.Violated, Violations: []checker.Violation{
			{Property: checker.Durability, Summary: "k was lost"}, {Property: checker.Durability, Summary: "j too"},
		}}
	}
	for name, c := range map[string]struct {
		change  func(*run)
		outcome results.Outcome
		reasons []string
	}{
		"sound": {func(*run) {}, results.Pass, nil},
		"a planned stop and a notice": {func(r *run) {
			r.fault("kill", 0, s, 2*s, "m0")
			r.add(&history.MemberEvent{Time: origin + s, Member: "m0", Change: history.MemberStopped}, &history.Notice{ID: "tmpfs"})
		}, results.Pass, nil},
		"a missed expectation": {miss, results.Fail, []string{"an expectation did not hold: latency.max is 1ms"}},
		"a death": {func(r *run) {
			r.add(&history.MemberEvent{Time: origin + 2*s, Member: "m1", Change: history.MemberDied, Detail: "panic"})
		}, results.Fail, []string{"m1 died unplanned at 2s: panic"}},
		"a crash that ends the run": {func(r *run) {
			r.add(&history.MemberEvent{Time: origin + 2*s, Member: "m1", Change: history.MemberDied, Detail: "panic", CrashLog: &history.CrashLog{Line: "panic"}})
			abort(r)
		}, results.Fail, []string{"m1 died unplanned at 2s: panic", "interrupted"}},
		"an abort":   {abort, results.Inconclusive, []string{"interrupted"}},
		"no cluster": {func(r *run) { r.cluster = nil }, results.Inconclusive, []string{"no cluster"}},
		"no start": {func(r *run) {
			r.cluster, r.records, r.phases, r.report = nil, nil, r.phases[2:], checker.Report{}
			r.header.Faults = []string{"kill"}
			miss(r)
			abort(r)
		}, results.Inconclusive, []string{"interrupted"}},
		"no load":             {func(r *run) { r.phases = r.phases[2:] }, results.Inconclusive, []string{"no measured operation"}},
		"cut off at the end":  {func(r *run) { r.phases = r.phases[:2] }, results.Inconclusive, []string{"cut off"}},
		"cut off in the load": {func(r *run) { r.phases = r.phases[:1] }, results.Inconclusive, []string{"cut off"}},
		"only errors": {func(r *run) {
			r.records = nil
			r.steady(0, 10*s, ms, history.Refused)
		}, results.Inconclusive, []string{"no measured operation succeeded"}},
		"success only in the warm-up": {func(r *run) { r.header.Warmup = 6 * s }, results.Inconclusive, []string{"no measured"}},
		"a fault that never started":  {func(r *run) { r.header.Faults = []string{"kill"} }, results.Inconclusive, []string{`"kill" never started`}},
		"a fault without evidence": {func(r *run) {
			r.stage("kill", 0, s, history.FaultStarting, "m0")
			r.stage("kill", 0, 2*s, history.FaultEnded, "m0")
		}, results.Inconclusive, []string{"nothing confirms"}},
		"one round that failed": {func(r *run) {
			r.fault("kill", 0, s, 2*s, "m0")
			r.stage("kill", 1, 3*s, history.FaultFailed).Detail = "no leader"
		}, results.Inconclusive, []string{`"kill" failed: no leader`}},
		"a check that gave up": {func(r *run) {
			r.report = checker.Report{Verdict: checker.Unknown, Properties: []checker.PropertyReport{
				{Property: checker.Linearizability, Verdict: checker.Unknown, Detail: "out of time"},
			}}
		}, results.Inconclusive, []string{"linearizability check has no verdict: out of time"}},
		"no check":                   {func(r *run) { r.report = checker.Report{} }, results.Inconclusive, []string{"no verdict"}},
		"a violation":                {violate, results.Violation, []string{"durability guarantee: k was lost"}},
		"a violation with no detail": {func(r *run) { r.report.Verdict = checker.Violated }, results.Violation, []string{"broke"}},
		"doubt outranks failure":     {func(r *run) { miss(r); abort(r) }, results.Inconclusive, []string{"interrupted", "latency.max"}},
		"nothing to judge by":        {unjudged, results.Inconclusive, []string{"was not judged: nodes-lost"}},
		"failure outranks what was not judged": {
			func(r *run) { unjudged(r); miss(r) }, results.Fail, []string{"latency.max", "nodes-lost"},
		},
		"a member left out of a check": {leaveOut, results.Inconclusive, []string{"convergence check has no verdict"}},
		"and a broken expectation": {
			func(r *run) { leaveOut(r); miss(r) }, results.Fail, []string{"latency.max", "convergence"},
		},
		"violation outranks all": {
			func(r *run) { miss(r); abort(r); violate(r) }, results.Violation, []string{"k was lost", "interrupted", "latency.max"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(10 * s)
			r.steady(0, 5*s, ms, history.Completed)
			c.change(r)
			result := r.evaluate(t)
			if result.Outcome != c.outcome || len(result.Reasons) != len(c.reasons) {
				t.Fatalf("got %s for %q, want %s for %q", result.Outcome, result.Reasons, c.outcome, c.reasons)
			}
			for i, reason := range c.reasons {
				wantText(t, result.Reasons[i], reason)
			}
		})
	}
}

func TestHarnessOverloaded(t *testing.T) {
	late := func(ops []*history.Operation, by time.Duration, queued bool) {
		for _, op := range ops {
			op.Started, op.Time, op.Queued = op.Started+by, op.Time+by, queued
		}
	}
	use := func(r *run, cpu, stalled time.Duration) {
		r.add(&history.Usage{Time: origin - ms, CPU: 50 * s}, &history.Usage{Time: origin + 10*s + ms, CPU: 50*s + cpu, Stalled: stalled})
	}
	for name, c := range map[string]struct {
		change func(*run, []*history.Operation)
		sign   string
	}{
		"on time":          {func(r *run, _ []*history.Operation) { use(r, 10*s, 0) }, ""},
		"a little late":    {func(_ *run, ops []*history.Operation) { late(ops, 2*ms, false) }, ""},
		"waiting for etcd": {func(_ *run, ops []*history.Operation) { late(ops, s, true) }, ""},
		"late, but etcd is far slower": {func(_ *run, ops []*history.Operation) {
			late(ops, 30*ms, false)
			for _, op := range ops {
				op.Time += s
			}
		}, ""},
		"always late":  {func(_ *run, ops []*history.Operation) { late(ops, 10*ms, false) }, "10ms late at the median"},
		"often late":   {func(_ *run, ops []*history.Operation) { late(ops[:50], 80*ms, false) }, "80ms late at p99"},
		"frozen once":  {func(_ *run, ops []*history.Operation) { late(ops[:2], 2*s, false) }, "2s late at worst"},
		"slow history": {func(r *run, _ []*history.Operation) { use(r, s, s) }, "held up the load for 1s"},
		"out of CPU":   {func(r *run, _ []*history.Operation) { use(r, 19*s, 0) }, "95% of the machine's CPU"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(10 * s)
			c.change(r, r.steady(0, 10*s, ms, history.Completed))
			result := r.evaluate(t)
			if result.Outcome != results.Pass || (len(result.Findings) > 0) != (c.sign != "") {
				t.Fatalf("got %s with %+v", result.Outcome, result.Findings)
			}
			for _, f := range result.Findings {
				wantText(t, string(f.ID), "harness-overloaded")
				wantText(t, f.Summary, c.sign)
			}
		})
	}
}

func TestClosedLoopIsSaidToBeSo(t *testing.T) {
	r := newRun(s)
	r.header.Workloads[0].Clients = 8
	r.steady(0, s, ms, history.Completed)
	result := r.evaluate(t)
	if n := result.Notices; len(n) != 1 || n[0].ID != "closed-loop" || !strings.HasPrefix(n[0].Summary, "w ran closed-loop") {
		t.Errorf("got %+v", n)
	}
	wantAbsent(t, result.Metrics, "harness.lag.p99")
}
