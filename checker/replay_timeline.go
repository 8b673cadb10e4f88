package checker

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"
)

type changeFlags uint8

const (
	// hidden marks a delete that nobody saw happen. Its revision is only the first
	// at which the key was found missing.
	hidden changeFlags = 1 << iota
	// optional marks a delete of a key that may have been gone already.
	optional
	// blurred marks a change that may have followed a hidden one.
	blurred
	// unexplained marks a change that neither a call nor an expiry accounts for.
	unexplained
	// searched marks a change that porcupine is done with.
	searched
)

// change is one thing that happened to one key.
type change struct {
	revision int64
	// since is the earliest time at which it can have happened.
	since         time.Duration
	key           keyID
	before, after versionID
	flags         changeFlags
	// op is the call that made it, if exactly one can have.
	op opID
}

func (ch *change) is(f changeFlags) bool { return ch.flags&f != 0 }

// timeline is the store's past, as the replay found it.
type timeline struct {
	// changes are in the order of their revisions. Before cut.past there is only each key's last.
	changes table[changeID, change]
	// byKey holds the changes of the key with rank r at [offsets[r], offsets[r+1]).
	byKey   []changeID
	offsets []int32
	// blind holds the revisions of which nothing, or not everything, is known.
	blind intervals
	// possible holds all that can have made the blind revisions, unless the cluster is shared.
	possible []possibleCause
	// strayFound is set once one of them has been found to have no cause.
	strayFound bool
	// indexed is the last change that has been dated.
	indexed changeID
}

func (c *checker) indexChanges() {
	c.timeline.offsets = make([]int32, len(c.ledger.byRank)+2)
	for _, ch := range c.timeline.changes.all() {
		c.timeline.offsets[c.ledger.rank(ch.key)+2]++
	}
	for i := 1; i < len(c.timeline.offsets); i++ {
		c.timeline.offsets[i] += c.timeline.offsets[i-1]
	}
	c.timeline.byKey = make([]changeID, c.timeline.changes.last)
	for id, ch := range c.timeline.changes.all() {
		next := &c.timeline.offsets[c.ledger.rank(ch.key)+1]
		c.timeline.byKey[*next] = id
		*next++
		if id <= c.timeline.indexed {
			continue
		}
		// What shows a write before it was sent is wrong, and proves nothing.
		if v := c.ledger.versions.at(ch.after); v.first > 0 || v.first < 0 && v.seen >= ch.since {
			c.seen.add(mark{ch.revision, v.seen, v.first})
		}
	}
}

// changesIn returns the changes of some keys, key by key.
func (c *checker) changesIn(s span) []changeID {
	return c.timeline.byKey[c.timeline.offsets[s.from]:c.timeline.offsets[s.to]]
}

// changesOf returns a key's last change up to a revision, or zero, and those after it.
func (c *checker) changesOf(key keyID, revision int64) (changeID, []changeID) {
	if max(revision, c.ledger.origin()) < c.ledger.settled.past {
		c.ledger.askMoment(key, revision)
	}
	all := c.changesIn(c.ledger.span(key, 0))
	i := c.changedBy(all, revision)
	if i == 0 {
		return 0, all
	}
	return all[i-1], all[i:]
}

// lastChangeBy returns the last change of any key up to a revision, or zero.
func (c *checker) lastChangeBy(revision int64) changeID {
	changes := &c.timeline.changes
	return changeID(sort.Search(int(changes.last), func(i int) bool { return changes.at(changeID(i+1)).revision > revision }))
}

// changedBy counts those of some changes that lie at or below a revision.
func (c *checker) changedBy(changes []changeID, revision int64) int {
	return sort.Search(len(changes), func(i int) bool { return c.timeline.changes.at(changes[i]).revision > revision })
}

// lastChange returns a key's last change up to a revision. It is zero if there is none.
func (c *checker) lastChange(key keyID, revision int64) *change {
	id, _ := c.changesOf(key, revision)
	return c.timeline.changes.at(id)
}

// source is the call that made a change, or else the first to show it.
func (c *checker) source(ch *change) witness {
	if ch.op != 0 {
		return ch.op.witness()
	}
	return c.ledger.versions.at(ch.after).first
}

// proved returns the first answer or event that showed a revision to exist.
func (c *checker) proved(revision int64) mark {
	answer, event := c.answered.reached(revision), c.seen.reached(revision)
	if event.time < answer.time {
		return event
	}
	return answer
}

// lowestAfter returns, for each of some answers in the order of time, the lowest revision at which a
// linearizable call that was sent after it found the store. Whatever was acknowledged
// by that time took place before the store passed that revision.
func (c *checker) lowestAfter(answers []mark) []mark {
	if len(answers) == 0 {
		return nil
	}
	times, lowest := make([]time.Duration, len(answers)), make([]mark, len(answers))
	for i, answer := range answers {
		times[i], lowest[i] = answer.time, cmp.Or(c.followers[answer.by], mark{revision: math.MaxInt64})
	}
	passed := 0
	for id, o := range c.ledger.each(c.active) {
		if !o.ordered() && !o.credited || o.serializable {
			continue
		}
		if passed > 0 && times[passed-1] >= o.start || passed < len(times) && times[passed] < o.start {
			passed, _ = slices.BinarySearch(times, o.start)
		}
		found := o.revision
		if o.wrote || o.credited {
			found--
		}
		if passed > 0 && found < lowest[passed-1].revision {
			lowest[passed-1] = mark{found, o.start, id.witness()}
		}
	}
	for i := len(lowest) - 1; i > 0; i-- {
		if lowest[i].revision < lowest[i-1].revision {
			lowest[i-1] = lowest[i]
		}
	}
	for i, answer := range answers {
		c.followers[answer.by] = lowest[i]
		if answer.time > c.ledger.settled.time && lowest[i].revision < c.ledger.settled.revision {
			// A stale follower makes it bear on calls that have been judged.
			c.ledger.askAhead(opID(answer.by))
		}
	}
	return lowest
}
