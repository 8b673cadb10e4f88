package checker

import (
	"fmt"
	"math"
)

// judgeWatches sets each watch against the timeline. A watch is followed up to its
// first fault, since all that comes after would only repeat it.
func judgeWatches(c *checker) {
	for _, id := range c.ledger.strays {
		c.findings.raise(wrongDelivery, func() proof {
			return proofOf(RuleEventNotAskedFor, "A watch stream carried a message for a watch that was not open.",
				id.witness())
		}, c.ledger.messages.at(id).stream.cause())
	}
	c.ledger.strays, c.owedSince = nil, math.MaxInt64
	d := &delivery{checker: c, compactions: c.compacted, deliveredTo: make([]int32, c.timeline.changes.last+1), reach: math.MaxInt64}
	if !c.ledger.cluster.Shared && c.atEnd() {
		d.reach = max(c.answered.before(never), c.seen.before(never))
		d.reach += min(int64(len(c.hiddenCauses())), math.MaxInt64-d.reach)
	}
	owedAfter := map[span]int64{}
	for _, w := range c.ledger.watches {
		keys := c.ledger.span(w.key, w.end)
		if from, known := owedAfter[keys]; !w.failed && (!known || w.owedAfter() < from) {
			owedAfter[keys] = w.owedAfter()
		}
	}
	owed := map[span][]changeID{}
	for keys, from := range owedAfter {
		owed[keys] = c.changesAfter(keys, from)
	}
	for i, w := range c.ledger.watches {
		d.follow(int32(i+1), w, owed[c.ledger.span(w.key, w.end)])
	}
}

func watchDelivery(c *checker) PropertyReport {
	if c.cases.watches == 0 {
		return examined(0, "", "nothing was watched")
	}
	if c.ledger.events.last() == 0 {
		return examined(0, "", "no watch delivered an event")
	}
	return examined(int(c.ledger.messages.last()), fmt.Sprintf("messages with %s, on %s",
		counted(c.ledger.events.last(), "event", "events"), counted(c.cases.watches, "watch", "watches")), "")
}

// changesAfter returns the changes of some keys above a revision, in order.
func (c *checker) changesAfter(keys span, revision int64) []changeID {
	before := c.lastChangeBy(revision)
	var changes []changeID
	for _, id := range c.changesIn(keys) {
		if id > before {
			changes = append(changes, id)
		}
	}
	sortByNumber(changes, nil, func(id *changeID) uint64 { return uint64(*id) })
	return changes
}

// position is how far a watch has been followed.
type position struct {
	// received counts its messages that have been judged.
	received int
	// passed is the revision up to which it owes nothing.
	passed int64
	// lastEvent and promised are the revisions of the last event and progress
	// notice, and lastMessage and notice the messages that held them.
	lastEvent, promised int64
	lastMessage, notice messageID
	// delivered holds the keys of its events at lastEvent.
	delivered []keyID
	// shown is the highest revision that its server had shown when it was asked for, once dated.
	shown mark
	dated bool
	// failed is set by its first fault, done once it has ended and is judged, and counted once it is a case.
	failed, done, counted bool
}

func (w *watch) owedAfter() int64 { return max(w.first()-1, w.passed) }

// delivery follows one watch after another.
type delivery struct {
	*checker
	compactions *compactionLog
	// reach is the highest revision that the store can have come to.
	reach int64
	// deliveredTo holds, for each change, the number of the last watch to deliver it.
	deliveredTo []int32
	// reached is built when the start of a watch from now is first in question.
	reached map[server]*latest

	*position
	watch  *watch
	number int32
	keys   span
	// owed holds the changes in the watch's range that have not been passed yet.
	owed []changeID
}

