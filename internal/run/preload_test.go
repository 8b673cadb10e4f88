package run

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// populated is a plan with a population that is just large enough to be preloaded. The member gets
// what edit makes of it.
func populated(t *testing.T, edit func(cluster.Population) cluster.Population, overrides ...string) Plan {
	t.Helper()
	testutil.NeedsEtcd(t)
	plan := newPlan(t, append(overrides, "duration=100ms", "cluster.flags={unsafe-no-fsync: true}",
		"workloads=[{type: pod-churn, pods: 25001, size: 256, rate: 500}]")...)
	plan.StartPopulated = func(ctx context.Context, rec history.Recorder, p cluster.Population) (cluster.Cluster, error) {
		config := local.Config{Settings: plan.Scenario.Cluster, LogDir: t.TempDir(), Recorder: rec, Population: edit(p)}
		return local.Start(ctx, config)
	}
	return plan
}

func unedited(p cluster.Population) cluster.Population { return p }

// oneBitFlipped changes a value that the load does not come to.
type oneBitFlipped struct{ cluster.Population }

func (p oneBitFlipped) All(yield func(*mvccpb.KeyValue) bool) {
	left := p.Keys() / 2
	for kv := range p.Population.All {
		if left--; left == 0 {
			kv.Value[0] ^= 1
		}
		if !yield(kv) {
			return
		}
	}
}

func TestTheCheckerKnowsEachPreloadedObject(t *testing.T) {
	for want, edit := range map[checker.Verdict]func(cluster.Population) cluster.Population{
		checker.OK:       unedited,
		checker.Violated: func(p cluster.Population) cluster.Population { return oneBitFlipped{p} },
	} {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			plan := populated(t, edit)
			o := mustRecord(t.Context(), t, plan)
			if o.aborts != nil || o.calls[history.PurposePopulate] > 6300 {
				t.Errorf("it took %d calls, and ended with %q", o.calls[history.PurposePopulate], o.aborts)
			}
			report, err := checker.Check(t.Context(), history.Open(filepath.Join(plan.Dir, history.FileName)))
			testutil.Must(t, err)
			if report.Verdict != want {
				t.Errorf("got %+v", report)
			}
		})
	}
}

func TestAPreloadStopsAtTheQuota(t *testing.T) {
	o := mustRecord(t.Context(), t, populated(t, unedited, "cluster.quota=1MiB"))
	if len(o.aborts) != 1 || !strings.Contains(o.aborts[0], "does not fit into the quota of 1MiB") {
		t.Errorf("it ended with %q", o.aborts)
	}
}
