package endtoend

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// Each operation waits for the one before it, so the run is longer than they need.
const twoRestores = `
version: 1
duration: 12s
cluster: {members: 3, tls: true, compaction: off}
workloads:
  - {type: pod-churn, pods: 50, rate: 30}
  - {type: event-storm, rate: 20, ttl: 2s}
faults:
  - {type: snapshot, at: 500ms, for: 1s}
  - {type: restore, name: plain, at: 2s, for: 3s}
  - {type: restore, name: bumped, at: 6s, bump: 1000000}
expect:
  - {metric: snapshot-keys, during: snapshot, min: 50}
  - {metric: writes-lost, during: plain, min: 1}
  - {metric: stale-watchers, during: plain, min: 1}
  - {metric: writes-lost, during: bumped, min: 1}
  - {metric: stale-watchers, during: bumped, max: 0}
  - {metric: relists, min: 3}
`

func wantRestored(t *testing.T, restores int, args ...string) {
	t.Helper()
	data := t.TempDir()
	report := etcdbench(t, 0, append([]string{"run", "--out", keptOnFailure(t), "--data-dir", data}, args...)...).Consistency
	if len(report.Restores) != restores {
		t.Errorf("want %d restores, got %+v", restores, report.Restores)
	}
	for _, p := range report.Properties {
		if p.Property != checker.Quorum && p.Property != checker.Lease && p.Verdict != checker.OK {
			t.Errorf("%s is %s: %s", p.Property, p.Verdict, p.Detail)
		}
	}
	if left, err := os.ReadDir(data); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestRestoreReportsTheDataLost(t *testing.T) {
	testutil.NeedsEtcd(t)
	wantRestored(t, 2, scenarioFile(t, twoRestores))
}

func TestRestoreAmongOtherFaults(t *testing.T) {
	needsLong(t)
	testutil.NeedsEtcd(t)
	if runtime.GOOS != "linux" {
		t.Skip("disk faults need Linux")
	}
	wantRestored(t, 1, scenarioFile(t, `
version: 1
duration: 16s
cluster: {members: 3, endpoints: all, preload: {size: 16MiB}}
workloads: [{type: pod-churn, pods: 50, rate: 30}]
faults:
  - {type: slow-network, member: all, delay: 10ms}
  - {type: snapshot, at: 1s}
  - {type: kill, member: m2, at: 3s, for: 5s}
  - {type: restore, at: 4s}
  - {type: power-loss, member: all, at: 9s, for: 500ms}
`))
}

func TestSnapshotOfARunningCluster(t *testing.T) {
	endpoints := strings.Join(startSharedCluster(t), ",")
	temp, out := t.TempDir(), keptOnFailure(t)
	scenario := scenarioFile(t, `
version: 1
duration: 3s
workloads: [{type: pod-churn, pods: 50, rate: 10}]
faults: [{type: snapshot, at: 0s}]
expect: [{metric: snapshot-keys, during: snapshot, min: 40}]
`)
	t.Setenv("TMPDIR", temp)
	etcdbench(t, 0, "run", scenario, "--endpoints", endpoints, "--allow-maintenance", "--out", out)
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
