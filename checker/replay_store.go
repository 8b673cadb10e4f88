package checker

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"
)

// placed is a call, or one pinned range of it, at the revision that it claims. Without
// a call it stands for a snapshot.
type placed struct {
	revision int64
	op       opID
	pinned   stepID
}

func sortPlaced(calls []placed) { sortByRevision(calls, func(p *placed) int64 { return p.revision }) }

// sighting is a version that etcd showed, at the revision that made it.
type sighting struct {
	revision int64
	version  versionID
}

// cell is the state of one key during the replay.
type cell struct {
	// settled is the last revision at which current is known to be right.
	settled int64
	// doubtedAt is the last revision at which a hidden change was thought possible.
	doubtedAt int64
	searchState
	current versionID
	// unsure is set when a hidden change has left the key in an unknown state.
	unsure bool
	// inherited is set if that was before the restore that began the epoch.
	inherited bool
	// vague is set if its state was at some point not known.
	vague bool
	// blamed is set if a finding from before the last cut names it.
	blamed bool
	// live and exposed carry the store's sets across a cut, and written is set by its first change.
	live, exposed, written bool
}

// store rebuilds etcd's state. A write is applied at its revision, and whatever
// changed nothing is compared with the state just after its own. If every answer
// fits and no revision disagrees with real time, that order is a linearization.
type store struct {
	*checker
	// now is the last revision that has been applied.
	now int64
	// live holds the keys that exist or are unsure, and exposed those that an open
	// call or a lease could change.
	live, exposed rankSet
	// creatable holds the keys that an open call could put.
	creatable rankSet
	gaps      []gap
	coverage  coverage
	// leaseEnded is set by the first that does. That one decides that leases were examined, so no
	// forgotten open call may be behind it. droppedDelete is set once such a call deletes.
	leaseEnded, droppedDelete bool
	// vagueTooLate lists the keys that were blamed before they became vague.
	vagueTooLate []keyID
	// miscounted is set after the first wrong count, which makes others likely.
	miscounted bool
	// refusedPuts is built when a change first needs explaining.
	refusedPuts map[keyValue]opID
}

// resume fits the store to the keys and the open calls that there are now.
func (s *store) resume() {
	s.now, s.refusedPuts = max(s.now, s.ledger.epoch.Revision), nil
	s.live = newRankSet(len(s.ledger.byRank))
	s.exposed = s.unknown.keys(s.ledger, func(*op) bool { return true })
	s.creatable = s.unknown.putKeys(s.ledger)
	for key := range s.cells {
		if s.cells[key].live {
			s.live.set(s.ledger.ranks[key], true)
		}
		if s.cells[key].exposed {
			s.exposed.set(s.ledger.ranks[key], true)
		}
	}
	s.findLateCoverage()
	s.coverage = s.checker.coverage()
}

// replay brings the store to the next cut.
func (c *checker) replay(ctx context.Context) error {
	s := c.store
	s.resume()
	writes, reads, sightings := c.writes[:len(c.writes)-len(c.unplayed())], c.reads(), c.sightings()
	if c.ledger.inherited.pending {
		reads = s.replayInherited(reads)
	}
	coldWrites, coldReads := len(writes), len(reads)
	for turn := 0; len(writes)+len(reads)+len(sightings) > 0; turn++ {
		if turn%cancelEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		coldWrites, coldReads = s.warm(writes, coldWrites), s.warm(reads, coldReads)
		next := int64(math.MaxInt64)
		if len(writes) > 0 {
			next = writes[0].revision
		}
		if len(sightings) > 0 {
			next = min(next, sightings[0].revision)
		}
		if len(reads) > 0 && (reads[0].revision < next || len(writes)+len(sightings) == 0) {
			s.skipTo(reads[0].revision)
			s.read(reads[0])
			reads = reads[1:]
			continue
		}
		if next > c.next.revision {
			break
		}
		s.skipTo(max(next, math.MinInt64+1) - 1)
		n := 0
		for n < len(sightings) && sightings[n].revision == next {
			n++
		}
		if len(writes) == 0 || writes[0].revision != next {
			s.resolve(next, sightings[:n], sightings[n:])
		}
		for ; len(writes) > 0 && writes[0].revision == next; writes = writes[1:] {
			s.write(writes[0].op, next)
			s.log.writes++
		}
		s.now, sightings = max(s.now, next), sightings[n:]
	}
	claimed := func(seen sighting) bool { return c.writesAt(seen.revision) > 0 }
	c.unclaimed = slices.Clone(slices.DeleteFunc(sightings, claimed))
	// The header of a pinned read, or a compaction, may name a revision beyond all that.
	s.skipTo(min(c.answered.before(never), c.next.revision))
	if c.atEnd() {
		s.findPossibleCauses()
	}
	c.indexChanges()
	return nil
}

