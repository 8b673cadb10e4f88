package traffic

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/etcdbench/etcdbench/history"
)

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
