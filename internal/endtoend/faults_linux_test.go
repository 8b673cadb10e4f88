package endtoend

import (
	"fmt"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
)

// beneathAPIServers has, for each type of fault, what it needs of the cluster, and faults that use it.
var beneathAPIServers = map[string]struct{ cluster, faults string }{
	"kill":            {"", "{type: kill, member: leader, at: 1s, for: 2s}"},
	"stop":            {"", "{type: stop, member: leader, at: 1s, for: 2s}"},
	"pause":           {"endpoints: all", "{type: pause, member: leader, at: 1s, for: 2s}"},
	"move-leader":     {"", "{type: move-leader, at: 1s}"},
	"slow-cpu":        {"", "{type: slow-cpu, member: leader, at: 1s, for: 2s}"},
	"memory-limit":    {"", "{type: memory-limit, member: m1, limit: 1MiB, at: 1s, for: 500ms}"},
	"slow-disk":       {"", "{type: slow-disk, member: all, latency: 30ms, at: 1s, for: 2s}"},
	"stall-disk":      {"", "{type: stall-disk, member: leader, at: 1s, for: 2s}"},
	"disk-error":      {"", "{type: disk-error, member: m0, files: wal, at: 1s, for: 2s}"},
	"disk-full":       {"", "{type: disk-full, member: m0, at: 1s, for: 2s}"},
	"power-loss":      {"", "{type: power-loss, member: all, at: 1s, for: 1s}"},
	"partition":       {"endpoints: all, tls: true", "{type: partition, member: leader, links: all, mode: reset, at: 1s, for: 2s}"},
	"slow-network":    {"", "{type: slow-network, member: all, links: all, delay: 20ms, at: 1s, for: 2s}"},
	"zone-loss":       {"zones: {a: [m0], b: [m1], c: [m2]}", "{type: zone-loss, member: b, at: 1s, for: 2s}"},
	"compact":         {"", "{type: compact, at: 1s}"},
	"defrag":          {"", "{type: defrag, at: 1s}"},
	"disarm":          {"quota: 4MiB", "{type: delete, workload: flood, at: 4s}, {type: compact, at: 4001ms}, {type: defrag, at: 4002ms}, {type: disarm, at: 4003ms}"},
	"delete":          {"", "{type: delete, workload: pods, at: 1s}"},
	"snapshot":        {"", "{type: snapshot, at: 1s}"},
	"restore":         {"", "{type: snapshot, at: 500ms}, {type: restore, bump: 1000000, at: 2s}"},
	"rolling-restart": {"", "{type: rolling-restart, grace: 500ms, at: 500ms}"},
	"restart-all":     {"", "{type: restart-all, grace: 500ms, at: 1s}"},
	"replace-member":  {"endpoints: all", "{type: replace-member, member: m1, at: 500ms}"},
	"add-member":      {"", "{type: add-member, at: 500ms}"},
	"rotate-certs":    {"tls: true", "{type: rotate-certs, at: 1s}"},
	"expire-certs":    {"tls: true", "{type: expire-certs, at: 1s, for: 2s}"},
	"corrupt":         {"", "{type: corrupt, member: m1, file: wal, at: 1s}"},
	"wipe":            {"", "{type: wipe, member: m1, at: 1s}"},
	"swap-data":       {"", "{type: swap-data, member: m1, from: m2, at: 1s}"},
	"external":        {"", "{type: external, at: 1s, for: 1s}"},
}

// A run passes only if its faults took effect and no guarantee broke.
func TestKubeAboveEveryFault(t *testing.T) {
	binary := kubeAPIServer(t)
	needsLong(t)
	for _, kind := range faults.Types() {
		t.Run(kind.Name, func(t *testing.T) {
			c, found := beneathAPIServers[kind.Name]
			if !found {
				t.Fatal("add this type of fault to beneathAPIServers")
			}
			duration, flood := "8s", ""
			switch kind.Name {
			case "rolling-restart", "replace-member", "add-member":
				duration = "20s"
			case "disarm":
				flood = "- {type: crd-report-flood, name: flood, reports: 5, rate: 25, for: 3s, via: api}"
			}
			result := etcdbench(t, 0, "run", "--kube-apiserver", binary, "--out", keptOnFailure(t), scenarioFile(t, fmt.Sprintf(`
duration: %s
cluster: {%s}
workloads:
  - {type: pod-churn, name: pods, pods: 20, rate: 20, via: api}
  - {type: event-storm, rate: 10, via: api}
  - {type: lease-heartbeats, nodes: 10, interval: 1s}
  %s
faults: [%s]
expect: [{metric: writes, workload: pods, min: 20}]
`, duration, c.cluster, flood, c.faults)))
			if len(result.Reasons) > 0 {
				t.Error(result.Reasons, result.Consistency.Violations)
			}
		})
	}
}
