package endtoend

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/inspect"
	"github.com/etcdbench/etcdbench/internal/inspect/storetest"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

// lastSnapshot runs a scenario whose load is over after some seconds, and inspects what it left.
func lastSnapshot(t *testing.T, scenario string, seconds float64, flags ...string) (report *inspect.Report, dir string) {
	t.Helper()
	dir = keptOnFailure(t)
	loaded, err := scenarios.Load(scenario)
	testutil.Must(t, err)
	args := []string{"run", scenario, "--out", dir, "--set", fmt.Sprintf("duration=%gs", seconds+2), "--set", "cluster.members=1"}
	args = append(args, "--set", fmt.Sprintf("faults.%d={type: snapshot, member: leader, keep: true, at: %gs}", len(loaded.Faults), seconds+1))
	for _, w := range loaded.Workloads {
		args = append(args, "--set", fmt.Sprintf("workloads.%s.for=%gs", w.Name, seconds))
	}
	etcdbench(t, 0, append(args, flags...)...)
	report, err = inspect.Path(t.Context(), filepath.Join(dir, "snapshot.db"), inspect.FileOptions{})
	testutil.Must(t, err)
	return report, dir
}

func wantNear(t *testing.T, what string, got, want float64) {
	t.Helper()
	t.Logf("%s: %.4g for %.4g (%+.1f%%)", what, got, want, 100*(got/want-1))
	if math.Abs(got-want) > 0.1*want {
		t.Errorf("%s is %v, want %v within 10%%", what, got, want)
	}
}

// wantTwinToMatch runs the twin of a report, and inspects it in turn.
func wantTwinToMatch(t *testing.T, original *inspect.Report) {
	t.Helper()
	text, err := original.Twin(1)
	testutil.Must(t, err)
	file := scenarioFile(t, text)
	loaded, err := scenarios.Load(file)
	testutil.Must(t, err)
	twin, _ := lastSnapshot(t, file, loaded.Duration.Seconds())
	var data int64
	for _, r := range original.Resources {
		data += r.Live + *r.History
	}
	compared := 0
	for _, want := range original.Resources {
		if 100*(want.Live+*want.History) <= data {
			continue
		}
		i := slices.IndexFunc(twin.Resources, func(r inspect.Resource) bool { return r.Name == want.Name })
		if compared++; i < 0 {
			t.Fatalf("the twin has no %s", want.Name)
		}
		got := twin.Resources[i]
		wantNear(t, "the count of "+want.Name, float64(got.Objects), float64(want.Objects))
		wantNear(t, "the bytes of "+want.Name, float64(got.Live), float64(want.Live))
		wantNear(t, "the bytes and history of "+want.Name, float64(got.Live+*got.History), float64(want.Live+*want.History))
		wantNear(t, "the write share of "+want.Name, *got.WriteShare, *want.WriteShare)
	}
	if compared < 3 {
		t.Errorf("only %d resources were compared", compared)
	}
}

func TestTwinOfACompactedClusterMatchesIt(t *testing.T) {
	testutil.NeedsEtcd(t)
	original, _ := lastSnapshot(t, scenarioFile(t, `
duration: 3s
workloads:
  - {type: pod-churn, pods: 300, rate: 200}
  - {type: event-storm, rate: 200, events: 2000}
  - {type: lease-heartbeats, nodes: 200, interval: 2s}
  - {type: objects, resource: secrets, encoding: encrypted, objects: 99, rate: 0, sizes: [{size: 1KiB, objects: 98}, {size: 1MiB, objects: 1}]}
faults: [{type: compact, at: 1s}]
`), 3)
	wantTwinToMatch(t, original)
}

func TestTwinHasTheHistoryOfWhatIsGone(t *testing.T) {
	testutil.NeedsEtcd(t)
	s := storetest.New(t, nil)
	each := func(folder string, from, to int, do func(key string)) {
		for i := from; i < to; i++ {
			do(fmt.Sprintf("/registry/%s/some-namespace/object-%05d", folder, i))
		}
	}
	put := func(size int) func(string) {
		return func(key string) { s.Set(key, append([]byte("k8s\x00"), make([]byte, size)...)) }
	}
	remove := func(key string) { s.DeleteRange([]byte(key), nil) }
	each("jobs", 0, 500, put(3000))
	each("pods", 0, 500, put(3000))
	s.CompactAll()
	each("jobs", 0, 500, remove)
	each("pods", 0, 400, remove)
	each("configmaps", 0, 500, put(1000))
	for range 100 {
		each("configmaps", 500, 501, put(100_000))
	}
	each("secrets", 0, 300, put(1000))
	each("secrets", 300, 400, put(100_000))
	each("secrets", 300, 400, remove)
	original, err := inspect.Path(t.Context(), s.Save(), inspect.FileOptions{})
	testutil.Must(t, err)
	wantTwinToMatch(t, original)
}

func TestKubeDatabaseIsCountedAndItsTwinMatchesIt(t *testing.T) {
	original, dir := lastSnapshot(t, scenarioFile(t, `
duration: 8s
workloads:
  - {type: pod-churn, via: api, pods: 200, rate: 60}
  - {type: event-storm, via: api, rate: 40, events: 200}
  - {type: lease-heartbeats, via: api, nodes: 50, interval: 2s}
  - {type: crd-report-flood, via: api, reports: 30, size: 20KiB, rate: 5}
`), 8, "--kube-apiserver", testutil.KubeAPIServer(t))

	listed, closing := map[string]int64{}, map[uint64]bool{}
	for record, err := range history.Open(filepath.Join(dir, history.FileName)) {
		testutil.Must(t, err)
		switch r := record.(type) {
		case *history.Call:
			closing[r.ID] = r.API && r.Purpose == history.PurposeClosing
		case *history.Answer:
			for _, kv := range r.Response.KVs {
				if i := slices.IndexFunc(original.Resources, func(r inspect.Resource) bool { return strings.HasPrefix(kv.Key, r.Prefix) && r.Kubernetes }); closing[r.Call] {
					listed[original.Resources[i].Name]++
				}
			}
		}
	}
	for _, r := range original.Resources {
		if count, asked := listed[r.Name]; asked && count != r.Objects {
			t.Errorf("the API lists %d %s, and inspect counts %d", count, r.Name, r.Objects)
		}
	}
	if len(listed) != 5 || original.Writes.Timed == nil {
		t.Fatalf("the API listed %v, and the writes are %+v", listed, original.Writes)
	}
	compaction, _, both := storetest.Gains(t, filepath.Join(dir, "snapshot.db"))
	wantNear(t, "the promise of a compaction", float64(original.Space.Compaction), float64(compaction))
	wantNear(t, "the promise of a defragmentation after it", float64(original.Space.Both), float64(both))
	wantTwinToMatch(t, original)
}
