package results_test

import (
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestTheDisksOwnTimeIsWhatFaultsDidNotAdd(t *testing.T) {
	slowed := func(knowsAdded bool) *results.Result {
		r := newRun(10 * s)
		r.add(
			&history.Fault{Time: origin + 5*s, Name: "disk", Type: "slow-disk", Stage: history.FaultStarting},
			&history.Fault{Time: origin + 10*s, Name: "disk", Type: "slow-disk", Stage: history.FaultEnded},
		)
		readings := []history.Metrics{fsyncs(1, 8, 0, 0, 0), fsyncs(1.5, 32, 0, 0, 0), fsyncs(3.75, 40, 0, 0, 0)}
		for i, added := range []float64{0, 0, 2} {
			if knowsAdded {
				readings[i].WALFsyncAdded = &added
			}
		}
		r.scrape(0, "m0", readings[0])
		r.scrape(5*s, "m0", readings[1])
		r.scrape(10*s, "m0", readings[2])
		return r.evaluate(t)
	}
	got := slowed(true)
	want(t, got.Metrics, results.Metrics{"wal-fsync.added.mean": 2.0 / 32, "wal-fsync.own.mean": 0.75 / 32})
	want(t, got.Faults[0].Metrics, results.Metrics{"wal-fsync.added.mean": 2.0 / 8, "wal-fsync.own.mean": 0.25 / 8})
	wantAbsent(t, slowed(false).Metrics, "wal-fsync.added.mean", "wal-fsync.own.mean")
}
