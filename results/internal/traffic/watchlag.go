package traffic

import (
	"maps"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/history"
)

// watchLag matches watch events with the writes of the load that caused them.
//
// A watch that resumes may deliver a write at any time, and those late deliveries are the ones
// that matter. A first pass guesses that the latest writes will do, and notes if they did not. A second
// knows how old the events are that are still to come, and forgets only what no watch will deliver.
type watchLag struct {
	deliver func(write sending, arrived time.Duration)
	// puts is keyed by key and value, which are unique together. So a put is found
	// even if its answer comes later than its event, or never.
	puts table[sentPut]
	// placed has, at its revision modulo keptRevisions, each put that left puts with its answer. That is
	// most of them, and leaves the table small enough for the cache.
	placed *[keptRevisions]placedPut
	// reused is set once a put has kept its key's value. From then on, every put is traced.
	reused bool
	// current has, by the hash of its key, the last traced put that was forgotten. A later
	// event may still have its value.
	current map[uint64]forgettable
	tracing bool
	// deletes is keyed by revision, which only the answer gives. While deleting
	// calls are unanswered, early holds the arrivals of deletes that match none.
	deletes  map[int64]sending
	deleting int
	early    map[int64][]time.Duration
	// restored is the time of the last restore. A stream from before it tells of other
	// revisions, which have the same numbers.
	restored time.Duration

	// answered has what is to be forgotten, about in the order of revisions. doubtful has the puts
	// that may yet take effect, and highest is the highest revision that an answer has shown.
	answered, doubtful queue[forgettable]
	highest            int64

	// No event is to come below oldestEvent. With guessing that is not known: forgotten is then the highest
	// revision of a write that was forgotten, and missed says that an event up to it came after all.
	oldestEvent, forgotten int64
	guessing, missed       bool
}

// A guess keeps the placed puts of so many revisions, and so many other writes. At 10,000 puts a
// second, that outlasts a fault of 25 s.
const keptRevisions, keptWrites = 1 << 18, 1 << 16

type placedPut struct {
	sending
	id       uint64
	revision int64
}

// mostDoubtful is how many puts of unknown outcome are kept. An earlier one that takes effect
// after all has no lag.
const mostDoubtful = 1 << 16

type sentPut struct {
	sending
	// revision is that of a traced put, and zero until its answer or its first event. A put through
	// the API is traced, since a pod's delete writes the same value again, at another revision.
	revision int64
	traced   bool
	// doubtful says that an attempt at it may take effect at any time.
	doubtful bool
}

// A putName has the hashes of a put's key and value together, and of its key alone.
type putName struct{ id, key uint64 }

func nameOf(key string, value history.Value) putName {
	hash := xxhash.Sum64String(key)
	return putName{hash ^ value.Hash, hash}
}

// A forgettable is a write that has no event after a revision. One with only a key is the end
// of that key, and one with no name a delete.
type forgettable struct {
	putName
	sent     time.Duration
	revision int64
}

func newWatchLag(guessing bool, deliver func(write sending, arrived time.Duration)) *watchLag {
	return &watchLag{
		deliver: deliver, guessing: guessing, forgotten: math.MinInt64, current: map[uint64]forgettable{},
		deletes: map[int64]sending{}, early: map[int64][]time.Duration{},
	}
}

func (l *watchLag) send(c *call, request *history.Request) {
	if c.mayDelete {
		l.deleting++
	}
	l.addPuts(c, request)
}

func (l *watchLag) addPuts(c *call, request *history.Request) {
	switch {
	case request.Put != nil && request.Put.IgnoreValue && !l.reused:
		l.reused = true
		l.puts = table[sentPut]{}
		l.placed = nil
	case request.Put != nil && request.Put.Value.Size > 0:
		name := nameOf(request.Put.Key, request.Put.Value)
		c.named = append(c.named, name)
		put := l.puts.add(name.id)
		*put = sentPut{sending: c.sending, traced: c.api || l.reused, doubtful: put.doubtful}
		l.tracing = l.tracing || put.traced
	case request.Txn != nil:
		for i := range request.Txn.Then {
			l.addPuts(c, &request.Txn.Then[i])
		}
		for i := range request.Txn.Else {
			l.addPuts(c, &request.Txn.Else[i])
		}
	}
}

func (l *watchLag) answer(c *call, wrote bool, r *history.Answer) {
	revision := r.Response.Revision
	l.highest = max(l.highest, revision)
	// An API server's answer may name no revision, though the write has taken effect.
	doubtful := r.Outcome == history.Unknown || r.Outcome == history.Succeeded && revision == 0
	for i, name := range c.named {
		switch put := l.puts.get(name.id); {
		case put == nil:
		case c.api && wrote && revision > 0 && i == len(c.named)-1:
			put.revision = revision
		case doubtful:
			put.doubtful = true
		case wrote && len(c.named) == 1 && !put.traced && !put.doubtful:
			l.place(placedPut{l.puts.remove(name.id).sending, name.id, revision})
			continue
		}
		l.answered.push(forgettable{name, c.time, l.highest})
	}
	if !c.mayDelete {
		return
	}
	if wrote && revision > 0 {
		l.deletes[revision] = c.sending
		l.answered.push(forgettable{sent: c.time, revision: revision})
		for _, arrived := range l.early[revision] {
			l.deliver(c.sending, arrived)
		}
		delete(l.early, revision)
	}
	if l.deleting--; l.deleting == 0 {
		clear(l.early)
	}
}

