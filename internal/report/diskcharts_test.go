package report

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/results"
)

func TestDiskUseIsDrawnWithItsLimits(t *testing.T) {
	member := func(name string, limit float64) results.MemberTrace {
		m := results.MemberTrace{Name: name, IOPS: results.DiskTrace{Used: []results.Reading{{End: 10, Value: 400}}}}
		if limit > 0 {
			m.IOPS.Limit = []results.Reading{{End: 10, Value: limit}}
		}
		return m
	}
	for _, c := range []struct {
		first, second float64
		legend        []string
		log           bool
	}{
		{0, 0, []string{"m0", "m1"}, false},
		{500, 500, []string{"m0", "m1", "limit"}, false},
		{0, 50_000, []string{"m0", "m1", "limit of m1"}, true},
	} {
		members := []results.MemberTrace{member("m0", c.first), member("m1", c.second)}
		drawn := newTimeAxis(0, 10, time.Time{}, 10).diskUse(timeChart{unit: results.Count}, members,
			func(m results.MemberTrace) results.DiskTrace { return m.IOPS })
		var legend []string
		for _, k := range drawn.Legend {
			legend = append(legend, k.Name)
		}
		if !slices.Equal(legend, c.legend) || strings.Contains(drawn.Caption, "Log") != c.log || drawn.Plot.Log != c.log {
			t.Errorf("with limits of %v and %v it has %q, and says %q", c.first, c.second, legend, drawn.Caption)
		}
	}
}

func TestTheHeapIsDrawnWhereALeakIsLookedFor(t *testing.T) {
	members := []results.MemberTrace{{Name: "m0", HeapGoal: []results.Reading{{End: 10, Value: 1 << 20}}}}
	for metric, want := range map[string]int{"finding.heap-leak": 1, "heap.growth": 1, "alarms": 0} {
		r := &results.Result{Expectations: make([]results.Expectation, 1)}
		r.Expectations[0].Metric = metric
		if got := newTimeAxis(0, 10, time.Time{}, 10).heapCharts(members, r); len(got) != want {
			t.Errorf("an expectation on %s gives %d charts", metric, len(got))
		}
	}
}
