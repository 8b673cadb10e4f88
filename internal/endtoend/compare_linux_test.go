package endtoend

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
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

func TestCompareCatchesASlowerDiskAndDoesNotCryWolf(t *testing.T) {
	needsLong(t)
	needsDiskFaults(t)
	pool := keptOnFailure(t)
	var equal, slow []string
	// Every third run is slow, so that the machine's drift hits both kinds alike.
	for i := range 24 {
		kind, text := &equal, comparedLoad
		if i%3 == 2 {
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
	side := func(dirs []string) string {
		folder := t.TempDir()
		for _, dir := range dirs {
			must(t, os.Symlink(dir, filepath.Join(folder, filepath.Base(dir))))
		}
		return folder
	}
	regressed := func(before, after []string) (bool, []byte) {
		cmd := exec.CommandContext(t.Context(), "etcdbench", "compare", side(before), side(after))
		said, err := cmd.CombinedOutput()
		if code := cmd.ProcessState.ExitCode(); code != 0 && code != 1 {
			t.Fatalf("compare ended with %v:\n%s", err, said)
		}
		return err != nil, said
	}

	var alarms, caught int
	for range 20 {
		shuffle(equal)
		if alarm, said := regressed(equal[:5], equal[5:10]); alarm {
			alarms++
			t.Logf("a false alarm:\n%s", said)
		}
	}
	for range 10 {
		shuffle(equal)
		shuffle(slow)
		if alarm, said := regressed(equal[:5], slow[:5]); alarm {
			caught++
		} else {
			t.Errorf("it missed the slower disk:\n%s", said)
		}
	}
	t.Logf("%d false alarms in 20, and the slower disk caught in %d of 10", alarms, caught)
	if alarms > 1 {
		t.Error("more than one comparison of equal set-ups cried wolf")
	}
}
