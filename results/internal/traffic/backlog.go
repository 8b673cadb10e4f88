package traffic

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// A watcher lags once its events come lateEvent after their writes were acknowledged, in
// each of two seconds, or once twice as late.
const LateEvent = time.Second

// watchBacklog follows how far watchers are behind the writes. Unlike watch-lag, it leaves out
// the time of the write itself, and takes in the watchers that dawdle on purpose.
type watchBacklog struct {
	// reached holds the times at which answers showed a new highest revision.
	reached []revisionAt
	streams map[uint64]openWatch
	// Events counts the deliveries to each workload that opened a watch.
	Events map[string]int64
	// Worst is keyed by whose the watches are, and then by the second of arrival.
	Worst map[Watchers]map[time.Duration]time.Duration
}

type revisionAt struct {
	revision int64
	time     time.Duration
}

// Watchers stands for those of a workload, or with no name the run's own.
type Watchers struct {
	Workload string
	API      bool
}

func (a Watchers) String() string {
	switch {
	case !a.API:
		return "watchers of " + cmp.Or(a.Workload, "the API servers")
	case a.Workload == "":
		return "watchers behind a real API server"
	}
	return "watchers of " + a.Workload + " behind a real API server"
}

type openWatch struct {
	Watchers
	opened time.Duration
}

func (b *watchBacklog) add(record history.Record) {
	// Thinning the revisions makes a lag seem shorter by this much at most.
	const grain = 20 * time.Millisecond
	switch r := record.(type) {
	case *history.Restore, *history.Epoch:
		b.reached = nil
	case *history.Answer:
		now, n := revisionAt{r.Response.Revision, r.Time}, len(b.reached)
		switch {
		case r.Outcome != history.Succeeded || n > 0 && now.revision <= b.reached[n-1].revision:
		case n > 0 && now.time/grain == b.reached[n-1].time/grain:
			b.reached[n-1] = now
		default:
			b.reached = append(b.reached, now)
		}
	case *history.WatchCall:
		if b.streams == nil {
			b.Events = map[string]int64{}
			b.streams, b.Worst = map[uint64]openWatch{}, map[Watchers]map[time.Duration]time.Duration{}
		}
		if r.Create != nil {
			b.streams[r.Stream] = openWatch{Watchers{r.Workload, r.API}, r.Time}
			b.Events[r.Workload] += 0
		}
	case *history.WatchEnd:
		delete(b.streams, r.Stream)
	case *history.WatchAnswer:
		b.arrive(r)
	}
}

func (b *watchBacklog) arrive(r *history.WatchAnswer) {
	stream, open := b.streams[r.Stream]
	if !open || len(r.Events) == 0 {
		return
	}
	b.Events[stream.Workload]++
	i, _ := slices.BinarySearchFunc(b.reached, r.Events[0].KV.ModRevision, func(at revisionAt, revision int64) int { return cmp.Compare(at.revision, revision) })
	if i == len(b.reached) {
		return
	}
	if lag, second := r.Time-max(b.reached[i].time, stream.opened), r.Time.Truncate(time.Second); lag >= LateEvent {
		if b.Worst[stream.Watchers] == nil {
			b.Worst[stream.Watchers] = map[time.Duration]time.Duration{}
		}
		b.Worst[stream.Watchers][second] = max(b.Worst[stream.Watchers][second], lag)
	}
}

// revisionBy is the highest revision that an answer had shown by a time.
func (b *watchBacklog) revisionBy(at time.Duration) int64 {
	if i := sort.Search(len(b.reached), func(i int) bool { return b.reached[i].time > at }); i > 0 {
		return b.reached[i-1].revision
	}
	return 0
}
