package workload

import (
	"slices"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// write makes one revision, and returns it.
func write(t *testing.T, l *Load, o *object) int64 {
	t.Helper()
	testutil.Must(t, l.drivers[0].upstreams[0].newStore(l.drivers[0].cause(history.PurposeLoad)).update(t.Context(), o, 100))
	return o.revision.Load()
}

func TestWatchResumesWhereItWas(t *testing.T) {
	l, rec := connect(t, Config{Workloads: allFour()[:1]})
	w, o := l.watchers[0], &object{name: "ns/pod"}
	before := write(t, l, o)
	testutil.Must(t, l.awaitWatchers(t.Context(), before))
	(*w.stream.Load()).Close(0)
	after := write(t, l, o)
	testutil.Must(t, l.awaitWatchers(t.Context(), after))

	var starts, seen []int64
	for _, call := range recorded[*history.WatchCall](rec) {
		if call.Create != nil && call.Create.PrevKV && call.Create.ProgressNotify {
			starts = append(starts, call.Create.Revision)
		}
	}
	for _, answer := range recorded[*history.WatchAnswer](rec) {
		for _, e := range answer.Events {
			if e.KV.ModRevision >= before {
				seen = append(seen, e.KV.ModRevision)
			}
		}
	}
	if len(starts) != 2 || starts[1] != before+1 || !slices.Equal(seen, []int64{before, after}) {
		t.Errorf("watches started at %v and saw %v; the writes were at %d and %d", starts, seen, before, after)
	}
}

func TestCompactedWatchListsAgain(t *testing.T) {
	l, rec := connect(t, Config{Workloads: allFour()[:1]})
	lists := func() (n int) {
		for _, call := range recorded[*history.Call](rec) {
			if r := call.Request.Range; r != nil && *r == (history.Range{Key: "/registry/pods/", End: "/registry/pods0", Limit: listLimit}) {
				n++
			}
		}
		return n
	}
	w := l.watchers[0]
	revision := w.reached.Load()
	testutil.Must(t, l.servers[0].control.Compact(t.Context(), background, revision))
	w.reached.Store(1)
	(*w.stream.Load()).Close(0)
	eventually(t, "the watch is back", func() bool { return w.reached.Load() == revision && w.stream.Load() != nil })
	if n := lists(); n != 2 {
		t.Errorf("%d lists, want one at the start and one after the compaction", n)
	}
}

func TestWatchThatStandsStillIsGivenUp(t *testing.T) {
	l, _ := connect(t, Config{Workloads: allFour()[:1]})
	w := l.watchers[0]
	if w.await(t.Context(), w.reached.Load()+1, 50*time.Millisecond) {
		t.Error("the watch reached a revision that does not exist")
	}
}

func TestOneCompactorWinsAndKeepsAnInterval(t *testing.T) {
	l, rec := connect(t, Config{Workloads: allFour()[:1]})
	var rivals [2]compactor
	for i := range rivals {
		rivals[i] = compactor{client: l.servers[0].control, key: []byte(l.keys.compactKey())}
	}
	var ticks, compacted []int64
	for range 3 {
		rivals[0].tick(t.Context())
		rivals[1].tick(t.Context())
		ticks = append(ticks, rivals[0].revision)
	}
	for _, call := range recorded[*history.Call](rec) {
		if call.Request.Compact != nil {
			compacted = append(compacted, call.Request.Compact.Revision)
		}
	}
	if !slices.Equal(compacted, ticks[:2]) {
		t.Errorf("ticks at revisions %v compacted at %v", ticks, compacted)
	}
}
