package apimix

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/load"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/loadtest"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// runMix sends a number of requests, whatever time that takes, and reads the final state.
func runMix(t *testing.T, config load.Config, requests int, change func(*Settings)) *loadtest.Recorder {
	t.Helper()
	settings := &Settings{
		Rate: pace.Pace{Max: true}, Clients: 4, Keys: 16, Size: 64, Edges: 0.3, Timeout: 30 * time.Second,
		Leases: 8, TTL: 2 * time.Second, Streams: 3, Watches: 4, Churn: 100, Progress: 20,
	}
	change(settings)
	config.Workloads = []plan.Workload{{
		Name: "w", End: time.Hour, NewPattern: func(e plan.Env) plan.Pattern { return Plan(settings, e) },
		Shapes: []plan.Shape{{Resource: plan.Resource{Path: "mix"}, Pace: settings.Rate, Clients: 4, Objects: 16, Size: 64}},
	}}
	config.Duration, config.Seed = time.Hour, 1
	config.Members = []control.Member{{Name: "m0", Endpoint: loadtest.StartEtcd(t)}}
	rec := loadtest.NewRecorder()
	l, err := load.Connect(config, rec)
	testutil.Must(t, err)
	t.Cleanup(l.Close)
	testutil.Must(t, l.Populate(t.Context()))
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { l.Run(ctx, rec.Now()) })
	testutil.Eventually(t, "the requests and many watches are made", func() bool {
		return len(loadtest.Recorded[*history.Operation](rec)) >= requests && len(loadtest.Recorded[*history.WatchCall](rec)) >= requests/10
	})
	stop()
	running.Wait()
	l.Drain(t.Context(), 0)
	testutil.Must(t, l.ReadFinalState(t.Context(), []string{"m0"}))
	l.Close()
	return rec
}

func refusals(rec *loadtest.Recorder) []string {
	seen := map[string]bool{}
	for _, answer := range loadtest.Recorded[*history.Answer](rec) {
		if answer.Error != "" {
			seen[strings.TrimPrefix(answer.Error, "etcdserver: ")] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestAPIMixMeetsEveryRefusalAndPassesTheChecker(t *testing.T) {
	rec := runMix(t, load.Config{}, 6000, func(s *Settings) {
		s.Requests = someOfEach
		s.Requests.Grant = 40
	})
	want := []string{
		"duplicate key given in txn request", "invalid sort option", "key is not provided", "key not found",
		"lease already exists", "lease is provided", "mvcc: required revision has been compacted",
		"mvcc: required revision is a future revision", "request is too large", "requested lease not found",
		"too large lease TTL", "too many operations in txn request", "value is provided",
	}
	if got := refusals(rec); !slices.Equal(got, want) {
		t.Errorf("etcd refused with %q, want %q", got, want)
	}
	kinds := map[string]bool{}
	for _, op := range loadtest.Recorded[*history.Operation](rec) {
		if kinds[op.Kind] = true; op.Ending != history.Completed {
			t.Fatalf("an answer that etcd owes counts as an error: %+v", op)
		}
	}
	if len(kinds) != len(someOfEach.kinds()) {
		t.Errorf("only %v were sent", kinds)
	}
	cluster := &history.Cluster{Members: []history.Member{{Name: "m0"}}}
	report, err := checker.Check(t.Context(), history.Of(append([]history.Record{cluster}, loadtest.Recorded[history.Record](rec)...)))
	if testutil.Must(t, err); report.Verdict != checker.OK {
		t.Errorf("%s: %+v", report.Verdict, report.Violations)
	}
}

func TestAPIMixSendsOnlyWhatItIsAskedFor(t *testing.T) {
	rec := runMix(t, load.Config{}, 500, func(s *Settings) {
		s.Requests, s.Options, s.Invalid = requestWeights{Put: 1, Txn: 3}, []option{"none"}, []flaw{"none"}
	})
	if got := refusals(rec); len(got) > 0 {
		t.Errorf("valid requests were refused: %q", got)
	}
	for _, answer := range loadtest.Recorded[*history.WatchAnswer](rec) {
		if slices.ContainsFunc(answer.Events, func(e history.Event) bool { return e.Delete || e.Prev != nil }) {
			t.Fatalf("a delete, or a previous value: %+v", answer)
		}
	}
}

func TestAPIMixKeepsToItsOwnOnASharedCluster(t *testing.T) {
	const prefix, firstLease = "/guest/", 1 << 40
	rec := runMix(t, load.Config{Prefix: prefix, Guest: true, FirstLease: firstLease}, 2000, func(s *Settings) { s.Edges = 0.8 })
	inside := func(key, end string) {
		if key != "" && !strings.HasPrefix(key, prefix) || end != "" && (end < prefix || end > etcdclient.Below(prefix).End) {
			t.Fatalf("%q..%q is not below the prefix", key, end)
		}
	}
	var visit func(history.Request)
	visit = func(r history.Request) {
		switch lease := cmp.Or(r.Revoke, r.KeepAlive, r.TimeToLive); {
		case r.Compact != nil:
			t.Fatal("it compacted")
		case r.Range != nil:
			inside(r.Range.Key, r.Range.End)
		case r.Put != nil:
			inside(r.Put.Key, "")
		case r.Delete != nil:
			inside(r.Delete.Key, r.Delete.End)
		case r.Txn != nil:
			for _, part := range slices.Concat(r.Txn.Then, r.Txn.Else) {
				visit(part)
			}
		case lease != nil && lease.Lease>>20 != firstLease>>20, r.Grant != nil && r.Grant.Lease>>20 != firstLease>>20:
			t.Fatalf("a lease that is not the run's: %+v %+v", lease, r.Grant)
		}
	}
	for _, call := range loadtest.Recorded[*history.Call](rec) {
		visit(call.Request)
	}
}
