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
)

// A saved scenario must plan the same traffic in a later release.
func TestDefaultPlansStayTheSame(t *testing.T) {
	for kind, want := range map[*Type]string{&eventStormType: "182b3378e94efaa8", &reportFloodType: "86c1bfa28d49d38"} {
		sum := fnv.New64a()
		population, load := planOf(kind.Defaults(), 7, 10_000)
		for _, op := range append(population, load...) {
			_, _ = fmt.Fprintln(sum, op.kind, op.object.number, op.object.name, op.size)
		}
		if got := fmt.Sprintf("%x", sum.Sum64()); got != want {
			t.Errorf("the plan of %s has the sum %s, want %s", kind.Name, got, want)
		}
	}
}

// passed plans count operations, one each step, and returns those that are sent.
func passed(settings Settings, count int, step time.Duration) []operation {
	var load []operation
	if p, isThrottled := newPattern(Spec{Name: "w", Settings: settings}.parts()[0], 0, 1).(throttled); isThrottled {
		for i := range count {
			if op, sent := p.nextAt(time.Duration(i) * step); sent {
				load = append(load, op)
			}
		}
	}
	return load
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
			source, _, _ := strings.Cut(op.object.name, ".")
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
	storm := &eventStormSettings{Rate: steady(5000), TTL: time.Hour, Size: 100, Sources: 3, SpamBurst: 5, SpamRefill: time.Hour}
	l, rec := connect(t, Config{Workloads: []Spec{{Name: "w", Settings: storm}}, Duration: 100 * time.Millisecond})
	l.Run(t.Context(), rec.Now())
	l.Drain(t.Context(), 0)
	endings := map[history.Ending]int{}
	for _, op := range recorded[*history.Operation](rec) {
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
		_, rec := connect(t, Config{Workloads: []Spec{{Name: "w", Settings: storm}}})
		grants := map[string]int{}
		for _, call := range recorded[*history.Call](rec) {
			if call.Request.Grant != nil {
				grants[shapeOf(call.Request)]++
			}
		}
		if !maps.Equal(grants, c.want) {
			t.Errorf("%+v: got %v", c, grants)
		}
	}
}

func TestEventStormProblems(t *testing.T) {
	for want, s := range map[string]*eventStormSettings{
		"lease-reuse: has a lease-reuse that is not": {Rate: steady(1), LeaseReuse: time.Millisecond},
		"lease-reuse: has a lease-reuse, but":        {Rate: steady(1), LeaseReuse: time.Second, LeaseObjects: 1},
		"spam-burst: has a spam filter, which count": {Rate: steady(1), SpamBurst: 25},
		"spam-burst: has a spam filter, which would": {Rate: Pace{Max: true}, Clients: 1, SpamBurst: 25, Sources: 1},
	} {
		wantProblem(t, s, want)
	}
}
