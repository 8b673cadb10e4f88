package workload

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestStoreSettlesConflicts(t *testing.T) {
	l, rec := connect(t, Config{Workloads: []Spec{{Name: "w", Settings: &podChurnSettings{Pods: 1, Size: 1000}}}})
	s, ctx := l.drivers[0].upstreams[0].newStore(l.drivers[0].cause(history.PurposeLoad)), t.Context()
	o := &object{name: "ns/pod"}
	const stale = 1
	for _, step := range []struct {
		name string
		// believed is the revision that the client holds, if not the true one.
		believed *int64
		do       func() error
		want     string
	}{
		{"create", nil, func() error { return s.create(ctx, o, 100) }, "create"},
		{"create again", nil, func() error { return s.create(ctx, o, 100) }, "create get"},
		{"update", nil, func() error { return s.update(ctx, o, 100) }, "update"},
		{"stale update", new(int64(stale)), func() error { return s.update(ctx, o, 100) }, "update update"},
		{"update after a create of unknown outcome", new(int64(0)), func() error { return s.update(ctx, o, 100) }, "create get update"},
		{"stale delete", new(int64(stale)), func() error { return s.delete(ctx, o) }, "delete delete"},
		{"delete again", nil, func() error { return s.delete(ctx, o) }, "get"},
		{"late update", new(int64(stale)), func() error { return s.update(ctx, o, 100) }, "update get"},
		{"update of an expired object", new(int64(stale)), func() error {
			o.deleted.Store(false)
			return s.update(ctx, o, 100)
		}, "update create"},
		{"delete from an outdated cache", nil, func() error {
			o.number = 2
			return s.delete(ctx, o)
		}, "delete delete"},
	} {
		if step.believed != nil {
			o.revision.Store(*step.believed)
		}
		before := len(recorded[*history.Call](rec))
		testutil.Must(t, step.do())
		var got []string
		for _, call := range recorded[*history.Call](rec)[before:] {
			got = append(got, shapeOf(call.Request))
		}
		if strings.Join(got, " ") != step.want {
			t.Errorf("%s sent %v, want %s", step.name, got, step.want)
		}
	}
}

func TestEventsShareLeases(t *testing.T) {
	storm := &eventStormSettings{Events: 2*putsPerLease + 1, TTL: time.Hour, Size: 100, LeaseObjects: putsPerLease}
	_, rec := connect(t, Config{Workloads: []Spec{{Name: "w", Settings: storm}}})
	puts := map[int64]int{}
	for _, call := range recorded[*history.Call](rec) {
		switch shape := shapeOf(call.Request); {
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
