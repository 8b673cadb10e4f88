package checker

import (
	"cmp"
	"slices"
	"time"
)

// lease is what the history tells about one lease ID.
type lease struct {
	id int64
	// grants counts the grants that can have made it. After more than one, nothing
	// is concluded from its end.
	grants int
	// grant, renewal and revocation are acknowledged calls: the first grant, the
	// keep-alive that reaches furthest, and the first revoke.
	grant, renewal, revocation opID
	// asking is the first of those grants to be sent, whatever its outcome.
	asking opID
	// due is the earliest time at which it can have run out or been revoked.
	due time.Duration
	// granted is that time by its grants, renewed by its keep-alives, and revoking by its revokes.
	granted, renewed, revoking time.Duration
	// overdue is set once a verdict has rested on the chance that it had ended.
	overdue bool
	// renewals has the keep-alives that found it, in the order of their sending.
	renewals []opID
	// used is set if any call asks to attach a key to it, and foreign if such a key
	// lies outside the prefix.
	used, foreign bool
	// The first such calls were sent at these times.
	usedSince, foreignSince time.Duration

	// The replay fills in the rest. keys may hold keys that have since left it.
	keys    []keyID
	lastPut int64
	// endedAt is a revision by which it was gone: the very one, if seenToEnd.
	endedAt   int64
	seenToEnd bool
}

// lifetime is how long a TTL lasts at least on the history's clock, which may run
// a thousandth slower than etcd's.
func lifetime(ttl int64) time.Duration {
	return time.Duration(clamp(ttl)) * (time.Second - time.Millisecond)
}

// mayHaveEnded reports whether a lease can be gone by a time, as far as is known.
func (l *lease) mayHaveEnded(by time.Duration) bool {
	l.overdue = l.overdue || l.due <= by
	return l.due <= by
}

// lease returns the lease with an ID. One whose grant is not in the history can end at any time.
func (l *ledger) lease(id int64) *lease {
	if l.leases[id] == nil {
		l.leases[id] = &lease{id: id, revoking: never}
	}
	return l.leases[id]
}

// noteLeases works out when each lease can end, from the calls that are new.
func (c *checker) noteLeases() {
	var later []opID
	for id, o := range c.ledger.each(c.active) {
		if o.noted {
			continue
		}
		switch root := c.ledger.steps.at(o.root); {
		case o.keyValue:
			c.ledger.noteAttaching(o)
		case root.kind > keepAliveStep || o.end == never && (o.start > c.next.time || root.number == 0 || root.kind == keepAliveStep):
			continue
		case root.number == 0 || o.outcome == refused:
		case root.kind == grantStep:
			c.noteGrant(id, o, root)
		default:
			later = append(later, id)
		}
		o.noted = true
	}
	for id, o := range c.ledger.each(later) {
		c.noteRenewalOrRevoke(id, o, c.ledger.steps.at(o.root))
	}
	c.ledger.settleInheritedLeases()
}

func (l *ledger) noteAttaching(o *op) {
	for part, end := o.root, l.steps.at(o.root).next; part < end; part++ {
		if s := l.steps.at(part); s.kind == putStep && s.number != 0 {
			lease := l.lease(s.number)
			if !lease.used {
				lease.used, lease.usedSince = true, o.start
			}
			lease.usedSince = min(lease.usedSince, o.start)
			if !l.owned(s.key) && (!lease.foreign || o.start < lease.foreignSince) {
				lease.foreign, lease.foreignSince = true, o.start
			}
			l.keys.at(s.key).leased = true
		}
	}
}

func (c *checker) noteGrant(id opID, o *op, grant *step) {
	l, due := c.ledger.lease(grant.number), o.start+lifetime(max(int64(grant.limit), c.ledger.results.at(grant.result).count))
	if l.overdue || l.lastPut != 0 {
		c.ledger.askAhead(id)
	}
	if l.grants++; l.grants == 1 || due < l.granted {
		l.granted = due
	}
	if l.grants > 1 {
		l.renewed, l.renewal, l.renewals = 0, 0, nil
	}
	if l.asking == 0 || o.start < c.ledger.ops.at(l.asking).start {
		l.asking = id
	}
	if o.outcome == succeeded {
		l.grant = min(cmp.Or(l.grant, id), id)
	}
	l.setDue()
}

func (c *checker) noteRenewalOrRevoke(id opID, o *op, s *step) {
	l, ttl := c.ledger.lease(s.number), c.ledger.results.at(s.result).count
	if l.grants == 0 && o.outcome == succeeded && (s.kind == revokeStep || ttl > 0) {
		c.ledger.askDormant()
	}
	switch until := o.start + lifetime(ttl); {
	case s.kind == revokeStep:
		l.revoking = min(l.revoking, o.start)
		if o.outcome == succeeded {
			l.revocation = cmp.Or(l.revocation, id)
		}
	case l.grants == 1 && ttl > 0:
		at, _ := slices.BinarySearch(l.renewals, id)
		l.renewals = slices.Insert(l.renewals, at, id)
		if until > max(l.granted, l.renewed) {
			l.renewed, l.renewal = until, id
			if l.overdue && l.due < l.revoking {
				c.ledger.askAhead(id)
			}
		}
	}
	l.setDue()
}

// setDue lets no renewal outweigh a revoke.
func (l *lease) setDue() { l.due = min(max(l.granted, l.renewed), l.revoking) }