// follow takes a watch up to the cut.
func (d *delivery) follow(number int32, w *watch, changes []changeID) {
	d.watch, d.position, d.number, d.keys = w, &w.position, number, d.ledger.span(w.key, w.end)
	if w.created && !w.counted {
		w.counted = true
		d.cases.watches++
	}
	if w.Revision == 0 && w.asked <= d.next.time && !d.atEnd() {
		d.dateStart()
	}
	if d.ledger.restore != nil && !w.heardOf {
		w.heardOf = w.Revision-1 <= max(d.answered.before(w.asked+1), d.seen.before(w.asked+1))
	}
	d.owed = changes[d.changedBy(changes, w.owedAfter()):]
	if w.lastEvent > d.ledger.settled.past {
		for _, key := range w.delivered {
			id, _ := d.changesOf(key, w.lastEvent)
			d.deliveredTo[id] = number
		}
	}
	for ; w.received < len(w.messages) && (w.failed || d.isRipeMessage(d.ledger.messages.at(w.messages[w.received]))); w.received++ {
		w.failed = w.failed || !d.receive(w.messages[w.received])
	}
	if ended := w.ended && w.endedAt <= d.next.time && w.awaited <= d.next.revision; !w.done && (d.atEnd() || ended && w.received == len(w.messages)) {
		if w.done = true; !w.failed {
			d.judgeEnd(w)
		}
	}
	if d.holdsPast(w) {
		for _, id := range d.owed {
			if ch := d.timeline.changes.at(id); !ch.is(hidden) && !d.filtered(d.ledger.versions.at(ch.after)) {
				d.owedSince = min(d.owedSince, ch.revision-1)
				break
			}
		}
	}
}

// isRipeMessage reports whether the replay has reached all that a message names. One that names
// a revision before it can have existed is wrong whatever follows.
func (d *delivery) isRipeMessage(m *message) bool {
	if d.atEnd() || m.time > d.next.time || m.kind > createdMessage {
		return m.time <= d.next.time
	}
	highest := m.revision
	for e := m.from; e < m.to; e++ {
		highest = max(highest, d.ledger.versions.at(d.ledger.events.at(e).version).modified)
	}
	return highest <= d.next.revision || d.sent.after(m.time).revision <= d.next.revision
}

// lacksPast reports whether the watch owes changes that have been forgotten. The next pass keeps them.
func (d *delivery) lacksPast() bool {
	w := d.watch
	if !d.ledger.inheritsFrom(w.first() - 1) {
		return true
	}
	if !w.intact && d.ledger.hasCut() && d.ledger.settled.past > max(d.ledger.origin(), d.ledger.inherited.past) {
		d.ledger.hold(never, w.first()-1)
		return true
	}
	return false
}

func (d *delivery) judgeEnd(w *watch) {
	if w.awaited >= w.first() && d.lacksPast() {
		return
	}
	if ch := d.missing(w.awaited); ch != nil {
		last := d.lastMessage
		d.findings.raise(wrongDelivery, func() proof {
			p := d.prove(RuleEventNeverDelivered, w,
				fmt.Sprintf("never delivered revision %d of %s, though the client waited for revision %d on a healthy cluster",
					ch.revision, d.ledger.quote(ch.key), w.awaited), last.witness(), d.source(ch))
			p.more = append(p.more, moment(w.gaveUp, w.stream, "the client gave up waiting"))
			return p
		}, w.stream.cause(), ch.key.cause())
	}
}

