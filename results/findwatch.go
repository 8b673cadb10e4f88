package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// A watcher lags once its events come lateEvent after their writes were acknowledged, in
// each of two seconds, or once twice as late.
const lateEvent = time.Second

// watchBacklog follows how far watchers are behind the writes. Unlike watch-lag, it leaves out
// the time of the write itself, and takes in the watchers that dawdle on purpose.
type watchBacklog struct {
	// reached holds the times at which answers showed a new highest revision.
	reached []revisionAt
	streams map[uint64]openWatch
	// events counts the deliveries to each workload that opened a watch.
	events map[string]int64
	// worst is keyed by whose the watches are, and then by the second of arrival.
	worst map[watchers]map[time.Duration]time.Duration
}

type revisionAt struct {
	revision int64
	time     time.Duration
}

// watchers stands for those of a workload, or with no name the run's own.
type watchers struct {
	workload string
	api      bool
}

func (a watchers) String() string {
	switch {
	case !a.api:
		return "watchers of " + cmp.Or(a.workload, "the API servers")
	case a.workload == "":
		return "watchers behind a real API server"
	}
	return "watchers of " + a.workload + " behind a real API server"
}

type openWatch struct {
	watchers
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
			b.events = map[string]int64{}
			b.streams, b.worst = map[uint64]openWatch{}, map[watchers]map[time.Duration]time.Duration{}
		}
		if r.Create != nil {
			b.streams[r.Stream] = openWatch{watchers{r.Workload, r.API}, r.Time}
			b.events[r.Workload] += 0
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
	b.events[stream.workload]++
	i, _ := slices.BinarySearchFunc(b.reached, r.Events[0].KV.ModRevision, func(at revisionAt, revision int64) int { return cmp.Compare(at.revision, revision) })
	if i == len(b.reached) {
		return
	}
	if lag, second := r.Time-max(b.reached[i].time, stream.opened), r.Time.Truncate(time.Second); lag >= lateEvent {
		if b.worst[stream.watchers] == nil {
			b.worst[stream.watchers] = map[time.Duration]time.Duration{}
		}
		b.worst[stream.watchers][second] = max(b.worst[stream.watchers][second], lag)
	}
}

// revisionBy is the highest revision that an answer had shown by a time.
func (b *watchBacklog) revisionBy(at time.Duration) int64 {
	if i := sort.Search(len(b.reached), func(i int) bool { return b.reached[i].time > at }); i > 0 {
		return b.reached[i-1].revision
	}
	return 0
}

func (d *diagnoser) watchLagging() {
	throughAPI := false
	for _, who := range slices.SortedFunc(maps.Keys(d.signals.backlog.worst), func(a, b watchers) int {
		return cmp.Or(cmp.Compare(a.workload, b.workload), cmp.Compare(a.String(), b.String()))
	}) {
		var when window
		var worst time.Duration
		for second, lag := range d.signals.backlog.worst[who] {
			// The latest events of all come only after the load.
			overdue := second >= d.watched.end && d.watched.end-(second-lag) >= 2*lateEvent
			if d.watched.contains(second) || overdue {
				when, worst = append(when, span{second - lag, second + time.Second}), max(worst, lag)
			}
		}
		if len(when) < 2 && worst < 2*lateEvent {
			continue
		}
		symptom := fmt.Sprintf("%s got events up to %s after the writes", who, lengthOf(worst))
		if when = d.unexplained(when.within(d.watched), symptom); len(when) > 0 {
			c := d.raise(FindingWatchLagging)
			c.workloads, throughAPI = append(c.workloads, who.workload), throughAPI || who.api
			c.note("%s, %s", asSentence(symptom), d.over(when))
		}
	}
	for _, m := range d.members {
		when, peak := m.sustained(d.watched, 1, func(s *scrape) *float64 { return s.SlowWatchers })
		symptom := fmt.Sprintf("%s counted up to %s of its watchers as slow", m.Name, Count.Format(peak))
		if when = d.unexplained(d.besideReconnects(when, symptom), symptom); len(when) > 0 {
			c := d.raise(FindingWatchLagging)
			c.members = append(c.members, m.Name)
			c.note("%s %s", symptom, d.over(when))
		}
	}
	if c := d.found(FindingWatchLagging); c != nil {
		if throughAPI {
			c.note("The delay behind a real API server may be that server's, and not etcd's")
		}
		c.summary = "Watchers fall behind the writes."
		c.remedy = "Have them read faster or watch less, and keep large lists off their connections. One that a compaction overtakes must list again."
	}
}
