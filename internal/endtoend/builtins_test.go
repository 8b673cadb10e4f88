package endtoend

import (
	"runtime"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/scenarios"
)

var quorumBuiltIns = []string{
	"three-zones", "one-of-three-down", "two-of-three-down", "two-of-five-down", "three-of-five-down", "even-split",
	"isolated-leader", "bridge", "flapping-link", "slow-disk-follower", "slow-disk-leader", "slow-disk-all",
	"stalled-leader", "power-loss",
}

func needsLong(t *testing.T) {
	if !long() {
		t.Skip("takes minutes; run make test-long")
	}
}

func TestQuorumBuiltInsPass(t *testing.T) {
	needsLong(t)
	several(t, quorumBuiltIns, func(name string) string { return name }, func(t *testing.T, name string) {
		scenario, err := scenarios.Load(name)
		must(t, err)
		if faults.Needs(scenario.Faults)&faults.NeedDisks != 0 && runtime.GOOS != "linux" {
			t.Skip("disk faults need Linux")
		}
		if result := etcdbench(t, 0, "run", name, "--out", keptOnFailure(t)); len(result.Reasons) > 0 {
			t.Error(result.Reasons)
		}
	})
}

// Each case changes a built-in so that etcd behaves otherwise.
func TestQuorumBuiltInsCanFail(t *testing.T) {
	needsLong(t)
	type change struct{ name, set string }
	changes := []change{
		{"one-of-three-down", "faults.down.member=majority"},
		{"two-of-three-down", "faults.down.member=follower"},
		{"even-split", "faults.split.groups=[[m0], [m1, m2, m3]]"},
		{"flapping-link", "cluster.flags.pre-vote=false"},
		{"stalled-leader", "faults.stall.member=follower"},
		{"slow-disk-follower", "faults.disk.member=all"},
	}
	if runtime.GOOS != "linux" {
		changes = changes[:4]
	}
	several(t, changes, func(c change) string { return c.name }, func(t *testing.T, c change) {
		etcdbench(t, 1, "run", c.name, "--set", c.set, "--out", keptOnFailure(t))
	})
}
