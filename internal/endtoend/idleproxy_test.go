package endtoend

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/scenarios"
)

// BenchmarkIdleProxy runs a closed loop with and without proxies, once each in an
// iteration and in alternating order. It reports the quartiles, over the pairs, of
// the throughput that they cost and of the CPU time that they add to an operation.
// The second is the steadier on a busy machine.
func BenchmarkIdleProxy(b *testing.B) {
	for _, links := range []struct{ name, fault string }{{"peers", "partition"}, {"all", "zone-loss"}} {
		b.Run(links.name, func(b *testing.B) {
			var direct, lost, added []float64
			for b.Loop() {
				var throughput, cpu [2]float64
				for turn := range 2 {
					proxied := (turn + len(direct)) % 2
					throughput[proxied], cpu[proxied] = peak(b, []faults.Spec{{Type: links.fault}}[:proxied])
				}
				direct = append(direct, throughput[0])
				lost, added = append(lost, 100*(1-throughput[1]/throughput[0])), append(added, 100*(cpu[1]/cpu[0]-1))
			}
			b.ReportMetric(0, "ns/op")
			reportQuartiles(b, direct, "direct-ops/s")
			reportQuartiles(b, lost, "%throughput-lost")
			reportQuartiles(b, added, "%cpu-added")
		})
	}
}

func reportQuartiles(b *testing.B, values []float64, unit string) {
	slices.Sort(values)
	for i, name := range []string{"-q1", "-q2", "-q3"} {
		b.ReportMetric(values[len(values)*(i+1)/4], unit+name)
	}
}

// peak loads a cluster that is ready for faults which never come. The CPU time is
// that of the harness and all members, for one operation.
func peak(b *testing.B, planned []faults.Spec) (throughput, cpu float64) {
	file, dir := filepath.Join(b.TempDir(), "peak.yaml"), b.TempDir()
	const text = "{seed: 1, duration: 3s, warmup: 500ms, workloads: [{type: pod-churn, pods: 256, rate: max, clients: 64}]}"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	scenario, err := scenarios.Load(file)
	if err != nil {
		b.Fatal(err)
	}
	result, err := judge.Run(b.Context(), b.Context(), run.Plan{
		Scenario: scenario, Dir: dir,
		Start: func(ctx context.Context, rec history.Recorder) (cluster.Cluster, error) {
			return local.Start(ctx, local.Config{Settings: scenario.Cluster, LogDir: dir, Recorder: rec, Faults: planned})
		},
	})
	if err != nil || result.Metrics["throughput"] == 0 {
		b.Fatal(err, result)
	}
	cpu = result.Metrics["harness.cpu"]
	for _, member := range result.Cluster.Members {
		cpu += member.Metrics["cpu"]
	}
	return result.Metrics["throughput"], cpu / result.Metrics["operations"]
}
