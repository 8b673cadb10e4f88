package cli

import "testing"

// BenchmarkMemoryOfALongerRun reports the harness's peak resident memory during a
// load of 100s as a ratio to that during one of 10s.
func BenchmarkMemoryOfALongerRun(b *testing.B) {
	scenario := scenarioFile(b, `
duration: 10s
cluster: {compaction: 5s}
workloads:
  - {type: pod-churn, rate: 500}
  - {type: event-storm, rate: 500, ttl: 5s}
  - {type: lease-heartbeats, nodes: 1000}
  - {type: crd-report-flood, reports: 20}
`)
	for b.Loop() {
		short, _ := runToPass(b, scenario)
		long, _ := runToPass(b, scenario, "--set", "duration=100s")
		const peak = "harness.memory.max"
		b.ReportMetric(short.Metrics[peak]/(1<<20), "short-MiB")
		b.ReportMetric(long.Metrics[peak]/(1<<20), "long-MiB")
		b.ReportMetric(long.Metrics[peak]/short.Metrics[peak], "long/short")
	}
}
