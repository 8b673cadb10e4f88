package workload

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load"
	"github.com/etcdbench/etcdbench/internal/load/loadtest"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// A saved scenario must plan the same traffic in a later release.
func TestDefaultPlansStayTheSame(t *testing.T) {
	for kind, want := range map[*Type]string{&eventStormType: "182b3378e94efaa8", &reportFloodType: "86c1bfa28d49d38"} {
		sum := fnv.New64a()
		population, timed := planOf(kind.Defaults(), 7, 10_000)
		for _, op := range append(population, timed...) {
			_, _ = fmt.Fprintln(sum, op.Kind, op.Object.Number, op.Object.Name, op.Size)
		}
		if got := fmt.Sprintf("%x", sum.Sum64()); got != want {
			t.Errorf("the plan of %s has the sum %s, want %s", kind.Name, got, want)
		}
	}
}

// passed plans count operations, one each step, and returns those that are sent.
func passed(settings Settings, count int, step time.Duration) (sent []plan.Operation) {
	p := patternsOf(settings, 1)[0]
	for i := range count {
		if op := p.Next(time.Duration(i) * step); !op.Withheld {
			sent = append(sent, op)
		}
	}
	return sent
}

func wantProblem(t *testing.T, settings Settings, want string) {
	t.Helper()
	var got []string
	settings.validate(func(field, problem string) { got = append(got, field+": "+problem) })
	if len(got) != 1 || !strings.HasPrefix(got[0], want) {
		t.Errorf("the problems are %q, want one that starts with %q", got, want)
	}
}

func TestSpamFilter(t *testing.T) {
	for _, c := range []struct {
		burst     int
		refill    time.Duration
		perSource int
	}{{25, 5 * time.Minute, 25}, {25, 3 * time.Second, 28}, {1, 4 * time.Second, 3}} {
		storm := &eventStormSettings{Sources: 4, Bumps: 0.5, SpamBurst: c.burst, SpamRefill: c.refill}
		writes := map[string]int{}
		for _, op := range passed(storm, 10_000, time.Millisecond) {
			source, _, _ := strings.Cut(op.Object.Name, ".")
			writes[source]++
		}
		if got := slices.Collect(maps.Values(writes)); !slices.Equal(got, slices.Repeat([]int{c.perSource}, 4)) {
			t.Errorf("%+v: the writes in 10s are %v", c, writes)
		}
	}
	unfiltered := kinds(passed(&eventStormSettings{Sources: 4, Bumps: 1}, 1000, time.Millisecond))
	if unfiltered["create"] != 4 || unfiltered["bump"] != 996 {
		t.Errorf("without a filter the writes are %v", unfiltered)
	}
}

func TestFilteredEventsAreNotRecorded(t *testing.T) {
	storm := &eventStormSettings{Rate: pace.Steady(5000), TTL: time.Hour, Size: 100, Sources: 3, SpamBurst: 5, SpamRefill: time.Hour}
	l, rec := connect(t, load.Config{Duration: 100 * time.Millisecond}, Spec{Name: "w", Settings: storm})
	l.Run(t.Context(), rec.Now())
	l.Drain(t.Context(), 0)
	endings := map[history.Ending]int{}
	for _, op := range loadtest.Recorded[*history.Operation](rec) {
		endings[op.Ending]++
	}
	if !maps.Equal(endings, map[history.Ending]int{history.Completed: 15}) {
		t.Errorf("the operations ended as %v", endings)
	}
}

func TestLeaseSharing(t *testing.T) {
	for _, c := range []struct {
		objects, events int
		reuse           time.Duration
		want            map[string]int
	}{
		{objects: 1, events: 30, want: map[string]int{"grant 3600": 30}},
		{objects: 10, events: 30, want: map[string]int{"grant 3660": 3}},
		{objects: 0, events: putsPerLease + 1, reuse: time.Hour, want: map[string]int{"grant 7200": 1}},
	} {
		storm := &eventStormSettings{Events: c.events, TTL: time.Hour, Size: 100, LeaseObjects: c.objects, LeaseReuse: c.reuse}
		_, rec := connect(t, load.Config{}, Spec{Name: "w", Settings: storm})
		grants := map[string]int{}
		for _, call := range loadtest.Recorded[*history.Call](rec) {
			if call.Request.Grant != nil {
				grants[loadtest.ShapeOf(call.Request)]++
			}
		}
		if !maps.Equal(grants, c.want) {
			t.Errorf("%+v: got %v", c, grants)
		}
	}
}

func TestEventStormProblems(t *testing.T) {
	for want, s := range map[string]*eventStormSettings{
		"lease-reuse: has a lease-reuse that is not": {Rate: pace.Steady(1), LeaseReuse: time.Millisecond},
		"lease-reuse: has a lease-reuse, but":        {Rate: pace.Steady(1), LeaseReuse: time.Second, LeaseObjects: 1},
		"spam-burst: has a spam filter, which count": {Rate: pace.Steady(1), SpamBurst: 25},
		"spam-burst: has a spam filter, which would": {Rate: pace.Pace{Max: true}, Clients: 1, SpamBurst: 25, Sources: 1},
	} {
		wantProblem(t, s, want)
	}
}

func TestEventsShareLeases(t *testing.T) {
	storm := &eventStormSettings{Events: 2*putsPerLease + 1, TTL: time.Hour, Size: 100, LeaseObjects: putsPerLease}
	_, rec := connect(t, load.Config{}, Spec{Name: "w", Settings: storm})
	puts := map[int64]int{}
	for _, call := range loadtest.Recorded[*history.Call](rec) {
		switch shape := loadtest.ShapeOf(call.Request); {
		case shape == "create":
			puts[call.Request.Txn.Then[0].Put.Lease]++
		case call.Purpose == history.PurposePopulate && shape != "grant 3660":
			t.Errorf("unexpected request: %s", shape)
		}
	}
	var counts []int
	for _, n := range puts {
		counts = append(counts, n)
	}
	if slices.Sort(counts); !slices.Equal(counts, []int{1, 1000, 1000}) || puts[0] > 0 {
		t.Errorf("the puts on each lease are %v", puts)
	}
}