// warm reads the state of the keys of the next few calls, for the same reason as ledger.warm.
// So many at their end have not had that, and it returns how many are left.
func (s *store) warm(calls []placed, cold int) int {
	if cold < len(calls) || cold == 0 {
		return cold
	}
	var keys [64]keyID
	next := calls[:min(len(keys), len(calls))]
	for i, p := range next {
		if root := s.ledger.ops.at(p.op).root; root != 0 {
			keys[i] = s.ledger.steps.at(min(root+1, s.ledger.steps.at(root).next-1)).key
		}
	}
	var current [len(keys)]versionID
	for i, key := range keys {
		current[i] = s.cells[key].current
	}
	for _, id := range current {
		v := s.ledger.versions.at(id)
		s.ledger.warmed += int32(v.key) + v.witnesses
	}
	return len(calls) - len(next)
}

// skipTo passes over revisions that no answer and no event tells of.
func (s *store) skipTo(revision int64) {
	if revision > s.now {
		s.timeline.blind.add(interval{s.now + 1, revision})
		s.now = revision
	}
}

// unplayed returns the writes beyond the next cut.
func (c *checker) unplayed() []placed {
	return c.writes[sort.Search(len(c.writes), func(i int) bool { return c.writes[i].revision > c.next.revision }):]
}

// reads returns what changed nothing, in the order of the revisions that it shows, up to the next cut.
func (c *checker) reads() []placed {
	var reads, late, parts []placed
	for id, o := range c.ledger.each(c.active) {
		if !o.ordered() {
			continue
		}
		parts = parts[:0]
		if !o.wrote && o.revision >= c.ledger.epoch.Revision && (!o.pins || !c.ledger.steps.at(o.root).pinned()) {
			parts = append(parts, placed{revision: o.revision, op: id})
		}
		if o.pins {
			parts = c.pinnedReads(parts, id, o)
		}
		for _, p := range parts {
			switch {
			case p.revision > c.next.revision:
			case p.revision > c.ledger.settled.revision || p.revision == c.ledger.settled.revision && o.fresh:
				reads = append(reads, p)
			case o.fresh:
				late = append(late, p)
			}
		}
		if o.fresh && o.revision < c.ledger.settled.past {
			c.ledger.askAhead(id)
		}
		o.fresh = false
	}
	c.recall(late)
	for _, heir := range c.ledger.heirs {
		// At the cut's own revision, more reads may come.
		if revision := heir.restore.Snapshot; revision < c.next.revision {
			reads = append(reads, placed{revision: revision})
		}
	}
	sortPlaced(reads)
	return reads
}

// pinnedReads appends the ranges of a call that read a given revision of this history.
func (c *checker) pinnedReads(reads []placed, id opID, o *op) []placed {
	oldest := c.ledger.origin()
	for part, end := o.root, c.ledger.steps.at(o.root).next; part < end; part++ {
		if s := c.ledger.steps.at(part); s.pinned() && s.number >= oldest && c.ledger.reached(o.root, part) {
			reads = append(reads, placed{s.number, id, part})
		}
	}
	return reads
}

// sightings returns the versions that were shown between the two cuts, and a few beyond.
func (c *checker) sightings() []sighting {
	const beyond = 1 << 10
	sightings := make([]sighting, 0, len(c.writes)+beyond)
	c.seenBeyond = never
	for id, v := range c.ledger.versions.all() {
		if v.modified <= max(c.ledger.epoch.Revision, c.ledger.settled.revision) || !c.ledger.owned(v.key) {
			continue
		}
		if v.modified > c.next.revision {
			c.seenBeyond = min(c.seenBeyond, v.seen)
		}
		if v.modified-beyond <= c.next.revision {
			sightings = append(sightings, sighting{v.modified, id})
		}
	}
	sortByRevision(sightings, func(s *sighting) int64 { return s.revision })
	return sightings
}

