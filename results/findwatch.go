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

// arrears follows how far watchers are behind the writes. Unlike watch-lag, it leaves out
// the time of the write itself, and takes in the watchers that dawdle on purpose.
type arrears struct {
	// reached holds the times at which answers showed a new highest revision.
	reached []revisionAt
	streams map[uint64]openWatch
	// events counts the deliveries to each workload that opened a watch.
	events map[string]int64
	// worst is keyed by whose the watches are, and then by the second of arrival.
	worst map[audience]map[time.Duration]time.Duration
}

type revisionAt struct {
	revision int64
	time     time.Duration
}

// An audience is the watchers of a workload, or with no name the run's own.
type audience struct {
	workload string
	api      bool
}

func (a audience) String() string {
	switch {
	case !a.api:
		return "watchers of " + cmp.Or(a.workload, "the API servers")
	case a.workload == "":
		return "watchers behind a real API server"
	}
	return "watchers of " + a.workload + " behind a real API server"
}

type openWatch struct {
	audience
	opened time.Duration
}

func (a *arrears) add(record history.Record) {
	// Thinning the revisions makes a lag seem shorter by this much at most.
	const grain = 20 * time.Millisecond
	switch r := record.(type) {
	case *history.Restore, *history.Epoch:
		a.reached = nil
	case *history.Answer:
		now, n := revisionAt{r.Response.Revision, r.Time}, len(a.reached)
		switch {
		case r.Outcome != history.Succeeded || n > 0 && now.revision <= a.reached[n-1].revision:
		case n > 0 && now.time/grain == a.reached[n-1].time/grain:
			a.reached[n-1] = now
		default:
			a.reached = append(a.reached, now)
		}
	case *history.WatchCall:
		if a.streams == nil {
			a.events = map[string]int64{}
			a.streams, a.worst = map[uint64]openWatch{}, map[audience]map[time.Duration]time.Duration{}
		}
		if r.Create != nil {
			a.streams[r.Stream] = openWatch{audience{r.Workload, r.API}, r.Time}
			a.events[r.Workload] += 0
		}
	case *history.WatchEnd:
		delete(a.streams, r.Stream)
	case *history.WatchAnswer:
		a.arrive(r)
	}
}

func (a *arrears) arrive(r *history.WatchAnswer) {
	stream, open := a.streams[r.Stream]
	if !open || len(r.Events) == 0 {
		return
	}
	a.events[stream.workload]++
	i, _ := slices.BinarySearchFunc(a.reached, r.Events[0].KV.ModRevision, func(at revisionAt, revision int64) int { return cmp.Compare(at.revision, revision) })
	if i == len(a.reached) {
		return
	}
	if lag, second := r.Time-max(a.reached[i].time, stream.opened), r.Time.Truncate(time.Second); lag >= lateEvent {
		if a.worst[stream.audience] == nil {
			a.worst[stream.audience] = map[time.Duration]time.Duration{}
		}
		a.worst[stream.audience][second] = max(a.worst[stream.audience][second], lag)
	}
}

// revisionBy is the highest revision that an answer had shown by a time.
func (a *arrears) revisionBy(at time.Duration) int64 {
	if i := sort.Search(len(a.reached), func(i int) bool { return a.reached[i].time > at }); i > 0 {
		return a.reached[i-1].revision
	}
	return 0
}

func (q *inquiry) watchLagging() {
	throughAPI := false
	for _, who := range slices.SortedFunc(maps.Keys(q.clues.arrears.worst), func(a, b audience) int {
		return cmp.Or(cmp.Compare(a.workload, b.workload), cmp.Compare(a.String(), b.String()))
	}) {
		var when window
		var worst time.Duration
		for second, lag := range q.clues.arrears.worst[who] {
			// The latest events of all come only after the load.
			overdue := second >= q.watched.end && q.watched.end-(second-lag) >= 2*lateEvent
			if q.watched.contains(second) || overdue {
				when, worst = append(when, span{second - lag, second + time.Second}), max(worst, lag)
			}
		}
		if len(when) < 2 && worst < 2*lateEvent {
			continue
		}
		symptom := fmt.Sprintf("%s got events up to %s after the writes", who, lengthOf(worst))
		if when = q.unexplained(when.within(q.watched), symptom); len(when) > 0 {
			c := q.raise(FindingWatchLagging)
			c.workloads, throughAPI = append(c.workloads, who.workload), throughAPI || who.api
			c.note("%s, %s", asSentence(symptom), q.over(when))
		}
	}
	for _, m := range q.members {
		when, peak := m.sustained(q.watched, 1, func(s *scrape) *float64 { return s.SlowWatchers })
		symptom := fmt.Sprintf("%s counted up to %s of its watchers as slow", m.Name, Count.Format(peak))
		if when = q.unexplained(q.besideReconnects(when, symptom), symptom); len(when) > 0 {
			c := q.raise(FindingWatchLagging)
			c.members = append(c.members, m.Name)
			c.note("%s %s", symptom, q.over(when))
		}
	}
	if c := q.found(FindingWatchLagging); c != nil {
		if throughAPI {
			c.note("The delay behind a real API server may be that server's, and not etcd's")
		}
		c.summary = "Watchers fall behind the writes."
		c.remedy = "Have them read faster or watch less, and keep large lists off their connections. One that a compaction overtakes must list again."
	}
}
