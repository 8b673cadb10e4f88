package checker

import (
	"maps"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// sweep is one round of forgetting. It gathers what is still needed, as a garbage collector does.
type sweep struct {
	*checker
	// spared are the calls and messages that must outlive the window.
	spared map[witness]bool
	// keyNeeded and versionNeeded are indexed by ID.
	keyNeeded, versionNeeded []bool
}

// forget makes the next cut the settled one, and drops what no later record is likely to need.
func (c *checker) forget() {
	w := &sweep{
		checker: c, spared: maps.Clone(c.ledger.hints.witnesses),
		keyNeeded: make([]bool, c.ledger.keys.last+1), versionNeeded: make([]bool, c.ledger.versions.last+1),
	}
	c.ledger.askMissed()
	c.retireWatches()
	c.next.past = c.choosePast()
	c.ledger.settled = c.next
	c.forgetRevisions()
	w.spareFindings()
	w.spareLeases()
	w.spareCompactions()
	w.spareChecks()
	w.forgetCalls()
	w.forgetMessages()
	w.forgetChanges()
	w.forgetVersions()
	c.ledger.forgetKeys(w.keyNeeded)
}

// choosePast keeps the recent changes, and those that a watch, a call or porcupine has yet to see.
func (c *checker) choosePast() int64 {
	past := min(c.next.revision, c.ledger.hints.held(c.ledger.records).past, c.owedSince)
	if n := int(c.timeline.changes.last) - c.ledger.limits.past; n > 0 {
		past = min(past, c.timeline.changes.at(changeID(n)).revision)
	} else {
		past = c.ledger.settled.past
	}
	for _, ch := range c.timeline.changes.all() {
		if ch.revision > past || !ch.is(searched) {
			past = min(past, ch.revision-1)
			break
		}
	}
	waiting := c.next.time
	for _, o := range c.ledger.each(c.active) {
		if !o.judged {
			waiting = min(waiting, o.start)
		}
	}
	for _, a := range c.misread {
		waiting = min(waiting, c.ledger.ops.at(a.op).start)
	}
	// A call that names a revision far ahead must not hold on to all that follows it.
	const patience = 64
	if int(c.timeline.changes.last) < len(c.ledger.byRank)+patience*max(c.ledger.limits.past, usualLimits.past) {
		past = min(past, c.answered.before(waiting))
	}
	return max(past, c.ledger.settled.past)
}

// dormant says how many of some things to drop, the oldest first.
func (l *ledger) dormant(n int) int {
	if l.hints.keepDormant || n <= l.limits.dormant {
		return 0
	}
	l.hints.droppedDormant = true
	return n - l.limits.dormant
}

// forgetRevisions thins out the clocks, and what is known of blind revisions.
func (c *checker) forgetRevisions() {
	c.thinBlind()
	past := c.ledger.settled.past
	unaccounted := c.timeline.blind
	if c.ledger.cluster.Shared {
		unaccounted = nil
	}
	c.answered.marks = thin(c.answered.marks, past, unaccounted)
	c.seen.marks = thin(c.seen.marks, past, nil)
	c.sent.marks = thin(c.sent.marks, past, nil)
	if i := len(c.writes) - len(c.unplayed()); i > 0 {
		c.lastWrite = c.writes[i-1]
	}
	c.spareCauses = c.spareCauses[:len(c.spareCauses)-c.ledger.dormant(len(c.spareCauses)-c.timeline.blindCount())]
}

// thin keeps the marks from the last one below a revision on, and those that date some others.
func thin(marks []mark, from int64, dated intervals) []mark {
	kept, previous := marks[:0], int64(0)
	for i, m := range marks {
		if i+1 == len(marks) || marks[i+1].revision >= from {
			return append(kept, marks[i:]...)
		}
		if in, ok := dated.above(previous); ok && in.first <= m.revision {
			kept = append(kept, m)
		}
		previous = m.revision
	}
	return kept
}

func (w *sweep) spare(ids ...opID) {
	for _, id := range ids {
		w.spared[id.witness()] = true
	}
}

func (w *sweep) needKeys(keys ...keyID) {
	for _, key := range keys {
		if key > 0 {
			w.keyNeeded[key] = true
		}
	}
}

func (w *sweep) needVersion(id versionID) { w.versionNeeded[id] = true }

func (w *sweep) spareFindings() {
	for _, f := range w.findings.found {
		w.needKeys(f.within.key, f.within.end)
		for _, cause := range f.causes {
			w.needKeys(cause.key)
			w.cells[cause.key].blamed = true
		}
		if f.worded != nil {
			for _, by := range f.worded.witnesses {
				w.spared[by] = true
			}
		}
	}
}

// spareChecks spares what the properties have put by for later.
func (w *sweep) spareChecks() {
	w.spare(w.lastWrite.op)
	for _, a := range w.misread {
		w.spare(a.op)
	}
	for _, h := range w.ledger.hashes {
		w.spare(h.op)
	}
	for _, g := range w.store.gaps {
		w.needKeys(g.key)
		w.needVersion(g.before)
	}
	for _, id := range w.preload.shown {
		w.needVersion(id)
	}
	for _, ch := range w.timeline.changes.all() {
		if !ch.is(searched) {
			w.spare(ch.op)
		}
	}
	for _, keys := range []map[keyID]bool{w.ledger.inherited.doubtful, w.ledger.inherited.unsure} {
		w.needKeys(slices.Collect(maps.Keys(keys))...)
	}
	for _, covered := range w.retired {
		w.needKeys(covered.key, covered.end)
	}
}

// forgetCalls drops the calls that have been judged and can no longer take effect.
func (w *sweep) forgetCalls() {
	first := w.ledger.ops.skipped + 1
	for first <= w.ledger.ops.last() && w.ledger.ops.at(first).start <= w.ledger.settled.time {
		first++
	}
	var keep, dormant []opID
	for id, o := range w.ledger.ops.all() {
		switch {
		case id >= first && id <= w.ledger.ops.last() && !o.ahead:
		case !o.judged || o.unsearched || w.spared[id.witness()] || id >= first || w.ledger.sentValueInQuestion(o):
			keep = append(keep, id)
		case o.end == never && len(w.ledger.hints.restores) > 0:
			// It may be carried into the next epoch.
			keep = append(keep, id)
		case o.outcome != open || o.credited:
			w.noteShown(id, o)
		case w.mayStillWrite(o) || o.end == never:
			dormant = append(dormant, id)
		default:
			w.spareCause(o)
		}
	}
	dropped := w.ledger.dormant(len(dormant))
	for _, o := range w.ledger.each(dormant[:dropped]) {
		w.store.droppedDelete = w.store.droppedDelete || asksToDelete(w.ledger, o.root) == yes
		w.spareCause(o)
	}
	w.ledger.ops.slide(first, append(keep, dormant[dropped:]...))
	w.forgetSteps()
	forgotten := func(id opID) bool { return !w.ledger.ops.has(id) }
	w.ledger.malformed = slices.DeleteFunc(w.ledger.malformed, forgotten)
	w.ledger.hollow = slices.DeleteFunc(w.ledger.hollow, forgotten)
	w.ledger.torn = slices.DeleteFunc(w.ledger.torn, forgotten)
	maps.DeleteFunc(w.ledger.claimed, func(id opID, _ int64) bool { return forgotten(id) })
	maps.DeleteFunc(w.followers, func(by witness, _ mark) bool { return forgotten(opID(by)) })
	maps.DeleteFunc(w.ledger.leaseKeys, func(id opID, _ []keyID) bool { return forgotten(id) })
	for _, keys := range w.ledger.leaseKeys {
		w.needKeys(keys...)
	}
}

var asksToDelete = anyStep(func(_ *ledger, s *step) bool { return s.kind == deleteStep })

func (l *ledger) sentValueInQuestion(o *op) bool {
	for id, end := o.root, l.steps.at(o.root).next; id < end && len(l.hints.values) > 0; id++ {
		if s := l.steps.at(id); s.kind == putStep && l.hints.values[s.value] {
			return true
		}
	}
	return false
}

// mayStillWrite reports false for an open call whose every write is guarded by a version that
// its key has certainly lost. Mod revisions never come back.
func (c *checker) mayStillWrite(o *op) bool {
	for id, end := o.root, c.ledger.steps.at(o.root).next; id < end; id++ {
		s := c.ledger.steps.at(id)
		if !s.writes() {
			continue
		}
		guard, cell := c.ledger.guard(o, id), &c.cells[s.key]
		if guard <= 0 || s.end != 0 || guard > cell.settled || guard <= cell.doubtedAt || guard == c.store.guardOf(s.key) {
			return true
		}
	}
	return false
}

// spareCause remembers of an open write only that it can have made a revision.
func (c *checker) spareCause(o *op) {
	if o.keyValue && c.ledger.asksToWrite(o) {
		c.addSpareCause(o.start)
	}
}

func (c *checker) addSpareCause(since time.Duration) {
	if !c.ledger.cluster.Shared {
		c.spareCauses = append(c.spareCauses, since)
	}
}

// forgetSteps drops the parts of the calls that are gone.
func (w *sweep) forgetSteps() {
	var steps []stepID
	firstStep := w.ledger.steps.last() + 1
	for id, o := range w.ledger.ops.all() {
		if o.ahead || id <= w.ledger.ops.skipped {
			for part, end := o.root, w.ledger.steps.at(o.root).next; part < end; part++ {
				steps = append(steps, part)
			}
		} else {
			firstStep = min(firstStep, o.root)
		}
	}
	w.ledger.steps.slide(firstStep, steps)
	maps.DeleteFunc(w.ledger.options, func(id stepID, _ history.Range) bool { return !w.ledger.steps.has(id) })

	var results []resultID
	firstResult := w.ledger.results.last() + 1
	for id, s := range w.ledger.steps.all() {
		w.needKeys(s.key, s.end)
		if id <= w.ledger.steps.skipped {
			results = append(results, s.result)
		} else if s.result != 0 {
			firstResult = min(firstResult, s.result)
		}
	}
	w.ledger.results.slide(firstResult, results)

	var items []itemID
	firstItem := w.ledger.items.last() + 1
	for id, r := range w.ledger.results.all() {
		if id > w.ledger.results.skipped && r.len() > 0 {
			firstItem = r.from
			break
		}
		for item := r.from; item < r.to; item++ {
			items = append(items, item)
		}
	}
	w.ledger.items.slide(firstItem, items)
	for _, id := range w.ledger.items.all() {
		w.needVersion(*id)
	}
}

// forgetMessages drops the messages that every watch has got past.
func (w *sweep) forgetMessages() {
	first := w.ledger.messages.skipped + 1
	for ; first <= w.ledger.messages.last() && w.ledger.messages.at(first).time <= w.ledger.settled.time; first++ {
		w.noteStreamShown(first, w.ledger.messages.at(first))
	}
	var keep []messageID
	for by := range w.spared {
		if by < 0 {
			keep = append(keep, messageID(-by))
		}
	}
	for _, one := range w.ledger.watches {
		one.messages = slices.Delete(one.messages, 0, one.received)
		one.received = 0
		behind, _ := slices.BinarySearch(one.messages, first)
		keep = append(append(keep, one.lastMessage, one.notice), one.messages[:behind]...)
		w.needKeys(one.key, one.end)
	}
	w.ledger.messages.slide(first, keep)

	var events []eventID
	firstEvent := w.ledger.events.last() + 1
	for id, m := range w.ledger.messages.all() {
		if id >= first {
			firstEvent = m.from
			break
		}
		for e := m.from; e < m.to; e++ {
			events = append(events, e)
		}
	}
	w.ledger.events.slide(firstEvent, events)
	for _, e := range w.ledger.events.all() {
		w.needVersion(e.version)
		w.needVersion(e.prev)
	}
}

// forgetChanges leaves of the distant past each key's last change, and drops the keys that are
// gone and that nothing names. It goes over each table in the order of its IDs, since the tables
// are far larger than the processor's cache.
func (w *sweep) forgetChanges() {
	for id, v := range w.ledger.versions.all() {
		if v.modified > w.ledger.settled.revision || w.versionNeeded[id] {
			w.versionNeeded[id], w.keyNeeded[v.key] = true, true
		}
	}
	keep, distant := make([]bool, w.timeline.changes.last+1), w.lastChangeBy(w.ledger.settled.past)
	var dead []keyID
	for key := keyID(1); key <= w.ledger.keys.last; key++ {
		rank := w.ledger.rank(key)
		if int(rank) >= len(w.ledger.byRank) || w.ledger.byRank[rank] != key {
			continue
		}
		cell, changes := &w.cells[key], w.changesIn(span{rank, rank + 1})
		recent, _ := slices.BinarySearch(changes, distant+1)
		cell.live = w.store.live.has(rank)
		w.keyNeeded[key] = w.keyNeeded[key] || cell.live || cell.vague || recent < len(changes)
		if !w.keyNeeded[key] {
			dead = append(dead, key)
		}
		for _, id := range changes[max(recent-1, 0):] {
			keep[id] = true
		}
		if len(w.ledger.hints.moments) > 0 {
			for _, revision := range w.ledger.hints.moments[w.ledger.name(key)] {
				w.keyNeeded[key] = true
				n := w.changedBy(changes, revision)
				for _, id := range changes[max(n-1, 0):min(n+1, len(changes))] {
					keep[id] = true
				}
			}
		}
	}
	// A few cost less than a new index of the names, and keep the count of keys exact.
	if len(dead) <= w.ledger.limits.dormant {
		w.needKeys(dead...)
	}
	n := changeID(0)
	for id, ch := range w.timeline.changes.all() {
		if keep[id] && w.keyNeeded[ch.key] {
			n++
			*w.timeline.changes.at(n) = *ch
			w.needVersion(ch.after)
			if ch.revision >= w.ledger.settled.past || len(w.ledger.hints.moments) > 0 {
				w.needVersion(ch.before)
			} else {
				w.timeline.changes.at(n).before = 0
			}
		}
	}
	w.timeline.changes.last, w.timeline.indexed = n, n
	for key, needed := range w.keyNeeded {
		if needed {
			w.needVersion(w.cells[key].searchFrom)
		} else {
			w.absentAt = max(w.absentAt, w.cells[key].settled)
			w.cells[key] = cell{}
		}
	}
}

func (w *sweep) forgetVersions() {
	w.ledger.freeVersions = w.ledger.freeVersions[:0]
	for id := w.ledger.versions.last; id > 0; id-- {
		if !w.versionNeeded[id] {
			*w.ledger.versions.at(id) = version{}
			w.ledger.freeVersions = append(w.ledger.freeVersions, id)
		}
	}
	maps.DeleteFunc(w.ledger.foretold, func(a attestation, _ bool) bool { return !w.versionNeeded[a.version] })
	w.ledger.reindex(max(w.ledger.settled.past, w.ledger.epoch.Revision))
}