func (s *store) current(key keyID) *version { return s.ledger.versions.at(s.cells[key].current) }

// read judges a call that changed nothing. Its ranges come before its compares,
// since what they show may settle what a compare alone leaves open.
func (s *store) read(p placed) {
	if p.op == 0 {
		s.capture()
		return
	}
	if p.pinned != 0 {
		s.judgeRange(p.op, p.pinned)
		return
	}
	o := s.ledger.ops.at(p.op)
	for id, part := range s.ledger.ran(o) {
		switch {
		case part.kind == deleteStep:
			s.delete(p.op, part, o.revision)
		case part.kind == rangeStep && !part.pinned() && !s.judgeRange(p.op, id):
			return
		}
	}
	s.judgeCompares(p.op)
}

// write applies a call at a revision: an answered one, or an open one that was
// seen to take effect there. The answer is believed even where it is wrong, which
// keeps one lie from spoiling every later call.
func (s *store) write(id opID, revision int64) {
	o := s.ledger.ops.at(id)
	s.judgeCompares(id)
	for partID, part := range s.ledger.ran(o) {
		switch {
		case part.kind == putStep:
			s.put(id, part, revision)
		case part.kind == deleteStep:
			s.delete(id, part, revision)
		case part.kind == rangeStep && !part.pinned() && o.outcome == succeeded:
			s.judgeRange(id, partID)
		}
	}
}

func (s *store) put(id opID, put *step, revision int64) {
	o := s.ledger.ops.at(id)
	if !s.ledger.owned(put.key) {
		return
	}
	if put.is(wantsPrev) && o.outcome == succeeded && !s.observe(put.key, s.ledger.only(s.ledger.results.at(put.result))) {
		s.raiseWrongWrite(RuleWrongWrite, id, put.key, "returned a previous value that the key did not have")
	}
	ch := change{revision: revision, since: o.start, key: put.key, op: id}
	if s.uncertain(put.key) {
		ch.flags = blurred
	} else if put.is(keepsValue|keepsLease) && !s.current(put.key).exists() {
		s.raiseWrongWrite(RuleWrongWrite, id, put.key, "kept the value or the lease of a key that did not exist")
	}
	want := s.afterPut(put, revision, ch.is(blurred))
	ch.after = s.ledger.shown(put.key, revision, func(v *version) bool { return want.admits(&v.contents) })
	if shown := s.ledger.versions.at(ch.after); shown.form == partial {
		want.created, want.number, ch.after = shown.created, shown.number, 0
	} else if ch.after == 0 {
		// One witness against the answer is a wrong witness. Several are a wrong store.
		ch.after = s.ledger.shown(put.key, revision, func(v *version) bool { return v.form == whole && v.witnesses > 1 })
		if stored := s.ledger.versions.at(ch.after); ch.after != 0 {
			if stored.value != want.value {
				ch.flags |= unexplained
			}
			// A copy, so that want need not go to the heap for every put.
			want := want
			s.findings.raise(wrongAnswer, func() proof {
				return proofOf(RuleWrongWrite,
					fmt.Sprintf("Call %d should have left %s with %s, but it was stored with %s.",
						o.call, s.ledger.quote(put.key), s.ledger.describe(&want), s.ledger.describe(&stored.contents)), id.witness(), stored.first)
			}, put.key.cause())
		}
	}
	if ch.after == 0 {
		ch.after = s.ledger.intern(want)
	}
	s.apply(ch)
}

// afterPut returns what a put leaves in its key, as far as that can be told.
func (s *store) afterPut(put *step, revision int64, uncertain bool) contents {
	old := s.current(put.key)
	c := contents{key: put.key, form: whole, value: put.value, modified: revision, lease: put.number}
	if put.is(keepsValue) {
		c.value = old.value
	}
	if put.is(keepsLease) {
		c.lease = old.lease
	}
	switch {
	case uncertain && put.is(keepsValue|keepsLease):
		c.form, c.value, c.lease = partial, 0, 0
	case uncertain:
	case !old.exists():
		c.created, c.number = revision, 1
	case old.number != 0:
		c.created, c.number = old.created, old.number+1
	}
	return c
}

