package apiserver

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/loadtest"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// start returns a server on a new member, whose watchers have caught up.
func start(t *testing.T, config Config) (*Server, *loadtest.Recorder) {
	t.Helper()
	endpoint, rec := loadtest.StartEtcd(t), loadtest.NewRecorder()
	dialer := &etcdclient.Dialer{Recorder: rec}
	config.Values = NewValues(100, "")
	config.NextLeaseID = func() int64 { return 0 }
	config.Dial = func(name string, target etcdclient.Target) (*etcdclient.Client, error) {
		c, err := dialer.Dial(name, target)
		testutil.Must(t, err)
		t.Cleanup(c.Close)
		return c, nil
	}
	server, err := New(&config, 0, etcdclient.Target{Endpoints: []string{endpoint}})
	testutil.Must(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, w := range server.Watchers {
		running.Go(func() { w.Run(t.Context(), 1) })
		testutil.Must(t, w.Expect(t.Context(), 1))
	}
	return server, rec
}

func TestStoreSettlesConflicts(t *testing.T) {
	server, rec := start(t, Config{Resources: []plan.Resource{plan.Pods}})
	s, ctx := server.newStore(plan.Pods, etcdclient.Background, nil), t.Context()
	o := &plan.Object{Name: "ns/pod"}
	const stale = 1
	for _, step := range []struct {
		name string
		// believed is the revision that the client holds, if not the true one.
		believed *int64
		do       func() error
		want     string
	}{
		{"create", nil, func() error { return s.Create(ctx, o, 100) }, "create"},
		{"create again", nil, func() error { return s.Create(ctx, o, 100) }, "create get"},
		{"update", nil, func() error { return s.Update(ctx, o, 100) }, "update"},
		{"stale update", new(int64(stale)), func() error { return s.Update(ctx, o, 100) }, "update update"},
		{"update after a create of unknown outcome", new(int64(0)), func() error { return s.Update(ctx, o, 100) }, "create get update"},
		{"stale delete", new(int64(stale)), func() error { return s.Delete(ctx, o) }, "delete delete"},
		{"delete again", nil, func() error { return s.Delete(ctx, o) }, "get"},
		{"late update", new(int64(stale)), func() error { return s.Update(ctx, o, 100) }, "update get"},
		{"update of an expired object", new(int64(stale)), func() error {
			o.Deleted.Store(false)
			return s.Update(ctx, o, 100)
		}, "update create"},
		{"delete from an outdated cache", nil, func() error {
			o.Number = 2
			return s.Delete(ctx, o)
		}, "delete delete"},
	} {
		if step.believed != nil {
			o.Revision.Store(*step.believed)
		}
		before := len(loadtest.Recorded[*history.Call](rec))
		testutil.Must(t, step.do())
		var got []string
		for _, call := range loadtest.Recorded[*history.Call](rec)[before:] {
			got = append(got, loadtest.ShapeOf(call.Request))
		}
		if strings.Join(got, " ") != step.want {
			t.Errorf("%s sent %v, want %s", step.name, got, step.want)
		}
	}
}

func TestTasksOfAWholeCluster(t *testing.T) {
	server, rec := start(t, Config{Resources: append([]plan.Resource{plan.Events}, ClusterResources...), ListEvery: time.Minute})
	before := len(loadtest.Recorded[*history.Call](rec))
	for _, c := range server.Tasks() {
		if c.First >= c.Interval {
			t.Errorf("a task of every %v first comes after %v", c.Interval, c.First)
		}
		c.Do(t.Context())
	}
	sent := map[string]int{}
	for _, call := range loadtest.Recorded[*history.Call](rec)[before:] {
		switch r := call.Request.Range; {
		case r != nil && r.CountOnly:
			sent["count "+r.Key]++
		case r != nil && r.End != "":
			sent["list"]++
		default:
			sent[loadtest.ShapeOf(call.Request)]++
		}
	}
	want := map[string]int{"count /registry/events/": 2, "list": 55 + 1, "get": 55 + 3, "create": 2, "grant 15": 1}
	if !maps.Equal(sent, want) {
		t.Errorf("one round of tasks sent %v, want %v", sent, want)
	}
}

func TestOneCompactorWinsAndKeepsAnInterval(t *testing.T) {
	server, rec := start(t, Config{})
	var rivals [2]compactor
	for i := range rivals {
		rivals[i] = compactor{client: server.Control, key: []byte(server.config.Keys.compactKey())}
	}
	var ticks, compacted []int64
	for range 3 {
		rivals[0].tick(t.Context())
		rivals[1].tick(t.Context())
		ticks = append(ticks, rivals[0].revision)
	}
	for _, call := range loadtest.Recorded[*history.Call](rec) {
		if call.Request.Compact != nil {
			compacted = append(compacted, call.Request.Compact.Revision)
		}
	}
	if !slices.Equal(compacted, ticks[:2]) {
		t.Errorf("ticks at revisions %v compacted at %v", ticks, compacted)
	}
}
