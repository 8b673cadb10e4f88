package endtoend

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/cluster/volume"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func needsDiskFaults(t *testing.T) {
	testutil.NeedsEtcd(t)
	if err := local.CheckDisks(local.Config{Faults: []faults.Spec{{Type: "power-loss"}}}); err != nil {
		t.Skip(err)
	}
}

const blackout = `
duration: 5s
workloads: [{type: pod-churn, pods: 100, rate: 200}]
faults: [{type: power-loss, member: all, at: 1500ms, for: 300ms}]
`

func TestPowerLossLosesWritesOnlyWithoutSyncs(t *testing.T) {
	needsDiskFaults(t)
	several(t, seeds(t), seedName, func(t *testing.T, seed uint64) {
		for unsafe, code := range map[bool]int{false: 0, true: 3} {
			result := etcdbench(t, code, "run", scenarioFile(t, blackout), "--out", keptOnFailure(t),
				"--seed", fmt.Sprint(seed), "--set", fmt.Sprint("cluster.flags.unsafe-no-fsync=", unsafe))
			if evidence := result.Faults[0].Rounds[0].Evidence; strings.Count(evidence, "discarded") != 3 {
				t.Errorf("the evidence is %q", evidence)
			}
		}
	})
}

func TestDiskFaultsAreRefusedInASandboxWithAListener(t *testing.T) {
	needsDiskFaults(t)
	sandbox, err := volume.Open(t.TempDir(), nil, false)
	testutil.Must(t, err)
	runtime.LockOSThread() // The thread ends with the test, and its filter with it.
	attached, err := sandbox.Attach()
	testutil.Must(t, err)
	defer attached.Detach()

	out := filepath.Join(t.TempDir(), "out")
	cmd := exec.CommandContext(t.Context(), "etcdbench", "run", scenarioFile(t, blackout), "--out", out)
	said, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(said), "seccomp listener") || !strings.Contains(string(said), "faults.power-loss=null") {
		t.Errorf("it ended with %v, and said:\n%s", cmd.ProcessState, said)
	}
	if _, err := os.Stat(out); err == nil {
		t.Error("it made the result folder")
	}
}

// The faults that must see a sync last to the end, since a slow machine may take
// any time to make one.
const overlappingDiskFaults = `
duration: 10s
workloads: [{type: pod-churn, pods: 50, rate: 50}]
faults:
  - {type: slow-disk, member: all, latency: 5ms, jitter: 2ms}
  - {type: disk-error, member: m0, files: wal, at: 2s}
  - {type: pause, member: m0, at: 3s, for: 1s}
  - {type: stop, member: m0, at: 5s, for: 1s}
  - {type: power-loss, member: m0, at: 5500ms, for: 1s, every: 2s}
  - {type: slow-cpu, member: m1, share: 80%}
  - {type: kill, member: m2, at: 3s, for: 500ms}
`

func TestDiskFaultsOverlapWithOthers(t *testing.T) {
	needsDiskFaults(t)
	etcdbench(t, 0, "run", scenarioFile(t, overlappingDiskFaults), "--out", keptOnFailure(t))
}

func TestADiskFaultThatMeetsNoSyncIsInconclusive(t *testing.T) {
	needsDiskFaults(t)
	result := etcdbench(t, 4, "run", scenarioFile(t, `
duration: 1s
cluster: {members: 1, flags: {unsafe-no-fsync: true}}
workloads: [{type: pod-churn, pods: 10}]
faults: [{type: slow-disk, latency: 20ms, files: wal}]
`), "--out", keptOnFailure(t))
	if reasons := strings.Join(result.Reasons, "\n"); !strings.Contains(reasons, "synced none of those files") {
		t.Errorf("the reasons are %q", reasons)
	}
}
