package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

// command prepares a call of etcdbench that uses real etcd.
func command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	if testing.Short() {
		t.Skip("starts etcd")
	}
	return exec.CommandContext(t.Context(), "etcdbench", args...)
}

func scenarioFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	testutil.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// runToPass runs a scenario, expects it to pass, and returns the saved result.
func runToPass(t testing.TB, scenario string, flags ...string) (result *results.Result, dir string) {
	t.Helper()
	dir = t.TempDir()
	output, err := command(t, append([]string{"run", scenario, "--out", dir}, flags...)...).CombinedOutput()
	if code := exitCode(err); code != exitPass {
		t.Fatalf("the exit code is %d:\n%s", code, output)
	}
	result, err = results.Load(dir)
	testutil.Must(t, err)
	return result, dir
}

func verdictOn(report checker.Report, property checker.Property) checker.Verdict {
	for _, p := range report.Properties {
		if p.Property == property {
			return p.Verdict
		}
	}
	return ""
}
