package results_test

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestCountersAreDifferencesOverTheWindow(t *testing.T) {
	r := newRun(10 * s)
	r.header.Warmup = 2 * s
	for at, cpu := range map[time.Duration]float64{
		-s: 1, 0: 20, 2*s + 5*ms: 30, 6 * s: 32, 10*s + 5*ms: 35, 11 * s: 90,
	} {
		r.scrape(at, "m0", history.Metrics{CPUSeconds: &cpu, Snapshots: new(4.0)})
	}
	got := r.evaluate(t).Metrics
	want(t, got, results.Metrics{"cpu": 5, "snapshots": 0})
	wantAbsent(t, got, "compactions", "leases-expired", "wal-fsync.p99", "alarms", "leader-changes", "db-size.max")
}

func TestCountersAcrossARestart(t *testing.T) {
	for name, c := range map[string]struct {
		before, after *float64
		started       bool
		cpu, wanted   float64
	}{
		"a new process that has overtaken the old": {new(100.0), new(105.0), false, 8, 3 + 8},
		"known from the run's own record":          {nil, nil, true, 8, 3 + 8},
		"known from the fall alone":                {nil, nil, false, 2, 3 + 2},
		"a restart within a second of the start":   {new(100.0), new(100.8), true, 8, 3 + 8},
		"a clock that was adjusted":                {new(100.0), new(101.0), false, 8, 7},
		"a start that was recorded late":           {new(100.0), new(100.0), true, 8, 7},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(10 * s)
			r.scrape(0, "m0", history.Metrics{ProcessStart: c.before, CPUSeconds: new(1.0)})
			r.scrape(3*s, "m0", history.Metrics{ProcessStart: c.before, CPUSeconds: new(4.0)})
			if c.started {
				r.add(&history.MemberEvent{Time: origin + 5*s, Member: "m0", Change: history.MemberStarted})
			}
			r.scrape(10*s, "m0", history.Metrics{ProcessStart: c.after, CPUSeconds: &c.cpu})
			want(t, r.evaluate(t).Metrics, results.Metrics{"cpu": c.wanted})
		})
	}
}

// fsyncs is a histogram with the given counts up to 4 ms, 8 ms, 16 ms and beyond.
func fsyncs(sum float64, a, b, c, beyond uint64) history.Metrics {
	return history.Metrics{WALFsync: &history.Histogram{
		Bounds: []float64{0.004, 0.008, 0.016}, Counts: []uint64{a, a + b, a + b + c}, Count: a + b + c + beyond, Sum: sum,
	}}
}

func TestHistogramIsTheWorstMembersInTheWindow(t *testing.T) {
	r := newRun(10 * s)
	// m0's slow fsyncs all came before the load.
	r.scrape(0, "m0", fsyncs(50, 0, 0, 0, 500))
	r.scrape(10*s, "m0", fsyncs(50.3, 99, 0, 1, 500))
	// m1 has 2 of 100 above 8 ms, one of them after a restart.
	r.scrape(0, "m1", fsyncs(1, 1000, 0, 0, 0))
	r.scrape(5*s, "m1", fsyncs(1.1, 1040, 9, 1, 0))
	r.scrape(10*s, "m1", fsyncs(0.1, 49, 0, 1, 0))
	// m2 synced nothing.
	r.scrape(0, "m2", fsyncs(1, 5, 0, 0, 0))
	r.scrape(10*s, "m2", fsyncs(1, 5, 0, 0, 0))
	result := r.evaluate(t)
	want(t, result.Metrics, results.Metrics{"wal-fsync.p99": 0.016, "wal-fsync.mean": 0.003})
	want(t, result.Cluster.Members[0].Metrics, results.Metrics{"wal-fsync.p99": 0.004})
	wantAbsent(t, result.Cluster.Members[2].Metrics, "wal-fsync.p99", "wal-fsync.mean")
	if b := result.Buckets; len(b) != 1 || b[0].Member != "m1" || b[0].Count != 100 || b[0].String() != "8ms to 16ms, mean 2ms" {
		t.Errorf("got %#v", b)
	}
}

func TestFiguresOfTheCluster(t *testing.T) {
	r := newRun(10 * s)
	r.status(-s, "m0", history.Status{DBSize: 900, Alarms: []string{"OLD"}})
	r.status(0, "m0", history.Status{DBSize: 100})
	r.status(5*s, "m0", history.Status{DBSize: 300, Alarms: []string{"NOSPACE"}})
	r.status(10*s+ms, "m0", history.Status{DBSize: 200, DBInUse: 150, Alarms: []string{"NOSPACE"}})
	r.status(12*s, "m0", history.Status{DBSize: 900})
	r.status(5*s, "m1", history.Status{DBSize: 50, Alarms: []string{"CORRUPT"}})
	for i, member := range []string{"m0", "m1"} {
		n := float64(i + 2)
		r.scrape(0, member, history.Metrics{Compactions: new(0.0), LeasesExpired: new(0.0)})
		r.scrape(9*s, member, history.Metrics{Compactions: &n, LeasesExpired: &n, Resident: &n, ProposalsPending: &n})
	}
	want(t, r.evaluate(t).Metrics, results.Metrics{
		"db-size.max": 300, "db-size.end": 200, "db-in-use.end": 150, "alarms": 2,
		"compactions": 3, "leases-expired": 5, "memory.max": 3, "proposals-pending.max": 3,
	})
}

func TestLeaderChangesGoByTerm(t *testing.T) {
	r := newRun(10 * s)
	r.status(-2*s, "m0", history.Status{Leader: "m1", Term: 2})
	r.status(-s, "m0", history.Status{Leader: "m0", Term: 3})
	r.status(s, "m0", history.Status{Leader: "m0", Term: 3})
	r.status(-ms, "m1", history.Status{Leader: "m0", Term: 3})
	want(t, r.evaluate(t).Metrics, results.Metrics{"leader-changes": 0, "alarms": 0})

	r.status(2*s, "m1", history.Status{Term: 4})
	r.status(3*s, "m1", history.Status{Leader: "m1", Term: 5})
	r.status(4*s, "m0", history.Status{Leader: "m0", Term: 3}) // It is cut off.
	r.status(5*s, "m2", history.Status{Leader: "m1", Term: 5})
	r.status(10*s, "m1", history.Status{Leader: "m1", Term: 5})
	r.status(12*s, "m2", history.Status{Leader: "m2", Term: 6})
	want(t, r.evaluate(t).Metrics, results.Metrics{"leader-changes": 1})
}
