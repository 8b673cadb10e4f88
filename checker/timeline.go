package checker

import (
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
)

// change is one thing that happened to one key.
type change struct {
	revision int64
	// since is the earliest time at which it can have happened.
	since         time.Duration
	key           keyID
	before, after versionID
	// op is the call that made it, if exactly one can have.
	op    opID
	flags changeFlags
}

func (ch *change) is(f changeFlags) bool { return ch.flags&f != 0 }

// timeline is the store's past, as the replay found it.
type timeline struct {
	// changes are in the order of their revisions.
	changes table[changeID, change]
	// byKey holds the changes of the key with rank r at [offsets[r], offsets[r+1]).
	byKey   []changeID
	offsets []int32
	// blind holds the revisions of which nothing, or not everything, is known.
	blind intervals
	// chances holds all that can have made the blind revisions, unless the cluster is shared.
	chances []chance
	// vague holds the keys whose state was at some point not known.
	vague rankSet
}

func (c *checker) indexChanges() {
	c.offsets = make([]int32, len(c.byRank)+2)
	for _, ch := range c.changes.all() {
		c.offsets[c.rank(ch.key)+2]++
	}
	for i := 1; i < len(c.offsets); i++ {
		c.offsets[i] += c.offsets[i-1]
	}
	c.byKey = make([]changeID, c.changes.last)
	for id, ch := range c.changes.all() {
		next := &c.offsets[c.rank(ch.key)+1]
		c.byKey[*next] = id
		*next++
		// What shows a write before it was sent is wrong, and proves nothing.
		if by := c.versions.at(ch.after).first; by != 0 && (by > 0 || c.arrival(by) >= ch.since) {
			c.seen.add(mark{ch.revision, c.arrival(by), by})
		}
	}
}

// changesIn returns the changes of some keys, key by key.
func (c *checker) changesIn(s span) []changeID { return c.byKey[c.offsets[s.from]:c.offsets[s.to]] }

// changesOf returns a key's last change up to a revision, or zero, and those after it.
func (c *checker) changesOf(key keyID, revision int64) (changeID, []changeID) {
	all := c.changesIn(c.span(key, 0))
	i := sort.Search(len(all), func(i int) bool { return c.changes.at(all[i]).revision > revision })
	if i == 0 {
		return 0, all
	}
	return all[i-1], all[i:]
}

// lastChange returns a key's last change up to a revision. It is zero if there is none.
func (c *checker) lastChange(key keyID, revision int64) *change {
	id, _ := c.changesOf(key, revision)
	return c.changes.at(id)
}

// source is the call that made a change, or else the first to show it.
func (c *checker) source(ch *change) witness {
	if ch.op != 0 {
		return ch.op.witness()
	}
	return c.versions.at(ch.after).first
}

// proved returns the first answer or event that showed a revision to exist.
func (c *checker) proved(revision int64) mark {
	answer, event := c.answered.reached(revision), c.seen.reached(revision)
	if event.time < answer.time {
		return event
	}
	return answer
}

// lowestAfter returns, for each of some rising times, the lowest revision at which a
// linearizable call that was sent after it found the store. Whatever was acknowledged
// by that time took place before the store passed that revision.
func (c *checker) lowestAfter(times []time.Duration) []mark {
	if len(times) == 0 {
		return nil
	}
	lowest := slices.Repeat([]mark{{revision: math.MaxInt64}}, len(times))
	passed := 0
	for id, o := range c.ops.all() {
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
	return lowest
}
