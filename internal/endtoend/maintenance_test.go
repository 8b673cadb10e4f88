package endtoend

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

const maintained = `
duration: 5s
cluster: {compaction: off}
workloads: [{type: crd-report-flood, name: flood, reports: 60, size: 100KiB, rate: 5}, {type: event-storm, rate: 20, ttl: 1s}]
faults:
  - {type: delete, workload: flood, at: 500ms}
  - {type: compact, at: 501ms}
  - {type: defrag, at: 502ms}
expect:
  - {metric: reclaimed, during: defrag, min: 4MiB}
  - {metric: compactions, min: 1}
`

func TestMaintenanceShrinksTheDatabase(t *testing.T) {
	testutil.NeedsEtcd(t)
	wantConsistent(t, etcdbench(t, 0, "run", scenarioFile(t, maintained), "--out", keptOnFailure(t)))
}

func TestMaintenanceOfARunningClusterNeedsPermission(t *testing.T) {
	testutil.NeedsEtcd(t)
	args := []string{"run", scenarioFile(t, maintained), "--out", keptOnFailure(t), "--endpoints", strings.Join(startSharedCluster(t), ",")}
	wantRefusal(t, "add --allow-maintenance", args...)
	wantConsistent(t, etcdbench(t, 0, append(args, "--allow-maintenance")...))
}

func wantRefusal(t *testing.T, says string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "etcdbench", args...)
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), says) {
		t.Errorf("%s, want exit 2 and %q:\n%s", cmd.ProcessState, says, out)
	}
}

const splitEvents = `
duration: 3s
cluster: {members: 1, events: {quota: 1MiB}}
workloads: [{type: lease-heartbeats, nodes: 50, interval: 1s}, {type: event-storm, rate: 100, size: 20KiB}]
faults: [{type: pause, cluster: events, at: 2s, for: 500ms}]
expect:
  - {metric: alarms, cluster: events, min: 1}
  - {metric: alarms, max: 0}
  - {metric: errors, workload: event-storm, min: 1}
  - {metric: errors, workload: lease-heartbeats, during: pause, max: 0}
`

func TestEventsFillOnlyTheirOwnCluster(t *testing.T) {
	testutil.NeedsEtcd(t)
	dir := keptOnFailure(t)
	result := etcdbench(t, 0, "run", scenarioFile(t, splitEvents), "--out", dir)
	if len(result.Expectations) != 4 || len(result.Workloads) != 2 || result.Faults[0].Cluster != "events" || result.Events == nil {
		t.Errorf("%+v", result)
	}
	if again := etcdbench(t, 0, "check", dir); again.Consistency.Operations != result.Consistency.Operations {
		t.Errorf("check saw %d operations, and the run %d", again.Consistency.Operations, result.Consistency.Operations)
	}
	testutil.Must(t, os.Remove(filepath.Join(dir, resultdir.Events, history.FileName)))
	wantRefusal(t, "the events had a cluster of their own", "check", dir)
}

func TestNoLoadWithoutTheEventsCluster(t *testing.T) {
	testutil.NeedsEtcd(t)
	result := etcdbench(t, 4, "run", scenarioFile(t, splitEvents), "--out", keptOnFailure(t), "--set", "cluster.events.flags.no-such-flag=1")
	if !strings.Contains(strings.Join(result.Reasons, "\n"), "no-such-flag") || result.Window != nil {
		t.Errorf("%+v", result)
	}
}

func TestOperationsWaitForAMemberThatAnotherFaultKeepsDown(t *testing.T) {
	const load = "workloads: [{type: pod-churn, pods: 300, rate: 20}]\n"
	needsLong(t)
	several(t, []string{
		"duration: 12s\ncluster: {members: 1}\nexpect: [{metric: took, during: restore, min: 2s}]\n" +
			"faults: [{type: snapshot, at: 500ms}, {type: kill, at: 2s, for: 3s}, {type: restore, at: 2500ms, bump: 100000}]",
		"duration: 22s\nexpect: [{metric: members-down.end, max: 0}]\n" +
			"faults: [{type: kill, member: m1, at: 5s, for: 4s}, {type: replace-member, member: m1, at: 7s}]",
	}, func(string) string { return "" }, func(t *testing.T, text string) {
		etcdbench(t, 0, "run", scenarioFile(t, load+text), "--out", keptOnFailure(t))
	})
}
