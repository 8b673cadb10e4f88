package endtoend

import (
	"cmp"
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

const (
	workloads = `
workloads:
  - {type: pod-churn, pods: 10, rate: 60}
  - {type: contention, keys: 1, writers: 4, rate: 20}
  - {type: list-storm, rate: 5, limit: 4}
`
	lone         = "\ncluster: {members: 1, flags: {unsafe-no-fsync: true}}"
	busy         = "duration: 1500ms" + lone + workloads + "  - {type: event-storm, rate: 20}"
	threeMembers = "duration: 1s" + workloads
	expiring     = "duration: 5s" + lone + workloads + "  - {type: event-storm, rate: 20, ttl: 1s, bumps: 0}"
	slowExpiry   = "duration: 6s" + lone + workloads + "  - {type: event-storm, rate: 20, ttl: 30s, bumps: 0}"
	majorityLost = "duration: 4s" + workloads + "faults: [{type: pause, member: majority, at: 1s, for: 2s}]"
)

func allLies() []lie {
	return slices.Concat(liesOfReads, liesOfWrites, liesOfLists, liesAtTheEnd, liesOfLeasesAndQuorum, liesOfWatches)
}

func newLiar(l lie) *liar {
	return &liar{lie: l, lastRead: map[string]*pb.RangeResponse{}, lastWrite: map[string]int64{}}
}

func (l *liar) caught(t *testing.T, result *results.Result) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	violations := result.Consistency.Violations
	switch {
	case !l.told:
		t.Errorf("the run gave no chance to lie: %s %q", result.Outcome, result.Reasons)
	case !slices.ContainsFunc(violations, func(v checker.Violation) bool { return v.Property == l.property && len(v.Evidence) > 0 }):
		t.Errorf("no violation of %s with evidence: %s %q", l.property, result.Outcome, result.Reasons)
	case len(violations) > 3:
		t.Errorf("one lie gives %d violations: %+v", len(violations), violations)
	}
	for _, v := range violations {
		t.Logf("%s: %s", v.Property, v.Summary)
	}
}

func TestOneLieOnTheRunsOwnCluster(t *testing.T) {
	several(t, allLies(), func(l lie) string { return l.name }, func(t *testing.T, told lie) {
		l := newLiar(told)
		dir := runThroughProxies(t, cmp.Or(l.scenario, busy), 1, l, func(r history.Record) {
			if f, isFault := r.(*history.Fault); isFault && f.Stage == history.FaultConfirmed {
				l.mu.Lock()
				defer l.mu.Unlock()
				l.cutOff = 1
			}
		})
		l.caught(t, etcdbench(t, 3, "check", dir))
	})
}

func TestOneLieOnASharedCluster(t *testing.T) {
	endpoints := startSharedCluster(t)
	lies := slices.DeleteFunc(allLies(), func(l lie) bool { return l.ownOnly })
	if !long() {
		lies = slices.CompactFunc(lies, func(a, b lie) bool { return a.property == b.property })
	}
	several(t, lies, func(l lie) string { return l.name }, func(t *testing.T, told lie) {
		l := newLiar(told)
		used := endpoints[:1]
		if l.scenario == threeMembers {
			used = endpoints
		}
		l.caught(t, etcdbench(t, 3, "run", scenarioFile(t, cmp.Or(l.scenario, busy)), "--out", t.TempDir(),
			"--endpoints", proxies(t, used, l), "--quota", "2GiB", "--db-size", "64MiB"))
	})
}

func TestEveryPropertyHasALie(t *testing.T) {
	report, err := checker.Check(t.Context(), history.Of([]history.Record{&history.Header{}}))
	testutil.Must(t, err)
	for _, p := range report.Properties {
		if !slices.ContainsFunc(allLies(), func(l lie) bool { return l.property == p.Property }) {
			t.Errorf("no lie breaks %s", p.Property)
		}
	}
	if len(report.Properties) == 0 {
		t.Error("the checker names no property")
	}
}
