package endtoend

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// Each of these runs would pass if a figure were taken at its word.
func TestNoPassIsUnearned(t *testing.T) {
	type verdict struct {
		name, scenario string
		exit           int
		reason         results.ReasonCode
		metric         string
	}
	verdicts := []verdict{
		{"no expectations", `
duration: 3s
drain: 500ms
cluster: {members: 1}
workloads: [{type: pod-churn, pods: 30, rate: 30}]
faults: [{type: kill, at: 700ms}]`, 1, results.ReasonExpectation, "error-rate"},
		{"a full database that takes deletes", `
duration: 6s
cluster: {members: 1, quota: 2MiB, compaction: off}
workloads:
  - {type: crd-report-flood, reports: 2, size: 100KiB, rate: 20, creates: 100%}
  - {type: pod-churn, pods: 50, rate: 100}
expect: [{metric: unavailable, max: 3s}]`, 1, results.ReasonExpectation, "unavailable"},
		{"a writer that is rarer than the run is long", `
duration: 4s
warmup: 1s
cluster: {members: 1}
workloads:
  - {type: pod-churn, pods: 50, rate: 50}
  - {type: crd-report-flood, reports: 1, size: 200KiB, rate: 2/m, creates: 100%}
expect: [{metric: projected.quota-in, min: 720h}]`, 1, results.ReasonExpectation, "projected.quota-in"},
		{"a fault after the load", `
duration: 4s
cluster: {members: 1}
workloads: [{type: pod-churn, pods: 5, rate: 20, for: 1s}]
faults: [{type: kill, at: 2500ms, for: 1s}]
expect: [{metric: error-rate, max: 0}]`, 4, results.ReasonNotJudged, "error-rate"},
		{"a fault between two operations", `
duration: 3s
workloads: [{type: pod-churn, pods: 5, rate: 12/m}]
faults: [{type: move-leader, at: 1s}]
expect: [{metric: errors, during: move-leader, max: 0}]`, 4, results.ReasonNotJudged, "errors"},
	}
	if runtime.GOOS == "linux" {
		verdicts = append(verdicts, verdict{"exits of a failing disk", `
duration: 4s
cluster: {members: 1}
workloads: [{type: pod-churn, pods: 20, rate: 30}]
faults: [{type: disk-error, at: 1s, for: 1s}]
expect: [{metric: crashes, max: 0}]`, 1, results.ReasonExpectation, "crashes"})
	}
	several(t, verdicts, func(v verdict) string { return v.name }, func(t *testing.T, v verdict) {
		dir := keptOnFailure(t)
		ran := etcdbench(t, v.exit, "run", scenarioFile(t, v.scenario), "--out", dir)
		if !slices.ContainsFunc(ran.ReasonDetails, func(r results.Reason) bool { return r.Code == v.reason && r.Subject == v.metric }) {
			t.Errorf("got %+v, want %s on %s", ran.ReasonDetails, v.reason, v.metric)
		}
		if checked := etcdbench(t, v.exit, "check", dir); !slices.Equal(checked.ReasonDetails, ran.ReasonDetails) {
			t.Errorf("check gives %+v, and run gave %+v", checked.ReasonDetails, ran.ReasonDetails)
		}
	})
}

func TestStockUpgradeWithAFlagThatIsGone(t *testing.T) {
	binaries := testutil.StockEtcds(t)
	old := slices.IndexFunc(binaries, func(binary string) bool {
		version, _ := exec.CommandContext(t.Context(), binary, "--version").Output()
		return strings.Contains(string(version), "etcd Version: 3.6.")
	})
	if old < 0 {
		t.Skip("needs etcd 3.6 in ETCDBENCH_TEST_ETCD")
	}
	cmd := exec.CommandContext(t.Context(), "etcdbench", "run", "upgrade", "--etcd", binaries[old], "--out", keptOnFailure(t),
		"--set", "cluster.flags.experimental-initial-corrupt-check=true")
	said, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(said), "feature-gates=InitialCorruptCheck=true") {
		t.Errorf("exit %d: %s", cmd.ProcessState.ExitCode(), said)
	}
}
