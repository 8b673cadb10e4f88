package endtoend

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

const eventful = `
duration: 7s
drain: 300ms
cluster: {auth: true, compaction: 1s, flags: {heartbeat-interval: 50, election-timeout: 500, snapshot-count: 50, snapshot-catchup-entries: 50}}
workloads: [{type: contention, rate: 50, keys: 20}]
faults:
  - {type: leave-behind, by: pause}
  - {type: kill, name: loading, member: source, after: snapshot, for: 50ms}
  - {type: move-leader, after: ack}
  - {type: pause, member: source, after: election, for: 20ms}
  - {type: slow-disk, member: source, latency: 1ms, after: pause.end, for: 20ms}
`

func TestFaultsFollowRealEventsUnderAuth(t *testing.T) {
	testutil.NeedsEtcd(t)
	result := etcdbench(t, 0, "run", scenarioFile(t, eventful), "--out", keptOnFailure(t))
	for _, f := range result.Faults[1:] {
		if len(f.Rounds) != 1 || f.Rounds[0].After == nil || f.Rounds[0].After.Time == nil {
			t.Fatalf("%s followed no event: %+v", f.Name, f.Rounds)
		}
	}
	if behind, killed := result.Faults[0].Members, result.Faults[1].Members; !slices.Equal(behind, killed) {
		t.Errorf("%s was left behind, and %s was killed", behind, killed)
	}
	if slices.ContainsFunc(result.Errors, func(e results.ErrorCount) bool { return strings.Contains(e.Message, "auth") }) {
		t.Errorf("the errors are %v", result.Errors)
	}
}

// A member that has lost what it had acknowledged panics when it hears from the leader.
const forgetful = `
duration: 1h
cluster: {flags: {unsafe-no-fsync: true, heartbeat-interval: 20, election-timeout: 1000}}
workloads: [{type: contention, rate: 50, keys: 20}]
faults:
  - {type: power-loss, member: follower, at: 500ms, for: 50ms}
  - {type: kill, at: 59m}
`

func TestCrashEndsTheRun(t *testing.T) {
	testutil.NeedsEtcd(t)
	dir := keptOnFailure(t)
	result := etcdbench(t, 1, "run", scenarioFile(t, forgetful), "--out", dir)
	if len(result.Crashes) != 1 || !slices.Equal(result.Faults[0].Members, []string{result.Crashes[0].Member}) {
		t.Fatalf("the crashes are %+v", result.Crashes)
	}
	crash := result.Crashes[0]
	log, err := os.ReadFile(filepath.Join(dir, crash.Log))
	testutil.Must(t, err)
	if !strings.Contains(crash.Line, "out of range") || !strings.Contains(string(log), crash.Line) {
		t.Errorf("the crash is %+v", crash)
	}
}
