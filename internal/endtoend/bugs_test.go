package endtoend

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/results"
)

// knownBugs gives, for each built-in, what its violation says on etcd 3.5.2.
var knownBugs = []struct{ builtIn, symptom string }{
	{"etcd-13766", `no call accounts for|different hashes|was seen at revision|still below revision`},
	{"etcd-14370", `should have left|had been reached before`},
	{"etcd-15220", `announced progress to|in a progress notice`},
	{"etcd-15247", `was gone by revision .* could not run out before`},
	{"etcd-15271", `delivered revision \d+ of .* after revision`},
	{"etcd-17529", `A compaction had passed the missing event`},
	{"etcd-18089", `a delete at the very revision of a compaction`},
}

func TestKnownBugs(t *testing.T) {
	folder := os.Getenv("ETCDBENCH_TEST_OLD_ETCD")
	if folder == "" {
		t.Skip("needs old releases; run make bugs")
	}
	for _, bug := range knownBugs {
		t.Run(bug.builtIn, func(t *testing.T) {
			// Most are races, so a run may miss its bug. None may raise an alarm after the fix.
			const runs = 3
			hits, symptom := 0, regexp.MustCompile(bug.symptom)
			for range runs {
				// The exit code follows from the outcome.
				printed, _ := exec.CommandContext(t.Context(), "etcdbench", "run", bug.builtIn, "--json",
					"--etcd", filepath.Join(folder, "etcd-3.5.2"), "--out", keptOnFailure(t)).Output()
				var result results.Result
				must(t, json.Unmarshal(printed, &result))
				if result.Outcome == results.Violation && symptom.MatchString(strings.Join(result.Reasons, "\n")) {
					hits++
				}
			}
			if t.Logf("it showed in %d of %d runs on 3.5.2", hits, runs); hits == 0 {
				t.Fail()
			}
			etcdbench(t, 0, "run", bug.builtIn, "--etcd", filepath.Join(folder, "etcd-3.5.17"), "--out", keptOnFailure(t))
			etcdbench(t, 0, "run", bug.builtIn, "--out", keptOnFailure(t))
		})
	}
}
