package results_test

import (
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestShardsTurnsAddNothingToAGap(t *testing.T) {
	r := newRun(10 * s)
	r.header.Shard = &history.Shard{Index: 2, Count: 3}
	w := &r.header.Workloads[0]
	w.Nodes, w.Interval, w.Grace = 1, 5*s, 6*s
	r.op(3*s, ms, history.Completed)
	r.op(8*s, ms, history.Completed)
	want(t, r.evaluate(t).Metrics, results.Metrics{"heartbeat-gap.max": 5.001, "nodes-lost": 0})
}
