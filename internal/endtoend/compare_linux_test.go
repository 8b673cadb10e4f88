package endtoend

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/experiment/compare"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

const (
	comparedLoad = `
duration: 2s
warmup: 300ms
cluster: {members: 1}
workloads: [{type: pod-churn, pods: 100, rate: 100}]
`
	comparedSlowDisk = "faults: [{type: slow-disk, member: all, latency: 10ms, at: 0s}]\n"
)

// decision runs a command that ends in a decision, and gives its exit code and its words.
func decision(t *testing.T, args ...string) (code int, said string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "etcdbench", args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(output)
}

func wantDecision(t *testing.T, wantCode int, wantText string, args ...string) {
	t.Helper()
	code, said := decision(t, args...)
	if code != wantCode || !strings.Contains(said, wantText) {
		t.Errorf("%s exits %d, want %d and %q in:\n%s", args[0], code, wantCode, wantText, said)
	}
}

// sideOf puts runs together in one folder.
func sideOf(t *testing.T, dirs []string) string {
	t.Helper()
	folder := t.TempDir()
	for _, dir := range dirs {
		testutil.Must(t, os.Symlink(dir, filepath.Join(folder, filepath.Base(dir))))
	}
	return folder
}

// Runs of their own for 30 comparisons would be 300. Draws from a pool share runs, so
// there are 200 of them, which measure a share of 1 in 20 more exactly than 20 do.
func TestCompareCatchesASlowerDiskAndDoesNotCryWolf(t *testing.T) {
	needsLong(t)
	needsDiskFaults(t)
	const poolSize, draws = 40, 200
	pool := keptOnFailure(t)
	var equal, slow []string
	// Every fourth run is slow, so that the machine's drift hits both kinds alike.
	for i := range poolSize {
		kind, text := &equal, comparedLoad
		if i%4 == 3 {
			kind, text = &slow, comparedLoad+comparedSlowDisk
		}
		dir := filepath.Join(pool, fmt.Sprint(i))
		etcdbench(t, 0, "run", scenarioFile(t, text), "--out", dir)
		*kind = append(*kind, dir)
	}

	random := rand.New(rand.NewPCG(1, 2))
	shuffle := func(dirs []string) {
		random.Shuffle(len(dirs), func(i, j int) { dirs[i], dirs[j] = dirs[j], dirs[i] })
	}
	exits := map[int]int{}
	for range draws {
		shuffle(equal)
		code, said := decision(t, "compare", sideOf(t, equal[:5]), sideOf(t, equal[5:10]))
		if exits[code]++; code != 0 && exits[code] == 1 {
			t.Logf("the first exit %d between equal set-ups:\n%s", code, said)
		}
	}
	caught := 0
	for range 10 {
		shuffle(equal)
		shuffle(slow)
		if code, said := decision(t, "compare", sideOf(t, equal[:5]), sideOf(t, slow[:5])); code == 1 {
			caught++
		} else {
			t.Errorf("it missed the slower disk:\n%s", said)
		}
	}
	t.Logf("of %d comparisons of equal set-ups %d exit 1 and %d exit 4; the slower disk is caught in %d of 10",
		draws, exits[1], exits[4], caught)
	if exits[1] > draws/20 || exits[4] > 3*draws/20 || exits[0]+exits[1]+exits[4] < draws {
		t.Errorf("the exit codes are %v; at most 1 in 20 may be 1, and 3 in 20 may be 4", exits)
	}
}

func TestCompareSeesPausedRunsAndABrokenExpectation(t *testing.T) {
	needsLong(t)
	scenario := scenarioFile(t, comparedLoad+"expect: [{metric: db-size.max, max: 32MiB}]\n")
	repeat := func(dir, times string, flags ...string) string {
		decision(t, append([]string{"run", scenario, "--repeat", times, "--out", dir}, flags...)...)
		return dir
	}
	root := keptOnFailure(t)
	old := repeat(filepath.Join(root, "old"), "5")
	repeat(filepath.Join(root, "new", "plain"), "3")
	repeat(filepath.Join(root, "new", "paused"), "2", "--set", "faults=[{type: pause, member: m0, at: 500ms, for: 1200ms}]")
	wantDecision(t, 4, "in 2 of 5 new ones", "compare", old, filepath.Join(root, "new"))

	preloaded := repeat(filepath.Join(root, "preloaded"), "5", "--set", "cluster.preload={size: 64MiB}")
	wantDecision(t, 1, "5 of 5 new runs broke an expectation", "compare", old, preloaded)
}

func TestASweepCountsBothClustersOfARun(t *testing.T) {
	testutil.NeedsEtcd(t)
	scenario := scenarioFile(t, `{duration: 1s, cluster: {members: 1}, expect: [],
workloads: [{type: lease-heartbeats, nodes: 100}, {type: event-storm, rate: 90}]}`)
	// One run a side cannot tell, however busy the machine is.
	cmd := exec.CommandContext(t.Context(), "etcdbench", "sweep", scenario, "--json", "--out", keptOnFailure(t),
		"--vary", "cluster.events=null,{members: 1}", "--baseline", "null", "--repeat", "1")
	output, _ := cmd.Output()
	var answer struct{ Comparisons []compare.Comparison }
	testutil.Must(t, json.Unmarshal(output, &answer))
	both := map[string]compare.Change{}
	for _, c := range answer.Comparisons[0].Scenarios[0].Changes {
		if c.Scope == "" && c.Old != nil && c.New != nil {
			both[c.Metric] = c
		}
	}
	if offered := both["offered"]; offered.New == nil || math.Abs(offered.New.Median-offered.Old.Median) > 5 {
		t.Errorf("the load of two clusters is not that of one:\n%s", output)
	}
	if !both["latency.p99"].Gates || !both["throughput"].Gates || !both["error-rate"].Gates {
		t.Errorf("a gating metric is not on both sides:\n%s", output)
	}
}
