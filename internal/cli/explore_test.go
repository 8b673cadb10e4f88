package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/hunt/explore"
	"github.com/etcdbench/etcdbench/internal/hunt/shrink"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/run/child"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestFrozenSummariesKeepTheirFields(t *testing.T) {
	keepsFields[explore.Summary](t, "../../testdata/explore/v1.json")
	keepsFields[shrink.Summary](t, "../../testdata/shrink/v1.json")
}

func keepsFields[T any](t *testing.T, path string) {
	t.Helper()
	frozen, err := os.ReadFile(path)
	testutil.Must(t, err)
	var summary T
	testutil.Must(t, json.Unmarshal(frozen, &summary))
	var now strings.Builder
	testutil.Must(t, resultdir.WriteJSON(&now, summary))
	lines := strings.Split(strings.ReplaceAll(now.String(), ",\n", "\n"), "\n")
	for line := range strings.Lines(string(frozen)) {
		if !slices.Contains(lines, strings.TrimRight(line, ",\n")) {
			t.Errorf("%s has lost: %s", path, line)
		}
	}
}

func TestAnInterruptedExplorationLeavesOnlyItsSummary(t *testing.T) {
	t.Parallel()
	out, data := t.TempDir(), t.TempDir()
	cmd := command(t, "explore", "--seed", "1", "--parallel", "1", "--json", "--out", out, "--data-dir", data)
	var printed bytes.Buffer
	cmd.Stdout, cmd.SysProcAttr = &printed, &syscall.SysProcAttr{Setpgid: true}
	testutil.Must(t, cmd.Start())
	for !resultdir.Exists(filepath.Join(out, "trial-0", resultdir.Logs)) {
		testutil.Must(t, t.Context().Err())
		time.Sleep(10 * time.Millisecond)
	}
	testutil.Must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	code := exitCode(cmd.Wait())
	var summary explore.Summary
	testutil.Must(t, json.Unmarshal(printed.Bytes(), &summary))
	saved, _ := os.ReadDir(out)
	left, _ := os.ReadDir(data)
	if code != exitInconclusive || summary.Ended != explore.Interrupted || summary.Trials != 0 || len(saved) != 1 || len(left) != 0 {
		t.Errorf("it exits %d, and leaves %v and %v:\n%s", code, saved, left, &printed)
	}
}

func TestARunThatTheHarnessFailsKeepsItsScenarioAndItsOutput(t *testing.T) {
	t.Parallel()
	command(t)
	for want, source := range map[string]string{
		"had not ended": "duration: 1h\ncluster: {members: 1}\nworkloads: [{type: contention}]",
		"unknown field": "duraton: 1s",
		"--allow-exec":  "duration: 1s\nworkloads: [{type: contention}]\nfaults: [{type: external, start: 'true', stop: 'true'}]",
	} {
		dir, c := filepath.Join(t.TempDir(), "run"), child.Supervisor{
			Name: "etcdbench", ExitCode: codeOf, Timeout: 300*time.Millisecond - time.Hour, Grace: time.Minute,
		}
		testutil.Must(t, c.Open(t.TempDir()))
		t.Cleanup(c.Close)
		if want != "had not ended" {
			c.Timeout = time.Hour
		}
		_, err := c.Run(t.Context(), []byte(source), dir)
		if err == nil || !strings.Contains(err.Error(), want) || !resultdir.Exists(filepath.Join(dir, "scenario.yaml")) || !resultdir.Exists(filepath.Join(dir, child.LogFile)) {
			t.Errorf("the error is %v, want %q and the files", err, want)
		}
	}
}
