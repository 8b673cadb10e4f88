package workload

import (
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestCircuitBreakerStopsOnlyNewReports(t *testing.T) {
	sent := kinds(passed(&reportFloodSettings{Reports: 20, Creates: 0.5, MaxReports: 100}, 10_000, 0))
	if sent["create"] != 80 || sent["rewrite"] < 4800 || sent["rewrite"] > 5200 {
		t.Errorf("the writes are %v", sent)
	}
}

func TestLargeReportsStayLarge(t *testing.T) {
	population, timed := planOf(&reportFloodSettings{Reports: 20, Size: 100, Creates: 0.5, Large: 0.2, LargeSize: 9000}, 1, 10_000)
	if slices.ContainsFunc(population, func(op plan.Operation) bool { return op.Size != 100 }) {
		t.Error("a report of the starting population is large")
	}
	sizes, large := map[*plan.Object]int{}, 0
	for _, op := range append(population, timed...) {
		if op.Kind == "create" {
			sizes[op.Object] = op.Size
			large += op.Size / 9000
		}
		if op.Size != sizes[op.Object] {
			t.Fatalf("%s went from %d to %d bytes", op.Object.Name, sizes[op.Object], op.Size)
		}
	}
	if large < 900 || large > 1100 {
		t.Errorf("%d reports are large, want about 1000", large)
	}
}

func TestSplitReportsKeepAllTheirBytes(t *testing.T) {
	population, timed := planOf(&reportFloodSettings{Reports: 1, Size: 250_000, Split: 100_000}, 1, 1)
	d, names := fakeStore{notes: map[*plan.Object][]string{}}, map[string]bool{}
	for _, op := range append(population, timed...) {
		testutil.Must(t, op.Do(t.Context(), d, op))
	}
	for part, notes := range d.notes {
		names[part.Name] = true
		if !slices.Equal(notes, []string{"create 83334", "update 83334"}) {
			t.Errorf("%s: %q", part.Name, notes)
		}
	}
	if len(names) != 3 {
		t.Errorf("the parts are %v, want 3", names)
	}
}

func TestReportFloodProblems(t *testing.T) {
	for want, s := range map[string]*reportFloodSettings{
		"max-reports: starts with 10":        {Rate: pace.Steady(1), Reports: 10, MaxReports: 9},
		"max-reports: has a circuit breaker": {Rate: pace.Pace{Max: true}, Clients: 1, MaxReports: 9},
		"large: adds no reports":             {Rate: pace.Steady(1), Large: 0.1},
		"split: would split":                 {Rate: pace.Steady(1), Split: 100},
	} {
		wantProblem(t, s, want)
	}
}
