package checker

import (
	"context"
	"iter"
	"math"
	"slices"
	"time"
)

// cut is a line through a history. The revisions up to it are replayed, and the calls and
// messages that ended by its time and name no later revision are judged.
type cut struct {
	time     time.Duration
	revision int64
	// overdue is the time before which nothing is waited for any longer.
	overdue time.Duration
	// past is the revision from which on every key's state is still known.
	past int64
}

var (
	beginning = cut{time: math.MinInt64, revision: math.MinInt64, past: math.MinInt64}
	end       = cut{time: never, revision: math.MaxInt64, overdue: never}
)

func (l *ledger) hasCut() bool { return l.settled.revision != beginning.revision }

func (c *checker) atEnd() bool { return c.next.time == never }

// advance moves the cut as far as the records allow, and forgets what lies behind it.
func (c *checker) advance(ctx context.Context, search func(context.Context, *checker) error) error {
	c.next = c.chooseTime()
	if c.next.time <= max(c.ledger.settled.time, c.ledger.epoch.Time) {
		return nil
	}
	c.prepare()
	c.next.revision = max(c.chooseRevision(), c.ledger.settled.revision)
	if err := c.judgeToCut(ctx, search); err != nil {
		return err
	}
	c.wordFindings()
	c.doubtFindings()
	c.forget()
	return nil
}

// prepare orders what has been read, and sets the revisions against the clock.
func (c *checker) prepare() {
	if c.ledger.inherited.pending {
		c.ledger.completeInheritance()
	}
	c.cells = grown(c.cells, c.ledger.keys.last)
	for _, key := range c.ledger.unranked {
		c.cells[key].settled = c.absentAt
	}
	c.ledger.rankKeys(c.ledger.cluster.Prefix)
	c.active = c.active[:0]
	for id, o := range c.ledger.ops.all() {
		if !o.judged || o.outcome == open {
			c.active = append(c.active, id)
		}
	}
	c.noteLeases()
	c.unknown = c.candidates()
	c.placeWrites()
}

// judgeToCut replays up to the next cut, and has every property judge what is then ripe.
func (c *checker) judgeToCut(ctx context.Context, search func(context.Context, *checker) error) error {
	if err := c.replay(ctx); err != nil {
		return err
	}
	c.findFirstChanges()
	c.findLateShowings()
	c.findRipe()
	c.findStaleAnswers()
	if err := search(ctx, c); err != nil {
		return err
	}
	c.compacted = c.compactionLog()
	for _, p := range properties {
		if err := ctx.Err(); err != nil {
			return err
		}
		before := len(c.findings.found)
		p.judge(c)
		if p.name != Linearizability && p.name != RevisionOrder {
			c.besideReplay += len(c.findings.found) - before
		}
	}
	for _, o := range c.ledger.each(c.ripe) {
		o.judged, o.counted = true, true
	}
	return nil
}

func (l *ledger) each(ids []opID) iter.Seq2[opID, *op] {
	return func(yield func(opID, *op) bool) {
		for _, id := range ids {
			if !yield(id, l.ops.at(id)) {
				return
			}
		}
	}
}

// chooseTime stays behind the calls that wait for an answer, and behind the last write to be
// sent, which shows up an answer from the future. It waits for neither for ever.
func (c *checker) chooseTime() cut {
	next, calls := cut{overdue: c.ledger.latest - c.ledger.limits.patience}, c.ledger.ops.items
	if n := len(calls) - c.ledger.limits.patientCalls; n > 0 {
		next.overdue = max(next.overdue, min(calls[n-1].start, c.ledger.latest))
	}
	next.time = min(c.ledger.latest-c.ledger.limits.lag, c.ledger.hints.held(c.ledger.records).time-1)
	lastWrite := next.overdue
	for i := range calls {
		switch o := &calls[i]; {
		case o.end == never && o.start > next.overdue:
			next.time = min(next.time, o.start-1)
		case o.wrote:
			lastWrite = max(lastWrite, o.start-1)
		}
	}
	next.time = min(next.time, lastWrite)
	next.overdue = min(next.overdue, next.time)
	return next
}

// chooseRevision takes the last that existed by the cut's time: a call that is sent later
// cannot lie before it. It stops short of a recent one of which nothing has been heard yet.
func (c *checker) chooseRevision() int64 {
	last := max(c.answered.before(c.next.time), c.ledger.epoch.Revision)
	heard := max(c.answered.before(c.next.overdue), c.ledger.settled.revision, c.ledger.epoch.Revision)
	for writes := c.writes; heard < last; heard++ {
		for len(writes) > 0 && writes[0].revision <= heard {
			writes = writes[1:]
		}
		if (len(writes) == 0 || writes[0].revision != heard+1) && c.ledger.index.first(heard+1) == 0 {
			break
		}
	}
	return min(heard, last)
}

// findRipe lists the calls of which all is known that the properties ask for.
func (c *checker) findRipe() {
	c.ripe = c.ripe[:0]
	for id, o := range c.ledger.each(c.active) {
		if !o.judged && (c.atEnd() || o.start <= c.next.time && c.isRipe(o)) {
			c.ripe = append(c.ripe, id)
		}
	}
}

func (c *checker) isRipe(o *op) bool {
	root := c.ledger.steps.at(o.root)
	switch {
	case o.end == never:
		return true
	case o.end > c.next.time || o.revision > c.next.revision:
		return false
	case o.revision == c.next.revision && o.start > c.seenBeyond:
		// It may be stale by a revision that the replay has yet to reach.
		return false
	case root.kind == keepAliveStep || root.kind == timeToLiveStep:
		return o.end+termReported <= c.next.time && (!root.is(keysOnly) || c.replayedDuring(o))
	case o.outcome != succeeded:
		return !c.ledger.failedWith(o, errNoKey) && !c.ledger.failedWith(o, errFuture) || c.replayedDuring(o)
	case root.kind == compactStep:
		return root.number <= c.next.revision
	}
	return !o.pins || !slices.ContainsFunc(c.pinnedReads(nil, 0, o), func(p placed) bool { return p.revision > c.next.revision })
}

// replayedDuring reports whether the replay has passed every state that a call can have met.
func (c *checker) replayedDuring(o *op) bool {
	return c.atEnd() || o.end <= c.next.time && c.sent.after(o.end).revision-1 <= c.next.revision
}

// floor is the last revision that certainly existed when a call was sent. It reports false if
// the states from then on have been forgotten.
func (c *checker) floor(o *op) (int64, bool) {
	floor := max(c.answered.before(o.start), c.seen.before(o.start))
	if max(floor, c.ledger.epoch.Revision) < c.ledger.settled.past {
		c.ledger.hold(o.start, noHold.past)
		return 0, false
	}
	return floor, true
}

// doubtFindings has the next pass keep what is dormant, if this one found fault without it.
// Findings that follow a late record may be wrong for that reason alone.
func (c *checker) doubtFindings() {
	if len(c.findings.found) > 0 && c.ledger.hints.late == 0 {
		c.ledger.askDormant()
	}
	if c.foundStale || c.findings.counts[misplacedWrite]+c.findings.counts[revisionOutOfTime] > 0 {
		c.ledger.askInOnePiece()
	}
	if h := c.ledger.hints; c.atEnd() && h.late == 0 {
		for _, key := range c.store.vagueTooLate {
			note(h.vague, c.ledger.name(key), &h.late)
		}
	}
}

func (l *ledger) askDormant() {
	if l.hints.droppedDormant {
		l.hints.turnOn(&l.hints.keepDormant)
	}
}
