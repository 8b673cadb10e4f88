package workload

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/load"
	"github.com/etcdbench/etcdbench/internal/load/loadtest"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// connect returns a load of some workloads on a new member, with its population written.
func connect(t *testing.T, config load.Config, specs ...Spec) (*load.Load, *loadtest.Recorder) {
	t.Helper()
	for _, spec := range specs {
		config.Workloads = append(config.Workloads, spec.Plan(config.Duration))
	}
	if config.Members == nil {
		config.Members = []control.Member{{Name: "m0", Endpoint: loadtest.StartEtcd(t)}}
	}
	rec := loadtest.NewRecorder()
	l, err := load.Connect(config, rec)
	testutil.Must(t, err)
	t.Cleanup(l.Close)
	testutil.Must(t, l.Populate(t.Context()))
	return l, rec
}

func allFour() []Spec {
	return []Spec{
		{Name: "pods", Settings: &podChurnSettings{Pods: 10, Size: 2943, Rate: pace.Steady(100)}},
		{Name: "events", Settings: &eventStormSettings{TTL: time.Second, Size: 650, Bumps: 0.3, Rate: pace.Steady(50)}},
		{Name: "nodes", Settings: &heartbeatSettings{Nodes: 10, Interval: time.Second / 2, Grace: time.Minute}},
		{Name: "reports", At: time.Second / 2, Settings: &reportFloodSettings{Reports: 3, Size: 3 << 19 / 2, Rate: pace.Steady(10)}},
	}
}

func TestTrafficIsTheAPIServers(t *testing.T) {
	l, rec := connect(t, load.Config{Duration: time.Second}, allFour()...)
	start := rec.Now()
	l.Run(t.Context(), start)
	l.Drain(t.Context(), 0)

	shapes := map[string]bool{}
	for _, call := range loadtest.Recorded[*history.Call](rec) {
		if call.Purpose == history.PurposeLoad {
			shapes[call.Workload+" "+loadtest.ShapeOf(call.Request)] = true
		}
	}
	want := []string{
		"events create", "events get", "events grant 2", "events update", "nodes update",
		"pods create", "pods delete", "pods get", "pods update", "reports update",
	}
	if got := slices.Sorted(maps.Keys(shapes)); !slices.Equal(got, want) {
		t.Errorf("the requests are\n%q, want\n%q", got, want)
	}

	counts := map[string]int{}
	for _, op := range loadtest.Recorded[*history.Operation](rec) {
		counts[op.Workload]++
		early := op.Started < op.Due || (op.Workload == "reports" && op.Due < start+time.Second/2)
		if op.Ending != history.Completed || op.Unchanged || early {
			t.Errorf("%+v", op)
		}
	}
	if want := map[string]int{"pods": 100, "events": 50, "nodes": 20, "reports": 5}; !maps.Equal(counts, want) {
		t.Errorf("the operations are %v, want %v", counts, want)
	}

	testutil.Eventually(t, "an event expires", func() bool {
		return slices.ContainsFunc(loadtest.Recorded[*history.WatchAnswer](rec), func(a *history.WatchAnswer) bool {
			return len(a.Events) > 0 && a.Events[0].Delete && strings.HasPrefix(a.Events[0].KV.Key, "/registry/events/events/")
		})
	})
}

// loadAnswers returns the replies to the workloads' own calls.
func loadAnswers(rec *loadtest.Recorder) (calls []*history.Call, replies []history.Response) {
	byID := map[uint64]*history.Call{}
	for _, call := range loadtest.Recorded[*history.Call](rec) {
		byID[call.ID] = call
	}
	for _, answer := range loadtest.Recorded[*history.Answer](rec) {
		if call := byID[answer.Call]; call != nil && call.Purpose == history.PurposeLoad {
			calls, replies = append(calls, call), append(replies, answer.Response)
		}
	}
	return calls, replies
}

func TestListStorm(t *testing.T) {
	storm := func(limit int) Spec {
		return Spec{Name: "lists", Settings: &listStormSettings{Resource: "pods", Rate: pace.Steady(1), Limit: limit, Size: 100}}
	}
	others := Spec{Name: "others", At: time.Second, Settings: &podChurnSettings{Pods: 7, Size: 1000, Rate: pace.Steady(1)}}
	for name, c := range map[string]struct {
		workloads []Spec
		pages     []int
	}{
		"paged":          {[]Spec{storm(400)}, []int{400, 400, 200}},
		"whole":          {[]Spec{storm(0)}, []int{1000}},
		"beside writers": {[]Spec{storm(5), others}, []int{5, 2}},
	} {
		l, rec := connect(t, load.Config{Duration: time.Second / 4}, c.workloads...)
		l.Run(t.Context(), rec.Now())
		l.Drain(t.Context(), 0)
		calls, replies := loadAnswers(rec)
		var pages []int
		for i, reply := range replies {
			pages = append(pages, len(reply.KVs))
			if pinned := calls[i].Request.Range.Revision; (i == 0) != (pinned == 0) || (i > 0 && pinned != replies[0].Revision) {
				t.Errorf("%s: page %d is at revision %d", name, i, pinned)
			}
		}
		if operations := loadtest.Recorded[*history.Operation](rec); !slices.Equal(pages, c.pages) || len(operations) != 1 || operations[0].Write {
			t.Errorf("%s: pages of %v in %d operations, want %v in one read", name, pages, len(operations), c.pages)
		}
	}
}

func TestContendersConflictAndStillWin(t *testing.T) {
	settings := &contentionSettings{Keys: 1, Writers: 8, Rate: pace.Steady(200), Size: 100}
	l, rec := connect(t, load.Config{Duration: time.Second / 2}, Spec{Name: "w", Settings: settings})
	l.Run(t.Context(), rec.Now())
	l.Drain(t.Context(), 0)
	swaps := map[bool]int{}
	calls, replies := loadAnswers(rec)
	for i, reply := range replies {
		if calls[i].Request.Txn != nil {
			swaps[reply.Succeeded]++
		}
	}
	if swaps[true] != 100 || swaps[false] < 20 {
		t.Errorf("%d swaps won and %d lost", swaps[true], swaps[false])
	}
}

func TestElectionOnRealEtcd(t *testing.T) {
	settings := &electionSettings{Locks: 2, Candidates: 2, LeaseDuration: time.Hour, RenewDeadline: time.Minute, RetryPeriod: 20 * time.Millisecond}
	l, rec := connect(t, load.Config{Duration: time.Hour}, Spec{Name: "w", Settings: settings})
	ctx, stop := context.WithCancel(t.Context())
	counts := func() map[string]int {
		counts := map[string]int{}
		for _, op := range loadtest.Recorded[*history.Operation](rec) {
			counts[op.Kind]++
		}
		return counts
	}
	var running sync.WaitGroup
	running.Go(func() { l.Run(ctx, rec.Now()) })
	testutil.Eventually(t, "the locks are renewed and observed", func() bool { return counts()["renew"] >= 10 && counts()["observe"] >= 5 })
	stop()
	running.Wait()
	l.Drain(t.Context(), 0)
	calls, replies := loadAnswers(rec)
	for i, reply := range replies {
		if shape := loadtest.ShapeOf(calls[i].Request); shape != "get" && (shape != "update" || !reply.Succeeded) {
			t.Errorf("%s, which succeeded: %t", shape, reply.Succeeded)
		}
	}
	if counts()["acquire"] > 0 || len(loadtest.Recorded[*history.Leadership](rec)) > 0 {
		t.Errorf("a rival went for a lock that was held: %v", counts())
	}
}
