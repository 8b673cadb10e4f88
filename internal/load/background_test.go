package load

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/loadtest"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/load/watch"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestSlowWatcherIsOvertakenAndCatchesUp(t *testing.T) {
	shape := plan.Shape{Resource: plan.Pods, Watchers: 3, Slow: 1, Stall: time.Hour, Objects: 1, Size: 4 << 10}
	l, rec := connect(t, Config{Workloads: []plan.Workload{updates("w", time.Hour, shape)}, Duration: time.Hour})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		l.Run(ctx, rec.Now())
	}()
	<-l.drivers[0].watchGroup.begun

	// More than etcd and gRPC buffer for one stream.
	var revision int64
	o := &plan.Object{Name: "ns/pod"}
	for range 500 {
		revision = write(t, l, o, 4<<10)
	}
	for _, quick := range l.drivers[0].watchGroup.watchers[1:] {
		if !quick.Await(t.Context(), revision, time.Minute) {
			t.Fatal("a slow watcher held up a quick one")
		}
	}
	testutil.Must(t, l.servers[0].Control.Compact(t.Context(), etcdclient.Background, revision-1))
	stop()
	<-ended
	testutil.Must(t, l.ReadFinalState(t.Context(), []string{"m0"}))

	var slow, overtaken []uint64
	for _, call := range loadtest.Recorded[*history.WatchCall](rec) {
		if call.Slow && call.Workload == "w" {
			slow = append(slow, call.Stream)
		}
	}
	for _, answer := range loadtest.Recorded[*history.WatchAnswer](rec) {
		if answer.CompactRevision > 0 && slices.Contains(slow, answer.Stream) {
			overtaken = append(overtaken, answer.Stream)
		}
	}
	if len(slow) != 2 || !slices.Equal(overtaken, slow[:1]) {
		t.Errorf("the slow streams are %v, and %v were overtaken", slow, overtaken)
	}
}

func TestWatchGroupGetsItsLateEventsBeforeItCloses(t *testing.T) {
	shape := plan.Shape{Resource: plan.Pods, Watchers: 1, Slow: 1, Stall: time.Hour, Objects: 1, Size: 100, Pace: pace.Steady(100)}
	l, rec := connect(t, Config{Workloads: []plan.Workload{updates("w", time.Second/2, shape)}, Duration: time.Second})
	cache, slow := l.watchers[0], l.drivers[0].watchGroup.watchers[0]
	revision := write(t, l, &plan.Object{Name: "ns/pod"}, 100)
	l.drivers[0].watchGroup.open(l)
	testutil.Must(t, l.awaitWatchers(t.Context(), revision))
	close(l.drivers[0].watchGroup.begun)
	for range 5 {
		revision = write(t, l, &plan.Object{Name: "ns/pod"}, 100)
	}
	testutil.Eventually(t, "the cache has the last write", func() bool { return cache.Reached.Load() >= revision })
	l.drivers[0].watchGroup.closeWhenCaughtUp(l)
	close(l.drivers[0].watchGroup.over)
	testutil.Eventually(t, "the watcher has left", func() bool { return len(loadtest.Recorded[*history.WatchEnd](rec)) > 0 })
	if reached := slow.Reached.Load(); reached < revision {
		t.Errorf("it left at revision %d, and was owed %d", reached, revision)
	}
}

// A tappedSource hands each stream that it opens to the test.
type tappedSource struct {
	watch.Source
	streams chan watch.Stream
}

func (s tappedSource) Watch(ctx context.Context, from int64, waitForReady bool) (watch.Stream, error) {
	stream, err := s.Source.Watch(ctx, from, waitForReady)
	if err == nil {
		s.streams <- stream
	}
	return stream, err
}

func TestBrokenWatchListsAgainOnlyIfAsked(t *testing.T) {
	for relist, want := range map[bool]int{false: 1, true: 2} {
		rec := loadtest.NewRecorder()
		members := []control.Member{{Name: "m0", Endpoint: loadtest.StartEtcd(t)}}
		l, err := Connect(Config{Workloads: pods(0), Members: members, Relist: relist}, rec)
		testutil.Must(t, err)
		t.Cleanup(l.Close)
		cache := l.servers[0].Watchers[0]
		source := tappedSource{cache.Sources[0], make(chan watch.Stream, 2)}
		cache.Sources[0] = source
		testutil.Must(t, l.Populate(t.Context()))
		(<-source.streams).Close(0)
		testutil.Must(t, l.awaitWatchers(t.Context(), write(t, l, &plan.Object{Name: "ns/pod"}, 100)))
		lists := slices.DeleteFunc(loadtest.Recorded[*history.Call](rec), func(c *history.Call) bool {
			return c.Request.Range == nil || c.Request.Range.Limit != plan.ListLimit
		})
		if len(lists) != want {
			t.Errorf("with relist %v there were %d lists, want %d", relist, len(lists), want)
		}
	}
}
