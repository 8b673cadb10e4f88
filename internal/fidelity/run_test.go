package fidelity

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/cluster/local/kubeapiserver"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestMain(m *testing.M) {
	etcdbin.ServeIfMember()
	m.Run()
}

func kubeAPIServer(tb testing.TB) string {
	tb.Helper()
	testutil.NeedsEtcd(tb)
	return testutil.KubeAPIServer(tb)
}

// A pattern is a workload whose objects have their default size.
type pattern struct {
	name, settings string
	// keys starts those of its objects.
	keys string
	// checkers are the shapes that only the checker causes.
	checkers []shape
}

func (p pattern) exempts(s shape) bool { return slices.Contains(p.checkers, s) }

// Heartbeats and reports come faster than by default, so that in a few seconds the
// database grows by far more than its unit, a page, and than a real server's own writes.
// Seconds lie between an object's writes, as in a cluster: a real server reads the object
// again if its cache has not had the time to see the last one.
var patterns = []pattern{
	{"pod-churn", "pods: 250, rate: 100", "/registry/pods/", nil},
	{"event-storm", "rate: 200", "/registry/events/", []shape{checkersWatch, checkersAPIWatch}},
	{"lease-heartbeats", "nodes: 1000, rate: 200", "/registry/leases/kube-node-lease/", nil},
	{"crd-report-flood", "reports: 100, rate: 20", "/registry/wgpolicyk8s.io/policyreports/", nil},
}

// A trial is one run of a pattern on one member.
type trial struct {
	pattern
	duration time.Duration
	// apiServer is the path of a real one, or empty for the imitation.
	apiServer string
	// relay, if set, gives the endpoint at which the API server reaches the member.
	relay func(endpoint string) string
	// begin is called before the load's first request, and finish after its last answer.
	begin, finish func()
}

// relayed is a cluster as its API servers see it.
type relayed struct {
	cluster.Cluster
	member control.Member
}

func (r relayed) Members() []control.Member { return []control.Member{r.member} }

func (tr trial) reach(c cluster.Cluster) cluster.Cluster {
	if tr.relay == nil {
		return c
	}
	member := c.Members()[0]
	member.Endpoint = tr.relay(member.Endpoint)
	return relayed{c, member}
}

// run fails the test unless every operation succeeded.
func (tr trial) run(tb testing.TB) *results.Result {
	tb.Helper()
	via, dir := "etcd", tb.TempDir()
	if tr.apiServer != "" {
		via = "api"
	}
	file := filepath.Join(tb.TempDir(), tr.name+".yaml")
	text := fmt.Sprintf("{seed: 1, duration: %v, cluster: {members: 1}, workloads: [{type: %s, via: %s, %s}]}", tr.duration, tr.name, via, tr.settings)
	testutil.Must(tb, os.WriteFile(file, []byte(text), 0o600))
	scenario, err := scenarios.Load(file)
	testutil.Must(tb, err)

	plan := run.Plan{Scenario: scenario, Dir: dir}
	plan.Start = func(ctx context.Context, rec history.Recorder) (cluster.Cluster, error) {
		c, err := local.Start(ctx, local.Config{Settings: scenario.Cluster, LogDir: dir, Recorder: rec})
		if err != nil || tr.apiServer != "" {
			return c, err
		}
		return tr.reach(c), nil
	}
	if tr.apiServer != "" {
		plan.StartControlPlane = func(ctx context.Context, storage cluster.Storage) (cluster.APIServerSet, error) {
			storage.Main = tr.reach(storage.Main)
			return kubeapiserver.Start(ctx, kubeapiserver.Config{Binary: tr.apiServer, Scenario: scenario, Storage: storage, LogDir: dir})
		}
	}
	plan.Observe = func(record history.Record) {
		switch phase, isPhase := record.(*history.Phase); {
		case !isPhase || tr.begin == nil:
		case phase.Name == history.PhaseLoad:
			tr.begin()
		case phase.Name == history.PhaseClosing:
			tr.finish()
		}
	}
	result, err := judge.Run(tb.Context(), tb.Context(), plan)
	testutil.Must(tb, err)
	if result.Outcome != results.Pass || result.Metrics["errors"] > 0 {
		tb.Fatalf("%s via %s: %s with %v errors: %q", tr.name, via, result.Outcome, result.Metrics["errors"], result.Reasons)
	}
	return result
}
