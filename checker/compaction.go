package checker

import (
	"strings"
	"time"
)

// Parts of etcd's error messages, the same from 3.4 to 3.7.
const (
	errCompacted = "required revision has been compacted"
	errFuture    = "required revision is a future revision"
	errNoLease   = "requested lease not found"
)

func (l *ledger) failedWith(o *op, message string) bool {
	return o.error != 0 && strings.Contains(l.errors.at(o.error), message)
}

// compactionLog knows how far the store can have been compacted, and when.
type compactionLog struct {
	*ledger
	// asked is timed by the calls, and done by their acknowledgements.
	asked, done latest
	// unasked is set if there can be compactions that are not in the history.
	unasked bool
}

func (l *ledger) compactionLog() *compactionLog {
	c := &compactionLog{ledger: l, unasked: l.cluster.Shared || l.cluster.AutoCompacts}
	c.asked.add(mark{revision: l.epoch.Revision})
	ours := map[int64]bool{}
	for _, id := range l.compactions {
		o := l.ops.at(id)
		revision := l.steps.at(o.root).number
		if o.outcome != refused {
			c.asked.add(mark{revision, o.start, id.witness()})
			ours[revision] = true
		}
		if o.outcome == succeeded {
			c.done.add(mark{revision, o.end, id.witness()})
		}
		c.unasked = c.unasked || l.failedWith(o, errCompacted) && c.asked.reached(revision).time == never
	}
	for _, h := range l.hashes {
		c.unasked = c.unasked || h.compacted > l.epoch.Revision && !ours[h.compacted]
	}
	return c
}

// mayReach reports whether a member can have been compacted to a revision by a time.
func (c *compactionLog) mayReach(revision int64, member string, by time.Duration) bool {
	if c.asked.reached(revision).time <= by {
		return true
	}
	// A later hash tells how far the member was compacted, whoever asked for it.
	for _, h := range c.hashes {
		if o := c.ops.at(h.op); member != "" && c.member(o) == member && o.start > by && h.compacted < revision {
			return false
		}
	}
	return c.unasked
}
