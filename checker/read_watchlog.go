package checker

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// watchLog holds what was sent on watch streams, sorted out by watch.
type watchLog struct {
	streams  map[uint64]*stream
	watches  []*watch
	messages window[messageID, message]
	events   window[eventID, event]
	// strays are the messages that belong to no open watch.
	strays []messageID
	// watchCount counts all ever asked for, and lastForgotten is the highest stream that is no longer known.
	watchCount    int
	lastForgotten uint64
}

type stream struct {
	id             uint64
	client, member string
	// asked lists the stream's watches, of which the first answered have an answer, and
	// the first over have ended.
	asked          []*watch
	answered, over int
	open           map[int64]*watch
	// requests holds, for each progress request that may still be answered, how
	// many watches had been asked for before it.
	requests []int
	// heard is set once a create has had its answer.
	heard, ended bool
	// highest is the highest revision in its forgotten messages.
	highest mark
}

type watch struct {
	history.Watch
	key, end keyID
	stream   *stream
	asked    time.Duration
	created  bool
	// createdAt is the revision in the header of the answer that created it.
	createdAt int64
	// leaving is set once the client has asked to cancel it, which was at left, and
	// ended once it is over.
	leaving, ended bool
	left           time.Duration
	messages       []messageID
	// through is the revision up to which it claims to have delivered everything.
	through int64
	// awaited is the revision that it had not reached when the client gave up.
	awaited int64
	gaveUp  time.Duration

	// number counts from the history's first watch, and covered is through as of the last cut.
	number  int
	covered int64
	// endedAt is the time of its end, and resumed is set once another has taken its place.
	endedAt time.Duration
	resumed bool
	// intact is set if no change that it owes had been forgotten when it was asked for.
	intact bool
	// One is set by its first events, or the other if it is told before them that it is compacted.
	served, compacted bool
	// heardOf is set if, after a restore, the revision before its start had been seen when it was asked for.
	heardOf bool
	position
}

// first is the first revision that the watch owes.
func (w *watch) first() int64 {
	if w.Revision > 0 {
		return w.Revision
	}
	return w.createdAt + 1
}

type messageKind uint8

const (
	eventsMessage messageKind = iota
	// fragmentMessage holds events whose last revision may go on in the next message.
	fragmentMessage
	progressMessage
	createdMessage
	canceledMessage
	// compactedMessage has the compact revision for its revision.
	compactedMessage
)

type message struct {
	time     time.Duration
	revision int64
	// Its events are [from, to).
	from, to eventID
	stream   *stream
	kind     messageKind
}

type event struct{ version, prev versionID }

func (l *ledger) addWatchCall(r *history.WatchCall) {
	s := l.streams[r.Stream]
	if s == nil {
		s = &stream{id: r.Stream, client: r.Client, member: r.Member, open: map[int64]*watch{}}
		l.streams[r.Stream] = s
	}
	switch {
	case r.Create != nil:
		w := &watch{Watch: *r.Create, key: l.keyID(r.Create.Key), end: l.endID(r.Create.End), stream: s, asked: r.Time}
		l.watchCount++
		w.number = l.watchCount
		l.takeOver(w)
		s.asked, l.watches = append(s.asked, w), append(l.watches, w)
	case r.Cancel && s.open[r.Watch] != nil && !s.open[r.Watch].leaving:
		s.open[r.Watch].leaving, s.open[r.Watch].left = true, r.Time
	case r.Progress:
		s.requests = append(s.requests, len(s.asked))
	}
}

func kindOf(r *history.WatchAnswer) messageKind {
	switch {
	case len(r.Events) > 0 && r.Fragment:
		return fragmentMessage
	case len(r.Events) > 0:
		return eventsMessage
	case r.CompactRevision != 0:
		return compactedMessage
	case r.Canceled:
		return canceledMessage
	case r.Created:
		return createdMessage
	}
	return progressMessage
}

