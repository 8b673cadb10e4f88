package endtoend

import (
	"path"
	"runtime"
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/workload"
)

func needsLong(t *testing.T) {
	if !long() {
		t.Skip("takes minutes; run make test-long")
	}
}

// An incident's expectations hold only if its symptom shows, and those of its fix only
// if it does not. They run one at a time, since some need the whole machine.
func TestBuiltInsPass(t *testing.T) {
	needsLong(t)
	testutil.NeedsEtcd(t)
	for _, builtIn := range scenarios.BuiltIns() {
		for _, variant := range append([]scenarios.Variant{{}}, builtIn.Variants...) {
			t.Run(path.Join(builtIn.Name, variant.Name), func(t *testing.T) {
				scenario, err := scenarios.LoadVariant(builtIn.Name, variant.Name)
				testutil.Must(t, err)
				if faults.Specs(scenario.Faults).Needs().Has(control.CanHoldDisks) && runtime.GOOS != "linux" {
					t.Skip("disk faults need Linux")
				}
				if slices.ContainsFunc(scenario.Workloads, workload.Spec.ViaAPI) {
					t.Skip("needs a real API server; make test-api runs it")
				}
				if result := etcdbench(t, 0, "run", builtIn.Name, "--variant", variant.Name, "--out", keptOnFailure(t)); len(result.Reasons) > 0 {
					t.Error(result.Reasons)
				}
			})
		}
	}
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
