package checker

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"
)

// unguarded stands for the guard of a write that can run in many states of its key.
const unguarded = -1

// candidate is a put or a delete of an open call: something that may have happened.
type candidate struct {
	slot
	start time.Duration
	op    opID
	step  stepID
	// skip counts the candidates from this one on that are known to be spent.
	skip int32
}

// slot is what candidates are looked up by.
type slot struct {
	// key is zero for the delete of a range.
	key  keyID
	kind stepKind
	// tag is the mod revision that the write is guarded by, or its value.
	tag int64
}

func (a slot) compare(b slot) int {
	switch {
	case a.key != b.key:
		return cmp.Compare(a.key, b.key)
	case a.kind != b.kind:
		return cmp.Compare(a.kind, b.kind)
	}
	return cmp.Compare(a.tag, b.tag)
}

// candidates indexes the writes of open calls, so that a hot key with many of
// them is no slower than a cold one.
type candidates struct {
	byGuard candidateList
	// byValue holds the puts. Those that keep their key's value are under zero.
	byValue candidateList
	// calls holds the open calls that could make a revision.
	calls []opID
}

// candidateList is sorted by slot, and then by start.
type candidateList []candidate

func (c *checker) candidates() candidates {
	var all candidates
	for id, o := range c.ledger.each(c.active) {
		if o.outcome != open || !o.keyValue {
			continue
		}
		before := len(all.byGuard)
		for part, end := o.root, c.ledger.steps.at(o.root).next; part < end; part++ {
			s := c.ledger.steps.at(part)
			if !s.writes() {
				continue
			}
			found := candidate{slot: slot{s.key, s.kind, c.ledger.guard(o, part)}, start: o.start, op: id, step: part}
			if s.end != 0 {
				found.slot = slot{0, deleteStep, unguarded}
			}
			all.byGuard = append(all.byGuard, found)
			if s.kind == putStep {
				found.tag = int64(s.value)
				all.byValue = append(all.byValue, found)
			}
		}
		if len(all.byGuard) > before {
			all.calls = append(all.calls, id)
		}
	}
	for _, list := range []candidateList{all.byGuard, all.byValue} {
		slices.SortFunc(list, func(a, b candidate) int {
			if order := a.compare(b.slot); order != 0 {
				return order
			}
			return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.step, b.step))
		})
	}
	return all
}

// guard returns the only mod revision of its key at which a write can run.
func (l *ledger) guard(o *op, write stepID) int64 {
	if write == o.root || l.steps.at(l.partOf(o.root, write)).is(inElse) {
		return unguarded
	}
	for compare := range l.compares(o.root) {
		if revision, ok := compare.pins(); ok && compare.key == l.steps.at(write).key {
			return revision
		}
	}
	return unguarded
}

// keys returns the keys that a candidate could change, if its call passes a test.
func (c *candidates) keys(l *ledger, counts func(*op) bool) rankSet {
	set := newRankSet(len(l.byRank))
	marked := map[span]bool{}
	for i := range c.byGuard {
		if !counts(l.ops.at(c.byGuard[i].op)) {
			continue
		}
		s := l.steps.at(c.byGuard[i].step)
		keys := l.span(s.key, s.end)
		if s.end != 0 {
			if marked[keys] {
				continue
			}
			marked[keys] = true
		}
		for rank := keys.from; rank < keys.to; rank++ {
			set.set(rank, l.owned(l.byRank[rank]))
		}
	}
	return set
}

// putKeys returns the keys that a candidate could put.
func (c *candidates) putKeys(l *ledger) rankSet {
	set := newRankSet(len(l.byRank))
	for i := range c.byValue {
		set.set(l.rank(c.byValue[i].key), true)
	}
	return set
}

func (list candidateList) find(s slot) int {
	return sort.Search(len(list), func(i int) bool { return list[i].compare(s) >= 0 })
}

func (list candidateList) has(s slot) bool {
	i := list.find(s)
	return i < len(list) && list[i].slot == s
}

// mayDelete reports whether any open call deletes a range, or the key in any state.
func (c *candidates) mayDelete(key keyID) bool {
	i := c.byGuard.find(slot{key, deleteStep, unguarded})
	return i < len(c.byGuard) && c.byGuard[i].key == key || c.byGuard.has(slot{0, deleteStep, unguarded})
}

// unspent yields the candidates of a slot that were sent by a deadline and have
// not been credited with a revision, the earliest first.
func (list candidateList) unspent(l *ledger, s slot, deadline time.Duration) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		for i := list.find(s); i < len(list) && list[i].slot == s; i++ {
			first := i
			for i < len(list) && list[i].slot == s && l.ops.at(list[i].op).credited {
				i += max(1, int(list[i].skip))
			}
			list[first].skip = int32(i - first)
			if i == len(list) || list[i].slot != s || list[i].start > deadline {
				return
			}
			if l.ops.at(list[i].op).suspected = true; !yield(&list[i]) {
				return
			}
		}
	}
}

// writers yields the candidates of one kind that can change a key while it has
// the mod revision guard.
func (s *store) writers(key keyID, kind stepKind, guard int64, deadline time.Duration) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		if !s.exposed.has(s.ledger.rank(key)) {
			return
		}
		for _, where := range [...]slot{{key, kind, guard}, {key, kind, unguarded}, {0, kind, unguarded}} {
			for c := range s.unknown.byGuard.unspent(s.ledger, where, deadline) {
				write := s.ledger.steps.at(c.step)
				if s.ledger.span(write.key, write.end).has(s.ledger.rank(key)) && !yield(c) {
					return
				}
			}
		}
	}
}

// guardOf is the mod revision that a compare finds for a key.
func (s *store) guardOf(key keyID) int64 {
	if v := s.current(key); v.exists() {
		return v.modified
	}
	return 0
}