func (l *ledger) addWatchAnswer(r *history.WatchAnswer) error {
	s := l.streams[r.Stream]
	if s == nil && r.Stream <= l.lastForgotten && l.lastForgotten != 0 {
		s = &stream{id: r.Stream, ended: true}
	}
	if s == nil {
		return fmt.Errorf("watch stream %d has a message, but was never opened", r.Stream)
	}
	kind := kindOf(r)
	id := l.addMessage(r, s, kind)
	if kind == progressMessage && r.Watch == -1 {
		s.addProgress(id, r.Revision)
		return nil
	}
	w := s.open[r.Watch]
	if r.Created {
		if w = s.create(r); w != nil {
			w.intact = w.intact || w.first() > l.settled.past
		}
	}
	if w == nil {
		// The end of a watch may be told twice: as compacted, and as canceled.
		if r.Created || len(r.Events) > 0 {
			l.strays = append(l.strays, id)
		}
		return nil
	}
	w.messages = append(w.messages, id)
	w.served = w.served || kind <= fragmentMessage
	w.compacted = !w.served && kind == compactedMessage
	switch kind {
	case eventsMessage:
		w.through = max(w.through, r.Events[len(r.Events)-1].KV.ModRevision)
	case progressMessage:
		w.through = max(w.through, r.Revision)
	}
	if r.Canceled || kind == compactedMessage {
		w.resumed = w.resumed || kind == compactedMessage || !w.created
		if w.ended, w.endedAt = true, r.Time; s.open[r.Watch] == w {
			delete(s.open, r.Watch)
		}
	}
	return nil
}

func (l *ledger) addMessage(r *history.WatchAnswer, s *stream, kind messageKind) messageID {
	id := l.messages.last() + 1
	from := l.events.last() + 1
	for i := range r.Events {
		e := &r.Events[i]
		var stored event
		if e.Prev != nil {
			stored.prev = l.show(l.keyID(e.Prev.Key), e.Prev, whole, showing{e.KV.ModRevision - 1, r.Time, id.witness()})
		}
		f := whole
		if e.Delete {
			f = tombstone
		}
		stored.version = l.show(l.keyID(e.KV.Key), &e.KV, f, showing{e.KV.ModRevision, r.Time, id.witness()})
		l.events.add(stored)
	}
	m := message{time: r.Time, revision: r.Revision, from: from, to: l.events.last() + 1, stream: s, kind: kind}
	if kind == compactedMessage {
		m.revision = r.CompactRevision
	}
	return l.messages.add(m)
}

// create pairs an answer with the oldest create that has none.
func (s *stream) create(r *history.WatchAnswer) *watch {
	if s.answered == len(s.asked) {
		return nil
	}
	w := s.asked[s.answered]
	s.answered++
	s.heard = true
	if !r.Canceled {
		w.created, w.createdAt, s.open[r.Watch] = true, r.Revision, w
	}
	return w
}

// addProgress gives a notice for the whole stream to the watches that it surely
// covers. etcd drops requests that it cannot answer, so the notice answers the
// oldest open one or a later one; and the creation of a later watch can overtake it,
// though only at the notice's revision or above.
func (s *stream) addProgress(id messageID, revision int64) {
	covered := s.answered
	if len(s.requests) > 0 {
		for covered > s.requests[0] && (!s.asked[covered-1].created || s.asked[covered-1].createdAt >= revision) {
			covered--
		}
		s.requests = s.requests[1:]
	}
	s.over += max(slices.IndexFunc(s.asked[s.over:], func(w *watch) bool { return !w.ended }), 0)
	for _, w := range s.asked[min(s.over, covered):covered] {
		if !w.ended && !w.leaving {
			w.messages, w.through = append(w.messages, id), max(w.through, revision)
		}
	}
}

func (l *ledger) addWatchEnd(r *history.WatchEnd) {
	s := l.streams[r.Stream]
	if s == nil {
		return
	}
	for _, w := range s.asked {
		if !w.ended && !w.leaving && (w.created || w.Revision > 0) {
			w.awaited, w.gaveUp = r.Awaited, r.Time
		}
		if !w.ended {
			w.ended, w.endedAt = true, r.Time
		}
	}
	s.ended = true
	clear(s.open)
}
