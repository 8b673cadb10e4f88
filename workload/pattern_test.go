package workload

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
)

// fakeStore is a store that notes what is asked of each object.
type fakeStore struct {
	store
	notes map[*object][]string
}

func (d fakeStore) note(o *object, what string) error {
	d.notes[o] = append(d.notes[o], what)
	return nil
}
func (d fakeStore) get(_ context.Context, o *object) error    { return d.note(o, "get") }
func (d fakeStore) delete(_ context.Context, o *object) error { return d.note(o, "delete") }
func (d fakeStore) create(_ context.Context, o *object, size int) error {
	return d.note(o, fmt.Sprint("create ", size))
}
func (d fakeStore) update(_ context.Context, o *object, size int) error {
	return d.note(o, fmt.Sprint("update ", size))
}

func (d fakeStore) patch(ctx context.Context, o *object, size int, edit kubeclient.Edit) error {
	if edit == kubeclient.Bump {
		return d.terminate(ctx, o, size)
	}
	return d.update(ctx, o, size)
}
func (d fakeStore) terminate(ctx context.Context, o *object, size int) error {
	return getAndUpdate(ctx, d, operation{object: o, size: size})
}

// planOf returns the population and the first operations of a workload.
func planOf(settings Settings, seed uint64, count int) (population, load []operation) {
	for _, part := range (Spec{Name: "w", Settings: settings}).parts() {
		p := newPattern(part, part.shape().objects, seed)
		population = slices.AppendSeq(population, p.population())
		if p, isPaced := p.(paced); isPaced {
			for range count {
				load = append(load, p.next())
			}
		}
	}
	return population, load
}

func kinds(operations []operation) map[string]int {
	counts := map[string]int{}
	for _, op := range operations {
		counts[op.kind]++
	}
	return counts
}

func TestSeedDecidesThePlan(t *testing.T) {
	for _, kind := range Types() {
		text := func(seed uint64) string {
			var b strings.Builder
			population, load := planOf(kind.Defaults(), seed, 1000)
			for _, op := range append(population, load...) {
				fmt.Fprintln(&b, op.kind, op.object.number, op.object.name, op.size)
			}
			return b.String()
		}
		one, again, other := text(1), text(1), text(2)
		if one != again {
			t.Errorf("%s: one seed gave two plans", kind.Name)
		}
		if one == other && !slices.Contains([]string{"lease-heartbeats", "list-storm", "leader-election"}, kind.Name) {
			t.Errorf("%s: two seeds gave one plan", kind.Name)
		}
	}
}

func TestPodLife(t *testing.T) {
	population, load := planOf(podChurnType.Defaults(), 1, 500*20)
	d, alive := fakeStore{notes: map[*object][]string{}}, len(population)
	var pod *object
	for _, op := range load {
		_ = op.do(t.Context(), d, op)
		switch op.kind {
		case "create":
			alive++
			if pod == nil {
				pod = op.object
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
	if first := kinds(load[:400]); len(first) != 6 {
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
		population, load := planOf(c.settings, 1, 10_000)
		if n := kinds(load)[c.kind]; len(population) != c.population || n < c.least || n > c.most {
			t.Errorf("%+v: a population of %d, then %v", c.settings, len(population), kinds(load))
		}
		names := map[string]bool{}
		for _, op := range append(population, load...) {
			if created := op.kind == "create"; created == names[op.object.name] {
				t.Fatalf("%+v: %s of %s, which exists: %t", c.settings, op.kind, op.object.name, created)
			}
			names[op.object.name] = true
		}
	}
}

func TestNodesRenewInTurn(t *testing.T) {
	_, load := planOf(&heartbeatSettings{Nodes: 3}, 1, 7)
	for i, op := range load {
		if want := fmt.Sprint("kube-node-lease/w-", i%3); op.object.name != want || op.object.number != int64(i%3) {
			t.Errorf("renewal %d is of %s, want %s", i, op.object.name, want)
		}
	}
}

func TestValuesAreUniqueAndOfTheirSize(t *testing.T) {
	v, seen := newValues(5000, ""), map[string]bool{}
	for i := range 2 * fillerSlack {
		size := []int{64, 65, 5000}[i%3]
		custom, builtIn := v.encode(nil, reports, size, nobody), v.encode(nil, pods, 64, 7)
		if len(custom) != size || v.holderOf(pods, builtIn) != 7 || len(builtIn) != 64 || seen[string(builtIn)] {
			t.Fatalf("value %d: sizes %d and %d, seen before: %t", i, len(custom), len(builtIn), seen[string(builtIn)])
		}
		if i < 100 && (!json.Valid(custom) || !bytes.HasPrefix(builtIn, []byte("k8s\x00"))) {
			t.Fatalf("badly framed: %q and %q", custom, builtIn)
		}
		seen[string(builtIn)] = true
	}
}