func (d *delivery) receive(id messageID) bool {
	m, w := d.ledger.messages.at(id), d.watch
	if m.kind <= progressMessage && d.lacksPast() {
		return false
	}
	switch m.kind {
	case canceledMessage:
		return true
	case compactedMessage:
		if m.revision <= w.Revision || !d.compactions.mayReach(m.revision, w.stream.member, m.time) {
			return d.fail(RuleWronglyCompactedWatch, 0,
				fmt.Sprintf("was ended for a compaction to revision %d that had not happened or did not concern it",
					m.revision), id.witness())
		}
		return true
	case progressMessage:
		// A client resumes from the revision after a notice, so the one just below the start does no harm.
		if start, by := d.start(m.revision + 1); m.revision < start-1 {
			return d.fail(RuleProgressBeforeStart, 0, fmt.Sprintf(
				"announced progress to revision %d, though it was to start at %d", m.revision, start), by, id.witness())
		}
		if m.revision < max(d.lastEvent, d.promised) {
			return d.fail(RuleProgressWentBack, 0, fmt.Sprintf("went back to revision %d in a progress notice",
				m.revision), max(d.lastMessage, d.notice).witness(), id.witness())
		}
		if ch := d.missing(m.revision); ch != nil {
			rule, fate := d.fate(RuleProgressTooEarly, ch, m)
			return d.fail(rule, ch.key,
				fmt.Sprintf("announced progress to revision %d without having delivered revision %d of %s%s",
					m.revision, ch.revision, d.ledger.quote(ch.key), fate), d.lastMessage.witness(), d.source(ch), id.witness())
		}
		d.promised, d.notice = m.revision, id
	case eventsMessage, fragmentMessage:
		if m.kind == fragmentMessage && !w.Fragment {
			return d.fail(RuleRevisionSplit, 0, "sent a fragment, though it had not asked for fragments", id.witness())
		}
		for e := m.from; e < m.to; e++ {
			if !d.receiveEvent(id, d.ledger.events.at(e)) {
				return false
			}
		}
		if m.kind == eventsMessage {
			if ch := d.missing(d.lastEvent); ch != nil {
				return d.fail(RuleRevisionSplit, ch.key, fmt.Sprintf("delivered revision %d without its event for %s",
					ch.revision, d.ledger.quote(ch.key)), d.source(ch), id.witness())
			}
		}
	}
	if unsent := d.sent.after(m.time); m.revision > d.reach || unsent.by != 0 && m.revision >= unsent.revision {
		d.findings.raiseWithin(earlyMessage, allKeys, func() proof {
			return d.prove(RuleFutureRevision, w,
				fmt.Sprintf("named revision %d before it can have existed", m.revision), id.witness(), unsent.by)
		}, w.stream.cause())
		return false
	}
	return true
}

func (d *delivery) receiveEvent(id messageID, e *event) bool {
	m, v := d.ledger.messages.at(id), d.ledger.versions.at(e.version)
	revision, here := v.modified, id.witness()
	fail := func(rule Rule, what string, witnesses ...witness) bool {
		return d.fail(rule, v.key, fmt.Sprintf("delivered revision %d of %s %s", revision, d.ledger.quote(v.key), what),
			witnesses...)
	}
	switch start, by := d.start(revision); {
	case !d.keys.has(d.ledger.rank(v.key)) || d.filtered(v):
		return fail(RuleEventNotAskedFor, "though it had not asked for it", here)
	case revision < d.lastEvent:
		return fail(RuleEventOutOfOrder, fmt.Sprintf("after revision %d", d.lastEvent), d.lastMessage.witness(), here)
	case revision < start:
		return fail(RuleEventBeforeStart, fmt.Sprintf("though it was to start at revision %d", start), by, here)
	case revision <= d.promised:
		return fail(RuleProgressTooEarly, fmt.Sprintf("after a progress notice for revision %d", d.promised),
			d.notice.witness(), here)
	case m.revision != 0 && m.revision < revision:
		return fail(RuleWrongEvent, fmt.Sprintf("in a message of revision %d", m.revision), here)
	}
	previous := d.lastMessage.witness()
	split := revision == d.lastEvent && id != d.lastMessage && d.ledger.messages.at(d.lastMessage).kind == eventsMessage
	if revision != d.lastEvent {
		d.delivered = d.delivered[:0]
	}
	d.lastEvent, d.lastMessage = revision, id
	if d.ledger.owned(v.key) && d.ledger.knowsPast(v.key, revision) {
		found := d.find(v)
		ch := d.timeline.changes.at(found)
		switch want := d.ledger.versions.at(ch.after); {
		case ch.revision != revision || ch.is(hidden):
			return fail(RuleWrongEvent, "though the key did not change at that revision", d.source(ch), here)
		case d.deliveredTo[found] == d.number:
			return fail(RuleEventRepeated, "twice", previous, here)
		case ch.after != e.version && !want.admits(&v.contents):
			return fail(RuleWrongEvent, fmt.Sprintf("with %s, where it had %s", d.ledger.describe(&v.contents),
				d.ledger.describe(&want.contents)), d.source(ch), here)
		case ch.op != 0 && ch.since > m.time:
			return fail(RuleFutureRevision, "before the write was sent", here, d.source(ch))
		case !d.rightPrev(ch, e.prev, m):
			return fail(RuleWrongPreviousValue, fmt.Sprintf("with %s for its previous state, which was %s",
				d.ledger.describe(&d.ledger.versions.at(e.prev).contents), d.ledger.describe(&d.ledger.versions.at(ch.before).contents)),
				d.origin(d.ledger.versions.at(ch.before)), d.source(ch), here)
		}
		d.deliveredTo[found], d.delivered = d.number, append(d.delivered, v.key)
	}
	if split {
		return fail(RuleRevisionSplit, "apart from the other events of that revision", previous, here)
	}
	if ch := d.missing(revision - 1); ch != nil {
		rule, fate := d.fate(RuleEventLost, ch, m)
		return d.fail(rule, ch.key, fmt.Sprintf("skipped revision %d of %s, and went on with revision %d%s",
			ch.revision, d.ledger.quote(ch.key), revision, fate), previous, d.source(ch), here)
	}
	return true
}