// place moves the put whose place it takes back to the table, if an event of it may be still to come.
func (l *watchLag) place(put placedPut) {
	if l.placed == nil {
		l.placed = new([keptRevisions]placedPut)
	}
	at := &l.placed[uint64(put.revision)%keptRevisions]
	switch old := *at; {
	case old.revision == 0:
	case l.guessing:
		l.forgotten = max(l.forgotten, old.revision)
	case old.revision >= l.oldestEvent && l.puts.get(old.id) == nil:
		l.puts.add(old.id).sending = old.sending
		l.answered.push(forgettable{putName{id: old.id}, old.time, old.revision})
	}
	*at = put
}

func (l *watchLag) arrive(message *history.WatchAnswer, opened time.Duration) {
	for i := range message.Events {
		event := &message.Events[i]
		revision := event.KV.ModRevision
		l.missed = l.missed || revision <= l.forgotten
		if event.Delete && l.tracing {
			l.answered.push(forgettable{putName: putName{key: xxhash.Sum64String(event.KV.Key)}, revision: revision})
		}
		if !event.Delete && l.arrivePut(&event.KV, message.Time) || opened < l.restored {
			continue
		}
		if write, found := l.deletes[revision]; found {
			l.deliver(write, message.Time)
		} else if l.deleting > 0 {
			l.early[revision] = append(l.early[revision], message.Time)
		}
	}
}

// arrivePut reports false if the event has the value of a traced put, but is not that put's.
func (l *watchLag) arrivePut(kv *history.KeyValue, arrived time.Duration) bool {
	name := nameOf(kv.Key, kv.Value)
	if l.placed != nil {
		if put := &l.placed[uint64(kv.ModRevision)%keptRevisions]; put.id == name.id && put.revision != 0 {
			l.deliver(put.sending, arrived)
			return true
		}
	}
	put := l.puts.get(name.id)
	switch {
	case put == nil:
		return l.current[name.key].id != name.id
	case put.traced && put.revision == 0:
		put.revision = kv.ModRevision
	case put.traced && put.revision != kv.ModRevision:
		return false
	}
	l.deliver(put.sending, arrived)
	return true
}

// forget takes the sending of the oldest call that has no answer.
func (l *watchLag) forget(oldestCall time.Duration) {
	for l.answered.len() > 0 {
		if revision := l.answered.front().revision; l.guessing && l.answered.len() > keptWrites {
			l.forgotten = max(l.forgotten, revision)
		} else if l.guessing || revision >= l.oldestEvent {
			break
		}
		switch write := l.answered.pop(); {
		case write.id != 0:
			l.forgetPut(write)
		case write.key != 0 && l.current[write.key].revision < write.revision:
			delete(l.current, write.key)
		case write.key == 0 && l.deletes[write.revision].time == write.sent:
			delete(l.deletes, write.revision)
		}
	}
	for l.doubtful.len() > mostDoubtful {
		write := l.doubtful.pop()
		if put := l.puts.get(write.id); put != nil && put.time == write.sent {
			l.puts.remove(write.id)
		}
	}
	// A delete's event comes after its call was sent, give or take the order of the records.
	maps.DeleteFunc(l.early, func(_ int64, arrivals []time.Duration) bool {
		return arrivals[len(arrivals)-1] < oldestCall-time.Second
	})
}

func (l *watchLag) forgetPut(write forgettable) {
	switch put := l.puts.get(write.id); {
	case put == nil || put.time != write.sent:
		// It was sent again.
	case put.doubtful && put.revision == 0:
		l.doubtful.push(write)
	default:
		if put.revision > l.current[write.key].revision {
			l.current[write.key] = forgettable{write.putName, write.sent, put.revision}
		}
		l.puts.remove(write.id)
	}
}

// forgetRevisions starts a new epoch, in which old revisions may come again.
func (l *watchLag) forgetRevisions(restored time.Duration) {
	l.restored = restored
	clear(l.deletes)
	clear(l.early)
}

// A queue is first in, first out. The zero value is empty.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int { return len(q.items) - q.head }

func (q *queue[T]) front() T { return q.items[q.head] }

func (q *queue[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head >= q.len() {
		q.items = q.items[:copy(q.items, q.items[q.head:])]
		q.head = 0
	}
	q.items = append(q.items, item)
}

func (q *queue[T]) pop() T {
	q.head++
	return q.items[q.head-1]
}
