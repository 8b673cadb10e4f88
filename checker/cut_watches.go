package checker

import "slices"

// The past is kept from the first change that a watch owes. A watch that has ended holds it a
// while longer, for the one that resumes it.

// takeOver finds out whether the changes that a new watch owes are all known.
func (l *ledger) takeOver(w *watch) {
	w.intact = w.Revision > l.settled.past
	if w.Revision <= 0 || !l.hasCut() && l.watchCount > l.limits.dormant {
		return
	}
	released := false
	for _, other := range slices.Backward(l.watches) {
		if other.key != w.key || other.end != w.end || other.resumed {
			continue
		}
		w.intact = w.intact || other.intact && other.covers() && !other.failed && w.Revision > max(other.passed, other.first()-1)
		if other.ended && !released && other.stream.client == w.stream.client {
			other.resumed, released = true, true
		}
		if w.intact && released {
			return
		}
	}
}

// holdsPast reports whether the changes in a watch's range must be kept for it, or for its successor.
func (c *checker) holdsPast(w *watch) bool {
	return !w.failed && w.intact && (w.created || w.Revision > 0) && (!w.done || !w.resumed && !w.leaving && w.endedAt+c.ledger.limits.linger > c.next.time)
}

// retireWatches forgets the watches and streams that are over, but for what they covered.
func (c *checker) retireWatches() {
	retired := func(w *watch) bool { return w.done && !c.holdsPast(w) }
	for id, s := range c.ledger.streams {
		for i, w := range slices.Backward(s.asked) {
			if retired(w) && (i < s.answered || s.ended) {
				s.drop(i)
			}
		}
		c.noteServerShown(s)
		if s.ended && len(s.asked) == 0 {
			delete(c.ledger.streams, id)
			delete(c.shownBy, server{stream: s})
			c.ledger.lastForgotten = max(c.ledger.lastForgotten, id)
		}
	}
	c.ledger.watches = slices.DeleteFunc(c.ledger.watches, func(w *watch) bool {
		if retired(w) && w.covers() {
			c.retired = append(c.retired, w.coverage())
		}
		if retired(w) && len(c.ledger.hints.restores) > 0 {
			c.log.addWatch(w)
		}
		return retired(w)
	})
}

// drop removes one of a stream's watches, and counts the others anew.
func (s *stream) drop(i int) {
	s.asked = slices.Delete(s.asked, i, i+1)
	for _, count := range []*int{&s.answered, &s.over} {
		if *count > i {
			*count--
		}
	}
	for j := range s.requests {
		if s.requests[j] > i {
			s.requests[j]--
		}
	}
}
