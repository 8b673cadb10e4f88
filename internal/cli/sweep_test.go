package cli

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/experiment/sweep"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestSweepAndCapacityRefuseBeforeAnythingStarts(t *testing.T) {
	for line, want := range map[string]string{
		"sweep":                               "needs a setting",
		"sweep --vary faults.disk.latncy=1ms": "latncy",
		"sweep --vary faults.disk.latency=1ms,fast":         "--vary faults.disk.latency=fast",
		"sweep --vary --etcd=embedded,./missing":            "missing",
		"sweep --vary data-dir=a --data-dir b":              "keep one",
		"sweep --vary cluster.evnts=null,{}":                "evnts",
		"sweep --vary duration=null,5s":                     "duration",
		"sweep --vary cluster.events.quota=null,1GiB":       "to remove",
		"sweep --vary seed=1,2":                             "use --repeat",
		"sweep --vary cluster.members=3 --repeat 0":         "--repeat is 0",
		"sweep --vary cluster.members=3,5 --baseline 4":     "--baseline 4",
		"sweep --vary cluster.members=3,5 --threshold 5%":   "add --baseline",
		"capacity --vary faults.dsk.latency":                "faults.dsk.latency",
		"capacity --vary cluster.members=3,5":               "use sweep",
		"capacity --vary cluster.members=1..9":              "cluster.members=9",
		"capacity --vary cluster.members --precision 10":    "--precision",
		"capacity --vary cluster.members --set expect=null": "no expectations",
	} {
		out := filepath.Join(t.TempDir(), "out")
		var stderr strings.Builder
		code := execute(append(strings.Fields(line), "storm-on-slow-disk", "--out", out), io.Discard, &stderr)
		if code != exitUsage || !strings.Contains(stderr.String(), want) || resultdir.Exists(out) {
			t.Errorf("%s exits %d (folder made: %t), and says: %s", line, code, resultdir.Exists(out), &stderr)
		}
	}
}

func TestCapacityWantsTheUsersOwnExpectations(t *testing.T) {
	scenario := scenarioFile(t, "{duration: 1s, workloads: [{type: pod-churn, name: pods}]}")
	var stderr strings.Builder
	code := execute([]string{"capacity", scenario, "--vary", "workloads.pods.rate", "--out", t.TempDir()}, io.Discard, &stderr)
	if code != exitUsage || !strings.Contains(stderr.String(), "no expectations of its own") {
		t.Errorf("it exits %d, and says: %s", code, &stderr)
	}
}

func TestDefaultExpectationsAreNoPartOfASweepsFingerprint(t *testing.T) {
	s, err := scenarios.Load(scenarioFile(t, "{name: a, duration: 1s, workloads: [{type: pod-churn}]}"))
	testutil.Must(t, err)
	// The folders of sweeps that are under way hold this.
	const want = "df056060d9baba5aedede10f"
	if got, err := (setup{scenario: s}).fingerprint(); got != want {
		t.Errorf("the fingerprint is %s (%v), want %s", got, err, want)
	}
}