// fate says what a compaction had done to a change that a message passed over. If
// nothing, the rule is plain.
func (d *delivery) fate(plain Rule, ch *change, m *message) (Rule, string) {
	switch asked := &d.compactions.asked; {
	case asked.reached(ch.revision).time > m.time:
		return plain, ""
	case ch.revision == d.watch.first() && !d.ledger.versions.at(ch.after).exists() && d.compactions.to[ch.revision]:
		return RuleEventLostAtCompaction, ". The missing event is a delete at the very revision of a compaction"
	case asked.reached(ch.revision+1).time <= m.time:
		return RuleEventLostToCompaction, ". A compaction had passed the missing event, and the watch was not told"
	}
	return plain, ""
}

// find returns the last change of a version's key up to its revision.
func (d *delivery) find(v *version) changeID {
	for _, id := range d.owed[:min(2, len(d.owed))] {
		if ch := d.timeline.changes.at(id); ch.key == v.key && ch.revision == v.modified && !ch.is(hidden) {
			return id
		}
	}
	id, _ := d.changesOf(v.key, v.modified)
	return id
}

// rightPrev checks an event's previous value. etcd reads it when it sends the event,
// and leaves it out if a compaction has taken it by then, or the watch is being cancelled.
func (d *delivery) rightPrev(ch *change, prev versionID, m *message) bool {
	wanted := d.watch.PrevKV && (!d.watch.leaving || m.time < d.watch.left)
	if prev == ch.before || prev == 0 && !wanted {
		return true
	}
	return d.ledger.versions.at(ch.before).admits(&d.ledger.versions.at(prev).contents) ||
		prev == 0 && (ch.is(blurred) || d.compactions.mayReach(ch.revision, d.watch.stream.member, m.time))
}

func (d *delivery) filtered(v *version) bool {
	if v.exists() {
		return d.watch.NoPut
	}
	return d.watch.NoDelete
}

// missing passes the owed changes up to a revision, and returns one that was not delivered.
func (d *delivery) missing(revision int64) *change {
	d.passed = max(d.passed, revision)
	for ; len(d.owed) > 0; d.owed = d.owed[1:] {
		ch := d.timeline.changes.at(d.owed[0])
		if ch.revision > revision {
			break
		}
		if d.deliveredTo[d.owed[0]] != d.number && !ch.is(hidden|optional) && !d.filtered(d.ledger.versions.at(ch.after)) {
			return ch
		}
	}
	return nil
}

func (d *delivery) fail(rule Rule, key keyID, what string, witnesses ...witness) bool {
	w := d.watch
	d.findings.raise(wrongDelivery, func() proof { return d.prove(rule, w, what, witnesses...) }, w.stream.cause(), key.cause())
	return false
}

func (d *delivery) prove(rule Rule, w *watch, what string, witnesses ...witness) proof {
	keys := d.ledger.describeRange(w.key, w.end)
	p := proofOf(rule, fmt.Sprintf("The watch of %s%s %s.", keys, prefixed(" on member ", w.stream.member), what),
		witnesses...)
	p.more = []Evidence{moment(w.asked, w.stream, fmt.Sprintf("watch %s from revision %d", keys, w.first()))}
	return p
}
