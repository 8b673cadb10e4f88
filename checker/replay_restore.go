package checker

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// An epoch that begins with a restore inherits the timeline of the snapshot's epoch, up
// to the snapshot's revision. That gives it its keys and leases, and also lets it judge
// the reads and watches that reach back beyond its start.

// restoredState is a snapshot in the terms of the ledger that starts from it.
type restoredState struct {
	// pending is set from the taking of the snapshot until its replay.
	pending bool
	// origin is the revision at which the first epoch began. Of the changes up to past,
	// there is only each key's last.
	origin, past int64
	changes      []change
	// keys counts those that were ever written, the forgotten ones too.
	keys int
	// doubtful holds the keys that may have changed unseen at some time up to the snapshot,
	// and unsure those of them whose state at the snapshot is not known.
	doubtful, unsure map[keyID]bool
	// leased holds the versions that have a lease at the start.
	leased []versionID
	// loose holds the leases that may have keys besides those, and says which are foreign.
	loose map[int64]bool
}

// firstInherited numbers the grants that an epoch inherits. They stand apart, so that the IDs of
// its own calls do not depend on when the snapshot was taken.
const firstInherited opID = 1 << 62

// origin is the revision before which nothing is known.
func (l *ledger) origin() int64 { return cmp.Or(l.inherited.origin, l.epoch.Revision) }

// capture takes the snapshots of the current revision.
func (s *store) capture() {
	s.log.writesUpTo[s.now] = s.log.writes
	s.ledger.heirs = slices.DeleteFunc(s.ledger.heirs, func(heir *ledger) bool {
		if heir.restore.Snapshot == s.now {
			heir.inherit(s)
		}
		return heir.inherited.pending
	})
}

// inherit copies a store, and notes what is not known of it.
func (l *ledger) inherit(from *store) {
	old, h := from.ledger, &l.inherited
	*h = restoredState{
		pending: true, origin: old.origin(), past: old.settled.past, keys: from.cases.keys,
		doubtful: map[keyID]bool{}, unsure: map[keyID]bool{}, loose: map[int64]bool{},
	}
	// An answer that comes after this has relied on the call's being open must raise a hint.
	open := from.unknown.keys(old, func(o *op) bool {
		counts := len(from.timeline.blind) > 0 && o.start <= from.deadline() && !o.credited && from.mayStillWrite(o)
		o.suspected = o.suspected || counts
		return counts
	})
	for rank, key := range old.byRank {
		exposed := from.cells[key].exposed || open.has(int32(rank))
		if exposed && from.blindAfter(key, old.epoch.Revision) == unwatchedBlind && from.doubt(key) ||
			from.cells[key].vague || old.inherited.doubtful[key] {
			h.doubtful[l.copyKey(old, key)] = true
		}
		if from.uncertain(key) {
			h.unsure[l.copyKey(old, key)] = true
		}
	}
	for _, was := range from.timeline.changes.all() {
		ch := change{revision: was.revision, key: l.copyKey(old, was.key), flags: was.flags &^ unexplained}
		if after := old.versions.at(was.after).contents; was.after != 0 {
			after.key = ch.key
			ch.after = l.intern(after)
		}
		h.add(ch)
	}
	l.inheritLeases(old, from.deadline())
}

func (h *restoredState) add(ch change) {
	if h.doubtful[ch.key] {
		ch.flags |= optional | blurred
	}
	h.changes = append(h.changes, ch)
}

// lastChanges is indexed by key. It has nil for one that never changed.
func (l *ledger) lastChanges() []*change {
	last := make([]*change, l.keys.last+1)
	for i := range l.inherited.changes {
		last[l.inherited.changes[i].key] = &l.inherited.changes[i]
	}
	return last
}

// inheritLeases copies the grant of each lease that certainly has keys in the snapshot.
// A restore renews every lease, so none runs out sooner than its grant allows.
func (l *ledger) inheritLeases(old *ledger, taken time.Duration) {
	h, alive := &l.inherited, map[int64]bool{}
	for _, ch := range l.lastChanges() {
		if ch != nil && !h.unsure[ch.key] {
			alive[l.versions.at(ch.after).lease] = true
		}
	}
	for i, id := range slices.Sorted(maps.Keys(old.leases)) {
		was := old.leases[id]
		if alive[id] && was.grants == 1 && was.grant != 0 {
			grant := l.copyCall(old, was.grant)
			grant.ahead = true
			l.ops.put(firstInherited+opID(i), grant)
		}
		foreign := was.foreign && was.foreignSince <= taken
		if foreign || was.used && was.usedSince <= taken && len(h.unsure) > 0 {
			h.loose[id] = foreign
		}
	}
}

