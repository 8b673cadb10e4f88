package traffic

import (
	"cmp"
	"net/http"
	"slices"
	"sort"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// disruptions counts what a control plane suffers though no request failed: a watch
// that has to start again from a list, and a component that loses its lock.
type disruptions struct {
	// Watched is set once any watch was opened, and streams holds the open ones.
	Watched bool
	streams map[uint64]stream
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
			s.streams[r.Stream] = stream{
				watcher: w, Watchers: Watchers{r.Workload, r.API},
				open: true, slow: r.Slow, opened: r.Time, heard: cmp.Or(s.heard[w], r.Time),
			}
		}
	case *history.WatchAnswer:
		st := s.streams[r.Stream]
		if r.Canceled && r.CompactRevision > 0 || r.Status == http.StatusGone {
			s.Relists = append(s.Relists, disruption{st.Workload, timeline.Between(st.heard, r.Time+1)})
		}
		if !r.Created {
			st.heard = r.Time
			s.streams[r.Stream] = st
		}
	case *history.WatchEnd:
		s.heard[s.streams[r.Stream].watcher] = s.streams[r.Stream].heard
		delete(s.streams, r.Stream)
	case *history.Leadership:
		if r.Lost {
			s.LostLocks = append(s.LostLocks, disruption{r.Workload, timeline.Between(cmp.Or(r.Renewed, r.Time), r.Time+1)})
		}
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
		if r.Create != nil {
			b.Events[r.Workload] += 0
		}
	}
}

func (b *watchBacklog) arrive(r *history.WatchAnswer, stream stream) {
	if !stream.open || len(r.Events) == 0 {
		return
	}
	b.Events[stream.Workload]++
	i, _ := slices.BinarySearchFunc(b.reached, r.Events[0].KV.ModRevision,
		func(at revisionAt, revision int64) int { return cmp.Compare(at.revision, revision) })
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

// watchLag matches watch events with the writes of the load that caused them.
//
// It forgets no write, since a watch that resumes may deliver one at any time, and
// those late deliveries are the ones that matter.
type watchLag struct {
	deliver func(write sending, arrived time.Duration)
	// puts is keyed by key and value, which are unique together. So a put is found
	// even if its answer comes later than its event, or never.
	puts map[uint64]sending
	// revisions has an entry for each put through the API, which is zero until its answer
	// or its first event. A pod's delete writes the same value again, at another revision.
	revisions map[uint64]int64
	// reused is set once a put has kept its key's value. From then on, every put has such an entry.
	reused bool
	// deletes is keyed by revision, which only the answer gives. While deleting
	// calls are unanswered, early holds the arrivals of deletes that match none.
	deletes  map[int64]sending
	deleting int
	early    map[int64][]time.Duration
	// restored is the time of the last restore. A stream from before it tells of other
	// revisions, which have the same numbers.
	restored time.Duration
}

func newWatchLag(deliver func(write sending, arrived time.Duration)) *watchLag {
	return &watchLag{
		deliver: deliver, puts: map[uint64]sending{}, revisions: map[uint64]int64{},
		deletes: map[int64]sending{}, early: map[int64][]time.Duration{},
	}
}

func putID(key string, value history.Value) uint64 { return xxhash.Sum64String(key) ^ value.Hash }

func (l *watchLag) send(c *call, request *history.Request) {
	if c.effect.mayDelete() {
		l.deleting++
	}
	l.addPuts(c, request)
}

func (l *watchLag) addPuts(c *call, request *history.Request) {
	switch {
	case request.Put != nil && request.Put.IgnoreValue && !l.reused:
		l.reused = true
		clear(l.puts)
	case request.Put != nil && request.Put.Value.Size > 0:
		id := putID(request.Put.Key, request.Put.Value)
		if l.puts[id] = c.sending; c.api || l.reused {
			l.revisions[id] = 0
		}
		if c.api {
			c.put = id
		}
	case request.Txn != nil:
		for _, branch := range [][]history.Request{request.Txn.Then, request.Txn.Else} {
			for i := range branch {
				l.addPuts(c, &branch[i])
			}
		}
	}
}

func (l *watchLag) answer(c *call, wrote bool, revision int64) {
	if c.put != 0 && wrote && revision > 0 {
		l.revisions[c.put] = revision
	}
	if !c.effect.mayDelete() {
		return
	}
	if wrote && revision > 0 {
		l.deletes[revision] = c.sending
		for _, arrived := range l.early[revision] {
			l.deliver(c.sending, arrived)
		}
		delete(l.early, revision)
	}
	if l.deleting--; l.deleting == 0 {
		clear(l.early)
	}
}

func (l *watchLag) arrive(message *history.WatchAnswer, opened time.Duration) {
	for i := range message.Events {
		kv := &message.Events[i].KV
		if id := putID(kv.Key, kv.Value); !message.Events[i].Delete && !l.rewritten(id, kv.ModRevision) {
			if write, found := l.puts[id]; found {
				l.deliver(write, message.Time)
			}
		} else if opened < l.restored {
			continue
		} else if write, found := l.deletes[kv.ModRevision]; found {
			l.deliver(write, message.Time)
		} else if l.deleting > 0 {
			l.early[kv.ModRevision] = append(l.early[kv.ModRevision], message.Time)
		}
	}
}

// rewritten says whether an event has the value of a put through the API, but is not that put's.
func (l *watchLag) rewritten(id uint64, revision int64) bool {
	own, viaAPI := l.revisions[id]
	if viaAPI && own == 0 {
		l.revisions[id] = revision
	}
	return own != 0 && own != revision
}

// forgetRevisions starts a new epoch, in which old revisions may come again.
func (l *watchLag) forgetRevisions(restored time.Duration) {
	l.restored = restored
	clear(l.deletes)
	clear(l.early)
}
