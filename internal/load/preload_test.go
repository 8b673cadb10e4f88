package load

import (
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

func TestWhatIsPreloaded(t *testing.T) {
	const above, last = 250, 100
	part := func(name string, objects int, edit func(*plan.Shape)) plan.Workload {
		shape := plan.Shape{Resource: plan.Pods, Objects: objects, Size: 100}
		if edit != nil {
			edit(&shape)
		}
		return updates(name, 1, shape)
	}
	compacted := part("compacted", 1, nil)
	compacted.NewPattern = func(plan.Env) plan.Pattern {
		return plan.Pattern{Compacted: plan.Creates(plan.NewObjects("old-", 1), 100)}
	}
	large := part("a", 300, nil)
	for name, c := range map[string]struct {
		workloads []plan.Workload
		keys      int64
		// sent counts the objects of each part that are left for etcd.
		sent []int
	}{
		"a small population": {workloads: []plan.Workload{part("a", above, nil)}},
		"all but the last":   {[]plan.Workload{large, part("b", 30, nil)}, 230, []int{70, 30}},
		"a key only once":    {[]plan.Workload{large, large}, 300, []int{0, 100}},
		"none that expires": {
			[]plan.Workload{part("b", 30, func(s *plan.Shape) { s.TTL = 1 }), large}, 200, []int{30, 100},
		},
		"no lock": {
			[]plan.Workload{part("b", 30, func(s *plan.Shape) { s.Locks = 30 }), large}, 200, []int{30, 100},
		},
		"none that etcd may refuse": {
			workloads: []plan.Workload{part("a", 300, func(s *plan.Shape) { s.Largest = 2 << 20 })},
		},
		"none before a compaction": {workloads: []plan.Workload{large, compacted}},
	} {
		var keys int64
		var sent []int
		if p := planPreload(Config{Workloads: c.workloads}, above, last); p != nil {
			for range p.All {
				keys++
			}
			for _, pattern := range p.patterns {
				sent = append(sent, len(slices.Collect(pattern.Population)))
			}
		}
		if keys != c.keys || !slices.Equal(sent, c.sent) {
			t.Errorf("%s: %d keys are preloaded, and %v are sent", name, keys, sent)
		}
	}
}