// completeInheritance adds the changes that were hidden from the old epoch, and show in this one.
func (l *ledger) completeInheritance() {
	h, last := &l.inherited, l.lastChanges()
	for id, v := range l.versions.all() {
		if !h.unsure[v.key] || v.witnesses == 0 || v.modified > l.restore.Snapshot {
			continue
		}
		if known := cmp.Or(last[v.key], &change{}); v.modified > known.revision {
			best := l.shown(v.key, v.modified, func(*version) bool { return true })
			last[v.key] = &change{revision: v.modified, key: v.key, after: cmp.Or(best, id)}
			h.add(*last[v.key])
		}
	}
	for _, ch := range last {
		if ch != nil && l.versions.at(ch.after).lease != 0 {
			h.leased = append(h.leased, ch.after)
		}
	}
	slices.SortStableFunc(h.changes, func(a, b change) int { return cmp.Compare(a.revision, b.revision) })
	l.settled.past = h.past
}

// inheritsFrom reports whether the snapshot had every change after a revision. If not, the next
// pass forgets nothing.
func (l *ledger) inheritsFrom(revision int64) bool {
	if h := &l.inherited; l.restore != nil && max(revision, h.origin) < h.past {
		l.hints.turnOn(&l.hints.whole)
		return false
	}
	return true
}

// settleInheritedLeases follows noteLeases.
func (l *ledger) settleInheritedLeases() {
	use := func(id int64) *lease {
		l.lease(id).used, l.lease(id).usedSince = true, 0
		return l.leases[id]
	}
	for id, foreign := range l.inherited.loose {
		if lease := use(id); foreign {
			lease.foreign, lease.foreignSince = true, 0
		}
	}
	for _, id := range l.inherited.leased {
		v := l.versions.at(id)
		lease := use(v.lease)
		lease.keys, lease.lastPut = append(lease.keys, v.key), max(lease.lastPut, v.modified)
		l.keys.at(v.key).leased = true
	}
}

// knowsPast reports whether the timeline has every change to a key at a revision.
func (l *ledger) knowsPast(key keyID, revision int64) bool {
	return revision > l.epoch.Revision || l.restore != nil && revision > l.inherited.origin && !l.inherited.doubtful[key]
}

// replayInherited brings the store to the start of its epoch. It judges the reads of
// earlier revisions on the way, and returns the others.
func (s *store) replayInherited(reads []placed) []placed {
	h := &s.ledger.inherited
	doubtful := newRankSet(len(s.ledger.byRank))
	for key := range h.doubtful {
		doubtful.set(s.ledger.rank(key), true)
	}
	changes := h.changes
	advance := func(revision int64) {
		for s.now = revision; len(changes) > 0 && changes[0].revision <= revision; changes = changes[1:] {
			ch := changes[0]
			cell := &s.cells[ch.key]
			ch.before, cell.current, cell.settled = cell.current, ch.after, ch.revision
			cell.searchFrom = ch.after
			ch.flags |= searched
			s.timeline.changes.add(ch)
			s.noteWritten(cell)
			s.live.set(s.ledger.rank(ch.key), s.ledger.versions.at(ch.after).exists())
		}
	}
	for ; len(reads) > 0 && reads[0].revision < s.ledger.epoch.Revision; reads = reads[1:] {
		advance(reads[0].revision)
		r := s.ledger.steps.at(reads[0].pinned)
		keys := s.ledger.span(r.key, r.end)
		if s.ledger.inheritsFrom(reads[0].revision) && doubtful.next(keys.from, keys.to) == keys.to {
			s.read(reads[0])
		}
	}
	advance(s.ledger.epoch.Revision)
	s.cases.keys = max(s.cases.keys, h.keys)
	for key := range s.cells {
		if id := s.cells[key].current; id != 0 {
			s.ledger.versions.at(id).current = true
		}
	}

	for _, id := range h.leased {
		s.expose(s.ledger.versions.at(id).key)
	}
	for key := range h.unsure {
		s.markUnsure(key)
		s.cells[key].inherited = true
	}
	if len(h.unsure) > 0 {
		// Any lease may have such a key, and make a revision by its end.
		s.timeline.possible = append(s.timeline.possible, possibleCause{interval{0, math.MaxInt64}, true})
	}
	h.pending, h.changes, h.leased, h.loose = false, nil, nil, nil
	return reads
}
