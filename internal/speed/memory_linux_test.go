package speed

import (
	"fmt"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

const megabyte = 1e6

// BenchmarkMemoryAtScale loads one member as the largest cluster that Kubernetes
// supports would. The watchers have a resource of their own: each starts with a
// list, and a thousand lists of these pods would be 300 GB.
func BenchmarkMemoryAtScale(b *testing.B) {
	scenario := scenarioFile(b, `
duration: 20s
cluster: {members: 1, quota: 8GiB, flags: {unsafe-no-fsync: true}}
workloads:
  - {type: lease-heartbeats, nodes: 5000}
  - {type: pod-churn, pods: 150000, rate: 200}
  - {type: watch-fanout, resource: configmaps, watchers: 1000, rate: 5}
expect: [{metric: harness.memory.max, min: 1MB}]
`)
	for b.Loop() {
		metrics := start(b, scenario).result(b).Metrics
		b.ReportMetric(metrics["harness.memory.max"]/megabyte, "MB")
		// A member that cannot keep up makes the harness hold more, not less.
		b.ReportMetric(metrics["error-rate"], "error-rate")
	}
}

// BenchmarkMemoryInAStall offers far more than etcd answers, and compares the peak
// of the first 40s, in which the queue fills and deadlines begin to pass, with that
// of a stall three times as long.
func BenchmarkMemoryInAStall(b *testing.B) {
	const short, long = 40 * time.Second, 120 * time.Second
	for _, stall := range []struct{ name, fault string }{
		{"paused", "{type: pause, member: m0, at: 1s}"},
		{"overloaded", "{type: slow-disk, member: m0, latency: 1s, at: 1s}"},
	} {
		b.Run(stall.name, func(b *testing.B) {
			scenario := scenarioFile(b, fmt.Sprintf(`
duration: %v
cluster: {members: 1}
workloads: [{type: lease-heartbeats, nodes: 5000, rate: 10000}]
faults: [%s]
expect: [{metric: error-rate, min: 50%%}]
`, long, stall.fault))
			for b.Loop() {
				run := start(b, scenario)
				whole, early := run.result(b).Metrics["harness.memory.max"], peakOfFirst(b, run, short)
				b.ReportMetric(early/megabyte, "short-MB")
				b.ReportMetric(whole/megabyte, "long-MB")
				b.ReportMetric(whole/early, "long/short")
			}
		})
	}
}

// peakOfFirst is the harness's largest resident memory in the first part of the load.
func peakOfFirst(b *testing.B, run *command, length time.Duration) float64 {
	var began time.Duration
	var peak int64
	for usage := range recorded[*history.Usage](b, run) {
		if began == 0 {
			began = usage.Time
		}
		if usage.Time > began+length {
			break
		}
		peak = max(peak, usage.Resident)
	}
	return float64(peak)
}
