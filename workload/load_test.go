package workload

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func allFour() []Spec {
	return []Spec{
		{Name: "pods", Settings: &podChurnSettings{Pods: 10, Size: 2943, Rate: steady(100)}},
		{Name: "events", Settings: &eventStormSettings{TTL: time.Second, Size: 650, Bumps: 0.3, Rate: steady(50)}},
		{Name: "nodes", Settings: &heartbeatSettings{Nodes: 10, Interval: time.Second / 2, Grace: time.Minute}},
		{Name: "reports", At: time.Second / 2, Settings: &reportFloodSettings{Reports: 3, Size: 3 << 19 / 2, Rate: steady(10)}},
	}
}

func TestTrafficIsTheAPIServers(t *testing.T) {
	l, rec := connect(t, Config{Workloads: allFour(), Duration: time.Second})
	start := rec.Now()
	l.Run(t.Context(), start)
	l.Drain(t.Context(), 0)

	shapes := map[string]bool{}
	for _, call := range recorded[*history.Call](rec) {
		if call.Purpose == history.PurposeLoad {
			shapes[call.Workload+" "+shapeOf(call.Request)] = true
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
	for _, op := range recorded[*history.Operation](rec) {
		counts[op.Workload]++
		early := op.Started < op.Due || (op.Workload == "reports" && op.Due < start+time.Second/2)
		if op.Ending != history.Completed || op.Unchanged || early {
			t.Errorf("%+v", op)
		}
	}
	if want := map[string]int{"pods": 100, "events": 50, "nodes": 20, "reports": 5}; !maps.Equal(counts, want) {
		t.Errorf("the operations are %v, want %v", counts, want)
	}

	eventually(t, "an event expires", func() bool {
		return slices.ContainsFunc(recorded[*history.WatchAnswer](rec), func(a *history.WatchAnswer) bool {
			return len(a.Events) > 0 && a.Events[0].Delete && strings.HasPrefix(a.Events[0].KV.Key, "/registry/events/events/")
		})
	})
}

func TestLatePacerSkipsNothing(t *testing.T) {
	l, rec := connect(t, Config{Workloads: allFour()[:1], Duration: 2 * time.Second})
	start := rec.Now() - 2*time.Second
	l.Run(t.Context(), start)
	l.Drain(t.Context(), 0)
	var due []time.Duration
	for _, op := range recorded[*history.Operation](rec) {
		due = append(due, op.Due-start)
	}
	if slices.Sort(due); !slices.Equal(due, slices.Collect(steady(100).schedule(2*time.Second, 0))) {
		t.Errorf("the operations were due at %v", due)
	}
}

func TestOperationPastItsDeadlineIsNotSent(t *testing.T) {
	l, rec := connect(t, Config{Workloads: allFour()[:1], Duration: time.Second})
	l.Run(t.Context(), rec.Now()-writeDeadline-time.Second)
	l.Drain(t.Context(), 0)
	operations := recorded[*history.Operation](rec)
	if len(operations) != 100 || slices.ContainsFunc(operations, func(op *history.Operation) bool { return op.Ending != history.Expired }) {
		t.Errorf("%d operations, the first %+v", len(operations), operations[0])
	}
}

func TestDeleteOfNothingIsNoChange(t *testing.T) {
	l, rec := connect(t, Config{Workloads: allFour()[:1]})
	l.drivers[0].submit(newJob(operation{kind: "delete", object: &object{name: "ns/never-made"}, do: remove}, rec.Now()))
	l.Drain(t.Context(), 0)
	if op := recorded[*history.Operation](rec)[0]; op.Ending != history.Completed || !op.Unchanged {
		t.Errorf("%+v", op)
	}
}

func TestClosedLoopKeepsToItsClients(t *testing.T) {
	storm := &eventStormSettings{TTL: time.Hour, Size: 650, Rate: Pace{Max: true}, Clients: 3}
	l, rec := connect(t, Config{Workloads: []Spec{{Name: "w", Settings: storm}}, Duration: time.Hour})
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		until(ctx, func() bool { return len(recorded[*history.Operation](rec)) >= 200 })
	}()
	l.Run(ctx, rec.Now())
	l.Drain(t.Context(), 0)
	operations, most := recorded[*history.Operation](rec), 0
	for _, op := range operations {
		underWay := 0
		for _, other := range operations {
			if other.Due <= op.Due && op.Due < other.Time {
				underWay++
			}
		}
		most = max(most, underWay)
	}
	if most != 3 {
		t.Errorf("at most %d operations were under way, want 3", most)
	}
}

func TestOversizedPopulationIsReported(t *testing.T) {
	flood := Spec{Name: "big", Settings: &reportFloodSettings{Reports: 1, Size: 1800 << 10}}
	l, err := Connect(Config{Workloads: []Spec{flood}, Members: []Member{{"m0", startEtcd(t)}}}, &recorder{started: time.Now()})
	testutil.Must(t, err)
	defer l.Close()
	if err := l.Populate(t.Context()); err == nil || !strings.Contains(err.Error(), `"big"`) || !strings.Contains(err.Error(), "too large") {
		t.Errorf("Populate returned %v", err)
	}
}

func TestOccupiedPrefixIsRefused(t *testing.T) {
	config := Config{Workloads: allFour()[:1], Members: []Member{{"m0", startEtcd(t)}}, Prefix: "/mine/"}
	connect(t, config)
	l, err := Connect(config, &recorder{started: time.Now()})
	testutil.Must(t, err)
	defer l.Close()
	if err := l.Populate(t.Context()); err == nil || !strings.Contains(err.Error(), `10 keys below "/mine/"`) {
		t.Errorf("Populate returned %v", err)
	}
}

func TestFinalStateIsListedWholeInBoundedPages(t *testing.T) {
	l, rec := connect(t, Config{Workloads: []Spec{
		{Name: "reports", Settings: &reportFloodSettings{Reports: 20, Size: 1 << 20}},
		{Name: "nodes", Settings: &heartbeatSettings{Nodes: 50, Interval: time.Second}},
	}})
	testutil.Must(t, l.ReadFinalState(t.Context(), []string{"m0"}))
	calls := map[uint64]*history.Call{}
	for _, call := range recorded[*history.Call](rec) {
		calls[call.ID] = call
	}
	var pages []int
	hashed := false
	for _, answer := range recorded[*history.Answer](rec) {
		if call := calls[answer.Call]; call.Purpose == history.PurposeClosing {
			hashed = hashed || answer.Response.Hash != 0
			if call.Request.Range != nil && call.Request.Range.End != "" {
				pages = append(pages, len(answer.Response.KVs))
			}
		}
	}
	if !slices.Equal(pages, []int{50, 8, 8, 4}) || !hashed {
		t.Errorf("the pages hold %v keys; hashed: %t", pages, hashed)
	}
}

// The second member is a cluster of its own, and so never reaches the revision of the first.
func TestAMemberThatHasDivergedIsNotAwaited(t *testing.T) {
	t.Parallel()
	ahead, behind := startEtcd(t), startEtcd(t)
	connect(t, Config{Members: []Member{{"m0", ahead}}, Workloads: []Spec{{Name: "nodes", Settings: &heartbeatSettings{Nodes: 50, Interval: time.Second}}}})
	l, err := Connect(Config{Members: []Member{{"m0", behind}, {"m1", ahead}}}, &recorder{started: time.Now()})
	testutil.Must(t, err)
	defer l.Close()
	if err := l.ReadFinalState(t.Context(), []string{"m0", "m1"}); !errors.Is(err, errFellBehind) || !strings.Contains(err.Error(), "read m0") {
		t.Errorf("the closing phase ended with %v", err)
	}
}
