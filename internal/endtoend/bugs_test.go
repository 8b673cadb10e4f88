package endtoend

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// knownBugs gives, for each built-in, the rules of which it breaks one on etcd 3.5.2.
var knownBugs = map[string][]checker.Rule{
	"etcd-13766": {
		checker.RuleUnexplainedWrite, checker.RuleUnexplainedDelete, checker.RuleHashesDiffer,
		checker.RuleWrongRevision, checker.RuleMemberBehind,
	},
	"etcd-14370": {checker.RuleWrongWrite, checker.RuleStaleRevision},
	"etcd-15220": {checker.RuleProgressTooEarly, checker.RuleProgressWentBack},
	"etcd-15247": {checker.RuleLeaseEndedEarly},
	"etcd-15271": {checker.RuleEventOutOfOrder},
	"etcd-17529": {checker.RuleEventLostToCompaction},
	"etcd-18089": {checker.RuleEventLostAtCompaction},
}

func oldEtcd(t *testing.T, release string) string {
	folder := os.Getenv("ETCDBENCH_TEST_OLD_ETCD")
	if folder == "" {
		t.Skip("needs old releases; run make bugs")
	}
	return filepath.Join(folder, "etcd-"+release)
}

func runOnOld(t *testing.T, scenario, etcd string) (result results.Result) {
	// The exit code follows from the outcome.
	printed, _ := exec.CommandContext(t.Context(), "etcdbench", "run", scenario, "--json",
		"--etcd", etcd, "--out", keptOnFailure(t)).Output()
	testutil.Must(t, json.Unmarshal(printed, &result))
	return result
}

// breaches counts the runs of a scenario that break one of the rules. Most bugs are
// races, so a run may miss its own.
func breaches(t *testing.T, runs int, scenario, etcd string, rules ...checker.Rule) (hits int) {
	for range runs {
		result := runOnOld(t, scenario, etcd)
		broken := func(v checker.Violation) bool { return slices.Contains(rules, v.Rule) }
		if result.Outcome == results.Violation && slices.ContainsFunc(result.Consistency.Violations, broken) {
			hits++
		}
	}
	t.Logf("it showed in %d of %d runs on %s", hits, runs, filepath.Base(etcd))
	return hits
}

func TestKnownBugs(t *testing.T) {
	old, mended := oldEtcd(t, "3.5.2"), oldEtcd(t, "3.5.17")
	for _, builtIn := range slices.Sorted(maps.Keys(knownBugs)) {
		t.Run(builtIn, func(t *testing.T) {
			if breaches(t, 3, builtIn, old, knownBugs[builtIn]...) == 0 {
				t.Fail()
			}
			etcdbench(t, 0, "run", builtIn, "--etcd", mended, "--out", keptOnFailure(t))
			etcdbench(t, 0, "run", builtIn, "--out", keptOnFailure(t))
		})
	}
	t.Run("progress below the start of a watch", func(t *testing.T) {
		scenario := scenarioFile(t, watchesOfTheFuture)
		if breaches(t, 1, scenario, mended, checker.RuleProgressBeforeStart) == 0 {
			t.Fail()
		}
		etcdbench(t, 0, "run", scenario, "--out", keptOnFailure(t))
	})
	t.Run("damage does not excuse a bug of other members", func(t *testing.T) {
		scenario := scenarioFile(t, divergenceThenDamage)
		// Chance decides which members skip an entry, and m0 alone would prove nothing.
		for range 5 {
			result := runOnOld(t, scenario, old)
			if slices.ContainsFunc(result.Consistency.Properties, func(p checker.PropertyReport) bool {
				return p.Property == checker.Convergence && p.Verdict == checker.Violated
			}) {
				return
			}
		}
		t.Error("m1 and m2 were never found to differ")
	})
}

const watchesOfTheFuture = `
duration: 4s
cluster: {members: 1}
workloads:
  - {type: api-mix, requests: {put: 1}, rate: 50, options: [revision], edges: 100%, invalid: none,
     streams: 6, watches: 1, churn: 20, progress: 40}
`

// divergenceThenDamage has the kills and transactions of etcd-13766, and then damages m0.
const divergenceThenDamage = `
duration: 12s
cluster: {flags: {backend-batch-interval: 1ms}}
workloads:
  - {type: api-mix, for: 10s, requests: {txn: 1}, rate: max, clients: 16, keys: 2000,
     options: [range-compare], invalid: none, streams: 0, timeout: 500ms}
faults:
  - {type: kill, member: follower, at: 400ms, for: 50ms, every: 600ms}
  - {type: corrupt, member: m0, file: db, how: alter, at: 11s}
expect: []
`
