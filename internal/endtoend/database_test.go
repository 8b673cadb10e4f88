package endtoend

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/results"
)

const listsOfAPreload = `
duration: 2s
cluster:
  preload: %s
workloads:
  - {type: lease-heartbeats, nodes: 10, interval: 1s}
  - {type: list-storm, preloaded: /registry/, rate: 1, limit: 300}
expect:
  - {metric: error-rate, workload: list-storm, max: 0}
  - {metric: start-time, min: 1ms}
`

func wantWithin(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if math.Abs(got-want) > share*want {
		t.Errorf("%s is %.0f, want within %.0f%% of %.0f", what, got, 100*share, want)
	}
}

func wantPreloadAsAsked(t *testing.T, args ...string) {
	t.Helper()
	testutil.NeedsEtcd(t)
	t.Setenv("ETCDBENCH_CACHE", t.TempDir())
	file := scenarioFile(t, fmt.Sprintf(listsOfAPreload, "{size: 16MiB, keys: 2000, fragmentation: 25%}"))
	m := etcdbench(t, 0, append([]string{"run", file, "--out", keptOnFailure(t)}, args...)...).Metrics
	wantWithin(t, "the size", m["db-size.max"], 16<<20, 0.03)
	wantWithin(t, "the size in use", m["db-in-use.max"], 12<<20, 0.03)
	wantWithin(t, "the number of keys", m["keys.end"], 2010, 0)
}

func TestPreloadAsEtcdSeesIt(t *testing.T) { wantPreloadAsAsked(t) }

// A member that joins later must get the preload from its peers, though no entry of
// their raft logs holds it.
var replacingAMember = []string{"--set", "faults=[{type: replace-member}]", "--set", "duration=25s", "--set", "expect=null"}

func TestPreloadReachesANewMember(t *testing.T) {
	needsLong(t)
	wantPreloadAsAsked(t, replacingAMember...)
}

func TestPreloadOnStockBinaries(t *testing.T) {
	for _, binary := range testutil.StockEtcds(t) {
		t.Run(filepath.Base(binary), func(t *testing.T) { wantPreloadAsAsked(t, append(replacingAMember, "--etcd", binary)...) })
	}
}

func TestPreloadOfASnapshot(t *testing.T) {
	const secret = "correct horse battery staple"
	client, err := clientv3.New(clientv3.Config{Endpoints: startSharedCluster(t)[:1], Logger: zap.NewNop()})
	testutil.Must(t, err)
	defer func() { _ = client.Close() }()
	lease, err := client.Grant(t.Context(), 2)
	testutil.Must(t, err)
	for key, options := range map[string][]clientv3.OpOption{
		"/registry/secrets/a": nil, "/etcdbench/taken": nil, "/registry/events/b": {clientv3.WithLease(lease.ID)},
	} {
		_, err = client.Put(t.Context(), key, secret, options...)
		testutil.Must(t, err)
	}
	stream, err := client.Snapshot(t.Context())
	testutil.Must(t, err)
	snapshot, err := io.ReadAll(stream)
	testutil.Must(t, err)
	testutil.Must(t, stream.Close())
	file, out := scenarioFile(t, fmt.Sprintf(listsOfAPreload, "{snapshot: backup.db}")), keptOnFailure(t)
	backup := filepath.Join(filepath.Dir(file), "backup.db")
	testutil.Must(t, os.WriteFile(backup, snapshot, 0o400))

	// The lease runs out under the load, which is no violation.
	etcdbench(t, 0, "run", file, "--out", out, "--set", "duration=5s", "--set", "cluster.members=1")
	if after, _ := os.ReadFile(backup); !bytes.Equal(after, snapshot) {
		t.Error("the snapshot was changed")
	}
	testutil.Must(t, filepath.WalkDir(out, func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(secret)) {
			t.Errorf("%s holds a stored value", path)
		}
		return err
	}))
	etcdbench(t, 0, "run", filepath.Join(out, "scenario.yaml"), "--out", keptOnFailure(t), "--set", "duration=1s")
}

func TestProjectionFromTheFirstTenth(t *testing.T) {
	needsLong(t)
	type shape struct{ name, compaction, workloads string }
	several(t, []shape{
		{"events", "4s", "{type: event-storm, rate: 150, ttl: 15s}"},
		{"events-that-stay", "5s", "{type: event-storm, rate: 150, ttl: 1h}"},
		{"rewrites", "10s", "{type: pod-churn, pods: 200, rate: 80}"},
		{"flood", "8s", "{type: crd-report-flood, reports: 20, size: 50KiB, rate: 20, creates: 50%}"},
		{"no-compaction", "off", "{type: event-storm, rate: 100, ttl: 10s}, {type: lease-heartbeats, nodes: 50, interval: 1s}"},
		{"mix", "12s", "{type: event-storm, rate: 100, ttl: 20s}, {type: pod-churn, pods: 100, rate: 30}, {type: lease-heartbeats, nodes: 50, interval: 1s}, {type: crd-report-flood, reports: 10, size: 20KiB}"},
	}, func(s shape) string { return s.name }, func(t *testing.T, s shape) {
		out := keptOnFailure(t)
		whole := etcdbench(t, 0, "run", "--out", out, scenarioFile(t, fmt.Sprintf(
			"{duration: 60s, cluster: {members: 1, compaction: %s, flags: {unsafe-no-fsync: true}}, workloads: [%s]}", s.compaction, s.workloads)))
		p := firstTenth(t, out, whole).Projection
		if p == nil {
			t.Fatal("there is no projection")
		}
		end := p.Curve[slices.IndexFunc(p.Curve, func(point results.ProjectedSize) bool { return point.Time > 59 })]
		t.Logf("projected %.2f MB for %.1fs, and it ended at %.2f MB", end.Size/1e6, end.Time, whole.Metrics["db-size.end"]/1e6)
		wantWithin(t, "the projected size", end.Size, whole.Metrics["db-size.end"], 0.2)
	})
}

// firstTenth evaluates a saved run as if its history ended after a tenth of the load.
func firstTenth(t *testing.T, dir string, whole *results.Result) *results.Result {
	t.Helper()
	end := whole.Window.Origin + whole.Window.End/10
	result, err := results.Evaluate(func(yield func(history.Record, error) bool) {
		for record, err := range history.Open(filepath.Join(dir, history.FileName)) {
			if err == nil && record.When().Seconds() > end || !yield(record, err) {
				return
			}
		}
	}, whole.Consistency)
	testutil.Must(t, err)
	return result
}
