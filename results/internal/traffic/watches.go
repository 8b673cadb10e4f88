package traffic

import (
	"cmp"
	"net/http"
	"slices"
	"sort"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// disruptions counts what a control plane suffers though no request failed: a watch
// that has to start again from a list, and a component that loses its lock.
type disruptions struct {
	// Watched is set once any watch was opened, and streams holds the open ones.
	Watched bool
	streams table[*stream]
	// heard holds, for each watcher whose stream has ended, its last news.
	heard map[watcher]time.Duration
	// Each event has the workload that it befell, or none.
	Relists, LostLocks []disruption
}

// A watcher is told from the others as well as a history allows.
type watcher struct{ client, key string }

type stream struct {
	watcher
	Watchers
	// open is false for a stream of which only answers are known.
	open, slow bool
	opened     time.Duration
	// heard is when it, or the stream that it resumes, last made progress.
	heard time.Duration
}

// A disruption runs from when all was last well until it showed, which may be after the
// fault that caused it.
type disruption struct {
	workload string
	timeline.Span
}

func (s *disruptions) add(record history.Record) {
	switch r := record.(type) {
	case *history.WatchCall:
		if r.Create != nil {
			w := watcher{r.Client, r.Create.Key}
			s.Watched = true
			*s.streams.add(r.Stream) = &stream{
				watcher: w, Watchers: Watchers{r.Workload, r.API},
				open: true, slow: r.Slow, opened: r.Time, heard: cmp.Or(s.heard[w], r.Time),
			}
		}
	case *history.WatchEnd:
		st := s.stream(r.Stream)
		s.heard[st.watcher] = st.heard
		s.streams.remove(r.Stream)
	case *history.Leadership:
		if r.Lost {
			s.LostLocks = append(s.LostLocks, disruption{r.Workload, timeline.Between(cmp.Or(r.Renewed, r.Time), r.Time+1)})
		}
	}
}

// stream adds one of which nothing is known yet.
func (s *disruptions) stream(id uint64) *stream {
	st := s.streams.add(id)
	if *st == nil {
		*st = &stream{}
	}
	return *st
}

func (s *disruptions) arrive(r *history.WatchAnswer, st *stream) {
	if r.Canceled && r.CompactRevision > 0 || r.Status == http.StatusGone {
		s.Relists = append(s.Relists, disruption{st.Workload, timeline.Between(st.heard, r.Time+1)})
	}
	if !r.Created {
		st.heard = r.Time
	}
}

// DisruptionsIn counts those that touch w and befell a workload. With no name it counts all,
// those of the API servers' own watches too.
func DisruptionsIn(events []disruption, w timeline.Window, workload string) (n float64) {
	for _, e := range events {
		if w.Overlaps(e.Span) && (workload == "" || e.workload == workload) {
			n++
		}
	}
	return n
}

// LateEvent is the delay after a write's answer from which a watcher lags, if that is so in
// each of two seconds, or once twice as late.
const LateEvent = time.Second

// watchBacklog follows how far watchers are behind the writes. Unlike watch-lag, it leaves out
// the time of the write itself, and takes in the watchers that dawdle on purpose.
type watchBacklog struct {
	// reached holds the times at which answers showed a new highest revision.
	reached []revisionAt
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

// String names them in a sentence.
func (a Watchers) String() string {
	switch {
	case !a.API:
		return "watchers of " + cmp.Or(a.Workload, "the API servers")
	case a.Workload == "":
		return "watchers behind a real API server"
	}
	return "watchers of " + a.Workload + " behind a real API server"
}

// mostReached is more than an hour has.
const mostReached = 200_000

func (b *watchBacklog) answer(r *history.Answer) {
	// Thinning the revisions makes a lag seem shorter by this much at most.
	const grain = 20 * time.Millisecond
	now, n := revisionAt{r.Response.Revision, r.Time}, len(b.reached)
	switch {
	case r.Outcome != history.Succeeded || n > 0 && now.revision <= b.reached[n-1].revision:
	case n > 0 && now.time/grain == b.reached[n-1].time/grain:
		b.reached[n-1] = now
	default:
		b.reached = append(b.reached, now)
	}
	if len(b.reached) < mostReached {
		return
	}
	// The grain of the older half becomes a 50,000th of its span.
	old, kept := b.reached[:mostReached/2], 0
	coarse := (old[len(old)-1].time-old[0].time).Abs()/(mostReached/4) + 1
	for _, at := range old[1:] {
		if at.time/coarse > old[kept].time/coarse {
			kept++
		}
		old[kept] = at
	}
	b.reached = slices.Delete(b.reached, min(kept+1, mostReached/3), len(old))
}

func (b *watchBacklog) arrive(r *history.WatchAnswer, stream *stream) {
	if !stream.open || len(r.Events) == 0 {
		return
	}
	b.Events[stream.Workload]++
	// Most events are of the last few revisions.
	const few = 8
	revision, reached := r.Events[0].KV.ModRevision, b.reached
	if recent := len(reached) - few; recent > 0 && reached[recent].revision < revision {
		reached = reached[recent:]
	}
	i := sort.Search(len(reached), func(i int) bool { return reached[i].revision >= revision })
	if i == len(reached) {
		return
	}
	if lag := r.Time - max(reached[i].time, stream.opened); lag >= LateEvent {
		second := r.Time.Truncate(time.Second)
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