func TestResumeCommandKeepsAllButThePassword(t *testing.T) {
	cmd := sweepCommand()
	testutil.Must(t, cmd.ParseFlags([]string{"--vary", "a=[1, 2]", "--vary", "b=1", "--json", "--user", "me:secret", "--password", "secret"}))
	want := "sweep s --json=true --user me --vary 'a=[1, 2]' --vary 'b=1' --out dir"
	if got := resumeCommand(cmd, "s", "dir"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSweepAndCapacityOnRealEtcd(t *testing.T) {
	// Only the first value sends few enough writes, however slow the machine is.
	scenario := scenarioFile(t, `{duration: 1s, cluster: {members: 1}, workloads: [{type: event-storm, name: w, rate: 5}],
expect: [{metric: throughput.writes, max: 10}]}`)
	run := func(wantCode int, args ...string) []byte {
		t.Helper()
		output, err := command(t, append(args, scenario, "--json")...).Output()
		if code := exitCode(err); code != wantCode {
			t.Fatalf("%v exits %d:\n%s", args, code, output)
		}
		return output
	}
	var first, again sweepAnswer
	line := []string{"sweep", "--vary", "workloads.w.rate=5,200", "--out", t.TempDir()}
	testutil.Must(t, json.Unmarshal(run(exitPass, line...), &first))
	if low, high := first.Rows[0].Runs[0], first.Rows[1].Runs[0]; low.Outcome != results.Pass || high.Outcome != results.Fail || low.Seed != high.Seed {
		t.Errorf("the runs are %+v and %+v", low, high)
	}
	// One run a side cannot tell of the metrics, but the expectation is broken.
	testutil.Must(t, json.Unmarshal(run(exitFail, append(line, "--baseline", "5", "--repeat", "1")...), &again))
	if again.Seed != first.Seed || len(again.Comparisons) != 1 || again.Comparisons[0].New != "workloads.w.rate=200" {
		t.Errorf("the second answer is %+v", again)
	}
	answer := run(exitInconclusive, "capacity", "--vary", "workloads.w.rate", "--max-runs", "1", "--out", t.TempDir())
	if !strings.Contains(string(answer), `"out-of-runs"`) || !strings.Contains(string(answer), `"value": "5/s"`) {
		t.Errorf("the capacity is %s", answer)
	}
}

func TestAStoredSweepKeepsItsExpectations(t *testing.T) {
	// open gives the scenario of the last runs that a sweep would make in dir.
	open := func(dir, name string, overrides ...string) (*scenarios.Scenario, error) {
		t.Helper()
		flags, cmd := sweepFlags{vary: []string{"duration=1m,2m"}}, sweepCommand()
		flags.add(&cobra.Command{})
		flags.out, flags.scenario.overrides = dir, overrides
		p, err := flags.plan(cmd, name)
		testutil.Must(t, err)
		sw, err := sweep.Open(dir, p.Plan, sweep.Given{})
		if err != nil {
			return nil, err
		}
		defer sw.Close()
		p.dropDefaults(sw.Plan)
		return p.setups[1].scenario, nil
	}
	file := scenarioFile(t, "{duration: 1s, workloads: [{type: pod-churn}]}")
	without, with := t.TempDir(), t.TempDir()
	_, err := open(without, file, "expect=null")
	testutil.Must(t, err)
	for range 2 {
		if s, err := open(without, file); err != nil || len(s.Expect) != 0 {
			t.Errorf("a sweep without expectations goes on with %+v (%v)", s, err)
		}
		if s, err := open(with, file); err != nil || len(s.Expect) != 3 {
			t.Errorf("a sweep with the defaults goes on with %+v (%v)", s, err)
		}
	}
	if _, err := open(with, file, "expect=null"); err == nil || !strings.Contains(err.Error(), "default expectations") {
		t.Errorf("turning the defaults off midway gives %v", err)
	}

	// The override stands for a release in which the built-in expected something else.
	builtIn := t.TempDir()
	earlier, err := open(builtIn, "pod-churn", "expect=[{metric: operations, min: 7}]")
	testutil.Must(t, err)
	text, err := earlier.Marshal()
	testutil.Must(t, err)
	run := filepath.Join(builtIn, "1-1m", "run-1")
	testutil.Must(t, os.MkdirAll(run, 0o777))
	testutil.Must(t, os.WriteFile(filepath.Join(run, "scenario.yaml"), text, 0o666))
	testutil.Must(t, (&results.Result{Version: 1, Outcome: results.Pass}).Save(run))
	if s, err := open(builtIn, "pod-churn"); err != nil || len(s.Expect) != 1 || s.Expect[0].Metric != "operations" {
		t.Errorf("a sweep of a built-in goes on with %+v (%v)", s, err)
	}
}