func (s *store) delete(id opID, del *step, revision int64) {
	o, got := s.ledger.ops.at(id), s.ledger.results.at(del.result)
	keys := s.ledger.span(del.key, del.end)
	if o.outcome == succeeded {
		if key, ok := s.judgeDeleted(del, keys); !ok {
			s.raiseWrongWrite(RuleWrongWrite, id, key, "did not delete what was there")
		}
		if got.count == 0 {
			return
		}
	}
	for rank := keys.from; ; rank++ {
		// A key that looks absent may have been made by a hidden put.
		if rank = min(s.live.next(rank, keys.to), s.exposed.next(rank, keys.to)); rank == keys.to {
			return
		}
		key := s.ledger.byRank[rank]
		ch := change{revision: revision, since: o.start, key: key, op: id}
		if s.uncertain(key) {
			ch.flags = blurred
			if del.end != 0 || o.outcome != succeeded {
				ch.flags |= optional
			}
		}
		if s.live.has(rank) || ch.is(blurred) {
			s.remove(ch)
		}
	}
}

// judgeDeleted compares a delete's answer with the keys that it found.
func (s *store) judgeDeleted(del *step, keys span) (keyID, bool) {
	got := s.ledger.results.at(del.result)
	for item := got.from; item < got.to; item++ {
		prev := *s.ledger.items.at(item)
		if key := s.ledger.versions.at(prev).key; !keys.has(s.ledger.rank(key)) || !s.observe(key, prev) {
			return key, false
		}
	}
	switch {
	case got.count == 0:
		for rank := s.live.next(keys.from, keys.to); rank < keys.to; rank = s.live.next(rank+1, keys.to) {
			if !s.observe(s.ledger.byRank[rank], 0) {
				return s.ledger.byRank[rank], false
			}
		}
		s.observeAbsent(keys)
	case !s.ledger.ownsAll(del.key, del.end):
	case del.end == 0:
		return del.key, s.live.has(keys.from) || s.blur(del.key)
	default:
		return del.key, s.mayCount(keys, got.count)
	}
	return 0, true
}

// remove applies a change that deletes its key.
func (s *store) remove(ch change) {
	ch.after = s.ledger.intern(contents{key: ch.key, form: tombstone, modified: ch.revision})
	s.apply(ch)
}

func (s *store) apply(ch change) {
	cell, after := &s.cells[ch.key], s.ledger.versions.at(ch.after)
	ch.before = cell.current
	s.closeGapBefore(&ch)
	s.timeline.changes.add(ch)
	if ch.before != 0 {
		s.ledger.versions.at(ch.before).current = false
	}
	if ch.after != 0 {
		after.current = true
	}
	s.noteWritten(cell)
	cell.current, cell.settled = ch.after, ch.revision
	cell.unsure, cell.inherited = false, false
	s.live.set(s.ledger.rank(ch.key), after.exists())
	switch {
	case after.form == partial:
		s.markUnsure(ch.key)
	case after.lease != 0:
		s.attach(ch, after.lease)
	}
}

func (c *checker) noteWritten(cell *cell) {
	if !cell.written {
		c.cases.keys++
	}
	cell.written = true
}

// expose notes that something hidden can change a key, whatever calls are open.
func (s *store) expose(key keyID) {
	s.cells[key].exposed = true
	s.exposed.set(s.ledger.rank(key), true)
}

// observe reports whether a key can have held shown at this revision. Zero stands
// for its absence.
func (s *store) observe(key keyID, shown versionID) bool {
	cell, current := &s.cells[key], s.current(key)
	switch {
	case !s.ledger.owned(key):
		return true
	case shown == 0 && s.live.has(s.ledger.rank(key)):
		return s.vanish(key)
	case shown != cell.current && !current.admits(&s.ledger.versions.at(shown).contents):
		return false
	case shown == 0 && s.accounts() && (s.ledger.keys.at(key).leased || s.creatable.has(s.ledger.rank(key)) && s.unknown.mayDelete(key)):
		s.closeGap(gap{key: key, emptied: true})
	}
	cell.settled, cell.unsure = max(cell.settled, s.now), current.form == partial
	return true
}

// deadline is the time by which the current revision existed.
func (s *store) deadline() time.Duration { return s.answered.reached(s.now).time }
