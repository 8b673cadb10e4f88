package watch

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/loadtest"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// startWatcher returns one that has listed some pods on a new member, and watches them.
func startWatcher(t *testing.T) (*Watcher, *etcdclient.Client, *loadtest.Recorder) {
	t.Helper()
	rec := loadtest.NewRecorder()
	c, err := (&etcdclient.Dialer{Recorder: rec}).Dial("test", etcdclient.Target{Endpoints: []string{loadtest.StartEtcd(t)}})
	testutil.Must(t, err)
	t.Cleanup(c.Close)
	write(t, c)
	write(t, c)
	revision := write(t, c)
	pods := history.Watch{Key: "/registry/pods/", End: "/registry/pods0", PrevKV: true, ProgressNotify: true}
	w := &Watcher{Sources: []Source{FromEtcd(c, etcdclient.Background, pods)}, Lists: true}
	var running sync.WaitGroup
	running.Go(func() { w.Run(t.Context(), 0) })
	t.Cleanup(running.Wait)
	testutil.Must(t, w.Expect(t.Context(), revision))
	return w, c, rec
}

// write makes one revision, and returns it.
func write(t *testing.T, c *etcdclient.Client) int64 {
	t.Helper()
	reply, err := c.PlainPut(t.Context(), etcdclient.Background, &pb.PutRequest{Key: []byte("/registry/pods/ns/pod")})
	testutil.Must(t, err)
	return reply.GetHeader().GetRevision()
}

func TestWatchResumesWhereItWas(t *testing.T) {
	w, c, rec := startWatcher(t)
	before := write(t, c)
	testutil.Must(t, w.Expect(t.Context(), before))
	(*w.stream.Load()).Close(0)
	after := write(t, c)
	testutil.Must(t, w.Expect(t.Context(), after))

	var starts, seen []int64
	for _, call := range loadtest.Recorded[*history.WatchCall](rec) {
		if call.Create != nil && call.Create.PrevKV && call.Create.ProgressNotify {
			starts = append(starts, call.Create.Revision)
		}
	}
	for _, answer := range loadtest.Recorded[*history.WatchAnswer](rec) {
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
	w, c, rec := startWatcher(t)
	lists := func() (n int) {
		for _, call := range loadtest.Recorded[*history.Call](rec) {
			if r := call.Request.Range; r != nil && *r == (history.Range{Key: "/registry/pods/", End: "/registry/pods0", Limit: plan.ListLimit}) {
				n++
			}
		}
		return n
	}
	revision := w.Reached.Load()
	testutil.Must(t, c.Compact(t.Context(), etcdclient.Background, revision))
	w.Reached.Store(1)
	(*w.stream.Load()).Close(0)
	testutil.Eventually(t, "the watch is back", func() bool { return w.Reached.Load() == revision && w.stream.Load() != nil })
	if n := lists(); n != 2 {
		t.Errorf("%d lists, want one at the start and one after the compaction", n)
	}
}

func TestWatchThatStandsStillIsGivenUp(t *testing.T) {
	w, _, _ := startWatcher(t)
	if w.Await(t.Context(), w.Reached.Load()+1, 50*time.Millisecond) {
		t.Error("the watch reached a revision that does not exist")
	}
}

func TestAWatcherInALineOfListsWaitsWhileTheLineMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lists, patience = 5, time.Second
		w := &Watcher{Limiter: NewListLimiter(0)}
		go func() { _, _ = w.list(t.Context(), nil) }()
		go func() {
			for range lists {
				time.Sleep(patience / 2)
				w.Limiter.finished.Add(1)
			}
		}()
		began := time.Now()
		if w.Await(t.Context(), 1, patience) {
			t.Error("a watcher that never listed counts as having caught up")
		}
		if waited, want := time.Since(began), lists*patience/2+patience; waited < want || waited > want+patience/2 {
			t.Errorf("it gave up after %v, want %v", waited, want)
		}
	})
}
