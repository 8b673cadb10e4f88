package endtoend

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// faultCase is a scenario's part that brings one type of fault about. Each field has a default.
type faultCase struct{ cluster, faults, duration, workload string }

// faultCases has the types that need more than a time and a length.
var faultCases = map[string]faultCase{
	"pause":        {cluster: "endpoints: all"},
	"move-leader":  {faults: "{type: move-leader, at: 1s}"},
	"leave-behind": {faults: "{type: leave-behind, at: 500ms}", duration: "8s"},
	"memory-limit": {faults: "{type: memory-limit, member: m1, limit: 1MiB, at: 1s, for: 500ms}"},
	"slow-disk":    {faults: "{type: slow-disk, member: all, latency: 30ms, at: 1s, for: 2s}"},
	"disk-error":   {faults: "{type: disk-error, member: m0, files: wal, at: 1s, for: 2s}"},
	"disk-full":    {faults: "{type: disk-full, member: m0, at: 1s, for: 2s}"},
	"power-loss":   {faults: "{type: power-loss, member: all, at: 1s, for: 1s}"},
	"partition":    {cluster: "endpoints: all, tls: true", faults: "{type: partition, links: all, mode: reset, at: 1s, for: 2s}"},
	"slow-network": {faults: "{type: slow-network, member: all, links: all, delay: 20ms, at: 1s, for: 2s}"},
	"zone-loss":    {cluster: "zones: {a: [m0], b: [m1], c: [m2]}", faults: "{type: zone-loss, member: b, at: 1s, for: 2s}"},
	"compact":      {faults: "{type: compact, at: 1s}"},
	"defrag":       {faults: "{type: defrag, at: 1s}"},
	"disarm": {
		cluster: "quota: 4MiB", duration: "6s", workload: "type: crd-report-flood, name: flood, reports: 5, rate: 25, for: 3s",
		faults: "{type: delete, workload: flood, at: 4s}, {type: compact, at: 4001ms}, {type: defrag, at: 4002ms}, {type: disarm, at: 4003ms}",
	},
	"delete":          {faults: "{type: delete, workload: pods, at: 1s}"},
	"snapshot":        {faults: "{type: snapshot, at: 1s}"},
	"restore":         {faults: "{type: snapshot, at: 500ms}, {type: restore, bump: 1000000, at: 2s}", duration: "8s"},
	"rolling-restart": {faults: "{type: rolling-restart, grace: 500ms, at: 500ms}", duration: "20s"},
	"restart-all":     {faults: "{type: restart-all, grace: 500ms, at: 1s}", duration: "8s"},
	"replace-member":  {cluster: "endpoints: all", faults: "{type: replace-member, member: m1, at: 500ms}", duration: "20s"},
	"add-member":      {cluster: "preload: {size: 2MiB, keys: 200}", faults: "{type: add-member, at: 500ms}", duration: "20s"},
	"rotate-certs":    {cluster: "tls: true", faults: "{type: rotate-certs, at: 1s}"},
	"expire-certs":    {cluster: "tls: true"},
	"corrupt":         {faults: "{type: corrupt, member: m1, file: wal, at: 1s}"},
	"wipe":            {faults: "{type: wipe, member: m1, at: 1s}"},
	"swap-data":       {faults: "{type: swap-data, member: m1, from: m2, at: 1s}"},
}

// runFault runs a type's case, with the traffic via etcd or the API. A run passes only if
// its faults were confirmed and no guarantee broke.
func runFault(t *testing.T, name, via, duration string, flags ...string) {
	c := faultCases[name]
	if c.workload != "" {
		c.workload = fmt.Sprintf("- {%s, via: %s}", c.workload, via)
	}
	file := scenarioFile(t, fmt.Sprintf(`
duration: %s
cluster: {%s}
workloads:
  - {type: pod-churn, name: pods, pods: 20, rate: 20, via: %s}
  - {type: event-storm, rate: 10, via: %[3]s}
  - {type: lease-heartbeats, nodes: 10, interval: 1s}
  %s
faults: [%s]
expect: [{metric: writes, workload: pods, min: 10}]
`, cmp.Or(c.duration, duration), c.cluster, via, c.workload, cmp.Or(c.faults, "{type: "+name+", at: 1s, for: 2s}")))
	result := etcdbench(t, 0, append([]string{"run", "--out", keptOnFailure(t), file}, flags...)...)
	if len(result.Reasons) > 0 {
		t.Error(result.Reasons, result.Consistency.Violations)
	}
	if !slices.ContainsFunc(result.Faults, func(f results.Fault) bool { return f.Type == name && f.Confirmed }) {
		t.Errorf("no fault of this type was confirmed: %+v", result.Faults)
	}
}

func TestEveryFaultMeetsRealMembers(t *testing.T) {
	t.Setenv("ETCDBENCH_CACHE", t.TempDir())
	name := func(kind faults.Type) string { return kind.Name }
	several(t, faults.Types(), name, func(t *testing.T, kind faults.Type) { runFault(t, kind.Name, "etcd", "4s") })
}

func TestKubeAboveEveryFault(t *testing.T) {
	binary := testutil.KubeAPIServer(t)
	needsLong(t)
	t.Setenv("ETCDBENCH_CACHE", t.TempDir())
	for _, kind := range faults.Types() {
		t.Run(kind.Name, func(t *testing.T) { runFault(t, kind.Name, "api", "8s", "--kube-apiserver", binary) })
	}
}
