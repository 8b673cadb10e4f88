package shrink

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

func TestTheDefaultExpectationsAreOff(t *testing.T) {
	testutil.Exhaustive(t)
	t.Parallel()
	for name, source := range map[string]string{"defaults": large,
		"its own": large + "expect: [{metric: operations, min: 1}]\n"} {
		plan := fake(t, source, 1, needy(1))
		run := plan.Run
		plan.Run = func(ctx context.Context, source []byte, dir string) (*results.Result, error) {
			if strings.Contains(string(source), "error-rate") {
				t.Errorf("with %s, it ran:\n%s", name, source)
			}
			return run(ctx, source, dir)
		}
		if summary, _ := shrunk(t.Context(), t, plan); !strings.Contains(summary.Scenario, "\nexpect: []\n") {
			t.Errorf("with %s, it saved:\n%s", name, summary.Scenario)
		}
	}
}

func TestABrokenDefaultIsKept(t *testing.T) {
	t.Parallel()
	broken := results.Expectation{Verdict: results.Broken}
	broken.Metric, broken.Default = "alarms", true
	failed := &results.Result{
		Version: 1, Outcome: results.Fail, Expectations: []results.Expectation{broken},
		ReasonDetails: []results.Reason{{Code: results.ReasonExpectation, Subject: "alarms"}},
	}
	plan := fake(t, large, 1, needy(1))
	testutil.Must(t, failed.Save(plan.Failure.Dir))
	var err error
	plan.Failure, err = Open(plan.Failure.Dir, "")
	testutil.Must(t, err)
	plan.Run = func(_ context.Context, source []byte, dir string) (*results.Result, error) {
		result := &results.Result{Outcome: results.Pass}
		if strings.Contains(string(source), "alarms") {
			result = failed
		}
		return result, errors.Join(os.Mkdir(dir, 0o777),
			os.WriteFile(filepath.Join(dir, "scenario.yaml"), source, 0o600))
	}
	summary, smallest := shrunk(t.Context(), t, plan)
	if expect := smallest.Lookup("expect").Items; len(expect) != 1 || len(smallest.Lookup("faults").Items) != 0 {
		t.Errorf("it saved:\n%s", summary.Scenario)
	}
}
