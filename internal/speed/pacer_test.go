package speed

import (
	"testing"

	"github.com/etcdbench/etcdbench/history"
)

// BenchmarkPacerLateness measures the time from when an operation was due until a
// worker began it, in a real run of 500 writes a second.
func BenchmarkPacerLateness(b *testing.B) {
	scenario := scenarioFile(b, `
duration: 8s
cluster: {members: 1, flags: {unsafe-no-fsync: true}}
workloads: [{type: lease-heartbeats, nodes: 5000}]
expect: [{metric: errors, max: 0}]
`)
	var late []float64
	for b.Loop() {
		run := start(b, scenario)
		run.result(b)
		for op := range recorded[*history.Operation](b, run) {
			late = append(late, (op.Started-op.Due).Seconds()*1000)
		}
	}
	b.ReportMetric(quantile(late, 0.5), "p50-ms")
	b.ReportMetric(quantile(late, 0.99), "p99-ms")
}
