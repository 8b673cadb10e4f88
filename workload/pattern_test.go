package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// fakeStore is a store that notes what is asked of each object.
type fakeStore struct {
	plan.Store
	notes map[*plan.Object][]string
}

func (d fakeStore) note(o *plan.Object, what string) error {
	d.notes[o] = append(d.notes[o], what)
	return nil
}
func (d fakeStore) Get(_ context.Context, o *plan.Object) (plan.Holder, error) {
	return plan.Nobody, d.note(o, "get")
}
func (d fakeStore) Delete(_ context.Context, o *plan.Object) error { return d.note(o, "delete") }
func (d fakeStore) Create(_ context.Context, o *plan.Object, size int) error {
	return d.note(o, fmt.Sprint("create ", size))
}
func (d fakeStore) Update(_ context.Context, o *plan.Object, size int) error {
	return d.note(o, fmt.Sprint("update ", size))
}

func (d fakeStore) Patch(ctx context.Context, o *plan.Object, size int, edit plan.Edit) error {
	if edit == plan.Bump {
		return d.Terminate(ctx, o, size)
	}
	return d.Update(ctx, o, size)
}
func (d fakeStore) Terminate(ctx context.Context, o *plan.Object, size int) error {
	return plan.GetAndUpdate(ctx, d, plan.Operation{Object: o, Size: size})
}

// patternsOf gives the pattern of each part of a workload.
func patternsOf(settings Settings, seed uint64) (patterns []plan.Pattern) {
	w := Spec{Name: "w", Settings: settings}.Plan(time.Hour)
	for _, shape := range w.Shapes {
		patterns = append(patterns, w.Pattern(shape, seed))
	}
	return patterns
}

// planOf returns the population and the first operations of a workload.
func planOf(settings Settings, seed uint64, count int) (population, timed []plan.Operation) {
	for _, p := range patternsOf(settings, seed) {
		population = slices.AppendSeq(population, p.Population)
		for i := 0; i < count && p.Next != nil; i++ {
			timed = append(timed, p.Next(0))
		}
	}
	return population, timed
}

func kinds(operations []plan.Operation) map[string]int {
	counts := map[string]int{}
	for _, op := range operations {
		counts[op.Kind]++
	}
	return counts
}

func TestSeedDecidesThePlan(t *testing.T) {
	random := []string{
		"pod-churn", "event-storm", "crd-report-flood", "watch-fanout", "contention", "kubernetes", "objects", "api-mix",
	}
	for _, kind := range Types() {
		text := func(seed uint64) string {
			var b strings.Builder
			population, timed := planOf(kind.Defaults(), seed, 1000)
			for _, op := range append(population, timed...) {
				fmt.Fprintln(&b, op.Kind, op.Object.Number, op.Object.Name, op.Size)
			}
			return b.String()
		}
		one, again, other := text(1), text(1), text(2)
		if one != again {
			t.Errorf("%s: one seed gave two plans", kind.Name)
		}
		if one == other && slices.Contains(random, kind.Name) {
			t.Errorf("%s: two seeds gave one plan", kind.Name)
		}
	}
}

func TestPodLife(t *testing.T) {
	population, timed := planOf(podChurnType.Defaults(), 1, 500*20)
	d, alive := fakeStore{notes: map[*plan.Object][]string{}}, len(population)
	var pod *plan.Object
	for _, op := range timed {
		_ = op.Do(t.Context(), d, op)
		switch op.Kind {
		case "create":
			alive++
			if pod == nil {
				pod = op.Object
			}
		case "delete":
			alive--
		}
		if alive != 500 && alive != 499 {
			t.Fatalf("%d pods are alive", alive)
		}
	}
	want := "create 1394, update 1440, get, update 2686, get, update 2943, get, update 2955, get, update 2989, get, update 2989, delete"
	if got := strings.Join(d.notes[pod], ", "); got != want {
		t.Errorf("a pod's life is\n%s, want\n%s", got, want)
	}
	if first := kinds(timed[:400]); len(first) != 6 {
		t.Errorf("the load starts with %v, want every kind of operation", first)
	}
}

func TestMixOfOperations(t *testing.T) {
	for _, c := range []struct {
		settings    Settings
		population  int
		kind        string
		least, most int
	}{
		{&eventStormSettings{Events: 7, Bumps: 0.25}, 7, "bump", 2300, 2700},
		{&eventStormSettings{}, 0, "create", 10_000, 10_000},
		{&eventStormSettings{Bumps: 1}, 0, "create", 1, 1},
		{&reportFloodSettings{Reports: 20, Creates: 0.1}, 20, "create", 900, 1100},
		{&reportFloodSettings{Reports: 20}, 20, "rewrite", 10_000, 10_000},
		{&heartbeatSettings{Nodes: 30}, 30, "renew", 10_000, 10_000},
	} {
		population, timed := planOf(c.settings, 1, 10_000)
		if n := kinds(timed)[c.kind]; len(population) != c.population || n < c.least || n > c.most {
			t.Errorf("%+v: a population of %d, then %v", c.settings, len(population), kinds(timed))
		}
		names := map[string]bool{}
		for _, op := range append(population, timed...) {
			if created := op.Kind == "create"; created == names[op.Object.Name] {
				t.Fatalf("%+v: %s of %s, which exists: %t", c.settings, op.Kind, op.Object.Name, created)
			}
			names[op.Object.Name] = true
		}
	}
}

func TestNodesRenewInTurn(t *testing.T) {
	_, timed := planOf(&heartbeatSettings{Nodes: 3}, 1, 7)
	for i, op := range timed {
		if want := fmt.Sprint("kube-node-lease/w-", i%3); op.Object.Name != want || op.Object.Number != int64(i%3) {
			t.Errorf("renewal %d is of %s, want %s", i, op.Object.Name, want)
		}
	}
}
