package workload

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// loadAnswers returns the replies to the workloads' own calls.
func loadAnswers(rec *recorder) (calls []*history.Call, replies []history.Response) {
	byID := map[uint64]*history.Call{}
	for _, call := range recorded[*history.Call](rec) {
		byID[call.ID] = call
	}
	for _, answer := range recorded[*history.Answer](rec) {
		if call := byID[answer.Call]; call != nil && call.Purpose == history.PurposeLoad {
			calls, replies = append(calls, call), append(replies, answer.Response)
		}
	}
	return calls, replies
}

func TestListStorm(t *testing.T) {
	storm := func(limit int) Spec {
		return Spec{Name: "lists", Settings: &listStormSettings{Resource: "pods", Rate: steady(1), Limit: limit, Size: 100}}
	}
	others := Spec{Name: "others", At: time.Second, Settings: &podChurnSettings{Pods: 7, Size: 1000, Rate: steady(1)}}
	for name, c := range map[string]struct {
		workloads []Spec
		pages     []int
	}{
		"paged":          {[]Spec{storm(400)}, []int{400, 400, 200}},
		"whole":          {[]Spec{storm(0)}, []int{1000}},
		"beside writers": {[]Spec{storm(5), others}, []int{5, 2}},
	} {
		l, rec := connect(t, Config{Workloads: c.workloads, Duration: time.Second / 4})
		l.Run(t.Context(), rec.Now())
		l.Drain(t.Context(), 0)
		calls, replies := loadAnswers(rec)
		var pages []int
		for i, reply := range replies {
			pages = append(pages, len(reply.KVs))
			if pinned := calls[i].Request.Range.Revision; (i == 0) != (pinned == 0) || (i > 0 && pinned != replies[0].Revision) {
				t.Errorf("%s: page %d is at revision %d", name, i, pinned)
			}
		}
		if operations := recorded[*history.Operation](rec); !slices.Equal(pages, c.pages) || len(operations) != 1 || operations[0].Write {
			t.Errorf("%s: pages of %v in %d operations, want %v in one read", name, pages, len(operations), c.pages)
		}
	}
}

func TestContendersConflictAndStillWin(t *testing.T) {
	settings := &contentionSettings{Keys: 1, Writers: 8, Rate: steady(200), Size: 100}
	l, rec := connect(t, Config{Workloads: []Spec{{Name: "w", Settings: settings}}, Duration: time.Second / 2})
	l.Run(t.Context(), rec.Now())
	l.Drain(t.Context(), 0)
	swaps := map[bool]int{}
	calls, replies := loadAnswers(rec)
	for i, reply := range replies {
		if calls[i].Request.Txn != nil {
			swaps[reply.Succeeded]++
		}
	}
	if swaps[true] != 100 || swaps[false] < 20 {
		t.Errorf("%d swaps won and %d lost", swaps[true], swaps[false])
	}
}

func TestSlowWatcherIsOvertakenAndCatchesUp(t *testing.T) {
	settings := &watchFanoutSettings{Resource: "pods", Watchers: 3, Slow: 0.1, Stall: time.Hour, Objects: 1, Size: 4 << 10}
	l, rec := connect(t, Config{Workloads: []Spec{{Name: "w", Settings: settings}}, Duration: time.Hour})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		l.Run(ctx, rec.Now())
	}()
	<-l.drivers[0].watchGroup.begun

	// More than etcd and gRPC buffer for one stream.
	var revision int64
	o, s := &object{name: "ns/pod"}, l.drivers[0].upstreams[0].newStore(l.drivers[0].cause(history.PurposeLoad))
	for range 500 {
		testutil.Must(t, s.update(t.Context(), o, 4<<10))
		revision = o.revision.Load()
	}
	for _, quick := range l.drivers[0].watchGroup.watchers[1:] {
		if !quick.await(t.Context(), revision, time.Minute) {
			t.Fatal("a slow watcher held up a quick one")
		}
	}
	testutil.Must(t, l.servers[0].control.Compact(t.Context(), background, revision-1))
	stop()
	<-ended
	testutil.Must(t, l.ReadFinalState(t.Context(), []string{"m0"}))

	var slow, overtaken []uint64
	for _, call := range recorded[*history.WatchCall](rec) {
		if call.Slow && call.Workload == "w" {
			slow = append(slow, call.Stream)
		}
	}
	for _, answer := range recorded[*history.WatchAnswer](rec) {
		if answer.CompactRevision > 0 && slices.Contains(slow, answer.Stream) {
			overtaken = append(overtaken, answer.Stream)
		}
	}
	if len(slow) != 2 || !slices.Equal(overtaken, slow[:1]) {
		t.Errorf("the slow streams are %v, and %v were overtaken", slow, overtaken)
	}
}

func TestElectionOnRealEtcd(t *testing.T) {
	settings := &electionSettings{Locks: 2, Candidates: 2, LeaseDuration: time.Hour, RenewDeadline: time.Minute, RetryPeriod: 20 * time.Millisecond}
	l, rec := connect(t, Config{Workloads: []Spec{{Name: "w", Settings: settings}}, Duration: time.Hour})
	ctx, stop := context.WithCancel(t.Context())
	counts := func() map[string]int {
		counts := map[string]int{}
		for _, op := range recorded[*history.Operation](rec) {
			counts[op.Kind]++
		}
		return counts
	}
	go func() {
		defer stop()
		until(ctx, func() bool { return counts()["renew"] >= 10 && counts()["observe"] >= 5 })
	}()
	l.Run(ctx, rec.Now())
	l.Drain(t.Context(), 0)
	calls, replies := loadAnswers(rec)
	for i, reply := range replies {
		if shape := shapeOf(calls[i].Request); shape != "get" && (shape != "update" || !reply.Succeeded) {
			t.Errorf("%s, which succeeded: %t", shape, reply.Succeeded)
		}
	}
	if counts()["acquire"] > 0 || len(recorded[*history.Leadership](rec)) > 0 {
		t.Errorf("a rival went for a lock that was held: %v", counts())
	}
}

func TestWatchGroupGetsItsLateEventsBeforeItCloses(t *testing.T) {
	settings := &watchFanoutSettings{Resource: "pods", Watchers: 1, Slow: 1, Stall: time.Hour, Objects: 1, Size: 100, Rate: steady(100)}
	l, rec := connect(t, Config{Workloads: []Spec{{Name: "w", For: time.Second / 2, Settings: settings}}, Duration: time.Second})
	cache, slow := l.watchers[0], l.drivers[0].watchGroup.watchers[0]
	revision := write(t, l, &object{name: "ns/pod"})
	l.drivers[0].watchGroup.open(l)
	testutil.Must(t, l.awaitWatchers(t.Context(), revision))
	close(l.drivers[0].watchGroup.begun)
	for range 5 {
		revision = write(t, l, &object{name: "ns/pod"})
	}
	eventually(t, "the cache has the last write", func() bool { return cache.reached.Load() >= revision })
	l.drivers[0].watchGroup.closeWhenCaughtUp(l)
	close(l.drivers[0].watchGroup.over)
	eventually(t, "the watcher has left", func() bool { return len(recorded[*history.WatchEnd](rec)) > 0 })
	if reached := slow.reached.Load(); reached < revision {
		t.Errorf("it left at revision %d, and was owed %d", reached, revision)
	}
}
