package results_test

import (
	"maps"
	"math"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestOverallCountsBothClusters(t *testing.T) {
	cluster := func(operations int, latency time.Duration, m results.Metrics) *results.Result {
		r := newRun(s)
		for range operations {
			r.op(0, latency, history.Completed)
		}
		result := r.evaluate(t)
		maps.Copy(result.Metrics, m)
		return result
	}
	r := cluster(40, 80*time.Millisecond, results.Metrics{"offered": 40, "throughput": 40, "error-rate": 0, "wal-fsync.mean": 0.01})
	r.AddEvents(cluster(360, time.Millisecond, results.Metrics{"offered": 360, "throughput": 180, "error-rate": 0.5, "wal-fsync.mean": 0.002}))
	for name, want := range map[string]float64{
		"throughput": 220, "error-rate": 0.45, "latency.p50": 0.001, "latency.p99": 0.08, "wal-fsync.mean": 0.01,
	} {
		if got := r.Overall()[name]; math.Abs(got-want) > want/100 {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}

	saved := &results.Result{Metrics: r.Metrics, Events: &results.Result{Metrics: r.Events.Metrics}}
	if _, has := saved.Overall()["latency.p50"]; has || saved.Overall()["throughput"] != 220 {
		t.Errorf("without the histograms it gives %v", saved.Overall())
	}
}
