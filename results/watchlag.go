package results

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
		deliver: deliver, puts: map[uint64]sending{},
		deletes: map[int64]sending{}, early: map[int64][]time.Duration{},
	}
}

func putID(key string, value history.Value) uint64 { return xxhash.Sum64String(key) ^ value.Hash }

func (l *watchLag) send(c call, request *history.Request) {
	if c.effect.mayDelete() {
		l.deleting++
	}
	l.addPuts(c.sending, request)
}

func (l *watchLag) addPuts(s sending, request *history.Request) {
	switch {
	case request.Put != nil:
		l.puts[putID(request.Put.Key, request.Put.Value)] = s
	case request.Txn != nil:
		for _, branch := range [][]history.Request{request.Txn.Then, request.Txn.Else} {
			for i := range branch {
				l.addPuts(s, &branch[i])
			}
		}
	}
}

func (l *watchLag) answer(c call, wrote bool, revision int64) {
	if !c.effect.mayDelete() {
		return
	}
	if wrote {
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
		if !message.Events[i].Delete {
			if write, found := l.puts[putID(kv.Key, kv.Value)]; found {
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

// forgetRevisions starts a new epoch, in which old revisions may come again.
func (l *watchLag) forgetRevisions(restored time.Duration) {
	l.restored = restored
	clear(l.deletes)
	clear(l.early)
}
