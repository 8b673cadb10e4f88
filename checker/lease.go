package checker

import (
	"cmp"
	"fmt"
	"maps"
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
	// renewals has the keep-alives that found it, in the order of their sending.
	renewals []opID
	// used is set if any call asks to attach a key to it, and foreign if such a key
	// lies outside the prefix.
	used, foreign bool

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

// settleLeases works out when each lease can end. One whose grant is not in the
// history can do so at any time.
func (l *ledger) settleLeases() {
	l.leased = newRankSet(int(l.keys.last))
	get := func(id int64) *lease {
		if l.leases[id] == nil {
			l.leases[id] = &lease{id: id}
		}
		return l.leases[id]
	}
	var later []opID
	for id, o := range l.ops.all() {
		root := l.steps.at(o.root)
		for part := o.root; part < root.next; part++ {
			if s := l.steps.at(part); s.kind == putStep && s.number != 0 {
				lease := get(s.number)
				lease.used, lease.foreign = true, lease.foreign || !l.owned(s.key)
				l.leased.set(l.rank(s.key), true)
			}
		}
		switch {
		case root.number == 0 || o.outcome == refused:
		case root.kind == grantStep:
			lease, due := get(root.number), o.start+lifetime(max(int64(root.limit), l.results.at(root.result).count))
			if lease.grants++; lease.grants == 1 || due < lease.due {
				lease.due = due
			}
			if lease.asking == 0 || o.start < l.ops.at(lease.asking).start {
				lease.asking = id
			}
			if o.outcome == succeeded {
				lease.grant = cmp.Or(lease.grant, id)
			}
		case root.kind == keepAliveStep || root.kind == revokeStep:
			later = append(later, id)
		}
	}
	// Revokes come last, since no renewal outweighs one.
	for _, kind := range []stepKind{keepAliveStep, revokeStep} {
		for _, id := range later {
			o := l.ops.at(id)
			s := l.steps.at(o.root)
			lease, ttl := get(s.number), l.results.at(s.result).count
			switch {
			case s.kind != kind:
			case kind == revokeStep:
				lease.due = min(lease.due, o.start)
				if o.outcome == succeeded {
					lease.revocation = cmp.Or(lease.revocation, id)
				}
			case lease.grants == 1 && ttl > 0:
				if lease.renewals = append(lease.renewals, id); o.start+lifetime(ttl) > lease.due {
					lease.due, lease.renewal = o.start+lifetime(ttl), id
				}
			}
		}
	}
}

// attach notes a put with a lease.
func (s *store) attach(ch change, id int64) {
	l := s.leases[id]
	if l == nil {
		// No call named this lease, so the change has been reported already.
		return
	}
	if l.lastPut == 0 && l.asking != 0 {
		if known := s.answered.reached(ch.revision); known.time < s.ops.at(l.asking).start {
			revision, key := ch.revision, ch.key
			s.raise(brokenLease, func() proof {
				return proofOf(RuleKeyOutsideLease,
					fmt.Sprintf("%s was attached to lease %x at revision %d, before the grant of that lease was sent.",
						s.quote(key), id, revision), s.source(s.lastChange(key, revision)), known.by, l.asking.witness())
			}, l.causes(key)...)
		}
	}
	if l.endedAt != 0 {
		ended, ch := l.endedAt, ch
		s.raise(brokenLease, func() proof {
			return proofOf(RuleKeyOutsideLease,
				fmt.Sprintf("%s was attached to lease %x at revision %d, but the lease had ended by revision %d.",
					s.quote(ch.key), id, ch.revision, ended), l.grant.witness(), s.proved(ended).by, s.source(&ch))
		}, l.causes(ch.key)...)
		l.endedAt, l.seenToEnd = 0, false
	}
	if s.versions.at(ch.before).lease != id {
		l.keys = append(l.keys, ch.key)
	}
	l.lastPut = ch.revision
	s.exposed.set(s.rank(ch.key), true)
}

func (l *lease) causes(key keyID) []cause { return []cause{l.grant.cause(), key.cause()} }

// toll counts the keys of a lease that were seen to go at a revision, and those
// that were seen to outlive it.
func (s *store) toll(l *lease, revision int64) (gone, spared int) {
	for _, key := range l.keys {
		switch v := s.current(key); {
		case v.lease != l.id:
		case s.shown(key, revision, isTombstone) != 0:
			gone++
		case v.shownAt >= revision:
			spared++
		}
	}
	return gone, spared
}

// expire applies the end of a lease at the revision at which it was seen.
func (s *store) expire(l *lease, revision int64) {
	since := min(l.due, s.answered.reached(revision).time)
	var by witness
	for _, key := range l.keys {
		if by = s.versions.at(s.shown(key, revision, isTombstone)).first; by != 0 {
			break
		}
	}
	for _, key := range l.keys {
		v := s.current(key)
		ch := change{revision: revision, since: since, key: key}
		switch {
		case v.lease != l.id:
		case s.shown(key, revision, isTombstone) != 0:
			s.remove(ch)
		case v.shownAt >= revision:
			s.raiseSurvivor(l, v, revision, by)
		case s.cells[key].unsure || s.mayHide(key) && s.firstWriter(key, putStep) != never:
			s.markUnsure(key)
		case s.mayHide(key) && s.firstWriter(key, deleteStep) != never:
			ch.flags = optional | blurred
			s.remove(ch)
		default:
			s.remove(ch)
		}
	}
	if l.keys = nil; l.grants == 1 {
		l.endedAt, l.seenToEnd = revision, true
	}
}

// expireUnseen explains a missing key by a hidden end of its lease. That must come
// after the last time that any key of the lease was known to exist.
func (s *store) expireUnseen(l *lease, key keyID) room {
	known := s.lastKnown(key)
	if l.endedAt != 0 || l.grants != 1 && l.due <= s.deadline() {
		return s.roomAfter(key, known)
	}
	known = max(known, l.lastPut)
	for _, other := range l.keys {
		if s.current(other).lease == l.id {
			known = max(known, s.lastKnown(other))
		}
	}
	room := s.roomAfter(key, known)
	if l.due > s.deadline() {
		if room != openRoom {
			return noRoom
		}
		s.raiseEarlyExpiry(l, key, s.now, s.answered.reached(s.now).by)
	}
	if room != noRoom {
		l.endedAt = s.now
	}
	return room
}

func (s *store) raiseEarlyExpiry(l *lease, key keyID, revision int64, by witness) {
	if answer := s.answered.reached(revision); answer.time < s.arrival(by) && s.arrival(by) >= l.due {
		by = answer.by
	}
	put := s.current(key)
	causes := l.causes(key)
	for _, other := range l.keys {
		causes = append(causes, other.cause())
	}
	s.raise(brokenLease, func() proof {
		return proofOf(RuleLeaseEndedEarly,
			fmt.Sprintf("%s was gone by revision %d, at %s, but its lease %x could not run out before %s.",
				s.quote(key), revision, seconds(s.arrival(by)), l.id, seconds(l.due)),
			l.grant.witness(), l.renewal.witness(), s.origin(put), by)
	}, causes...)
}

func (c *checker) raiseSurvivor(l *lease, v *version, ended int64, by witness) {
	c.raise(brokenLease, func() proof {
		return proofOf(RuleKeyOutsideLease,
			fmt.Sprintf("%s was still there at revision %d, but its lease %x had ended by revision %d.",
				c.quote(v.key), v.shownAt, l.id, ended), c.origin(v), by, v.last)
	}, v.key.cause(), l.grant.cause())
}

// leaseLifetime checks what calls were told about leases. The replay has checked
// each expiry, in expire and expireUnseen.
func leaseLifetime(c *checker) PropertyReport {
	var revoked []*lease
	for _, id := range slices.Sorted(maps.Keys(c.leases)) {
		l := c.leases[id]
		if l.revocation != 0 && l.grants <= 1 {
			revoked = append(revoked, l)
		}
		if l.revocation != 0 && l.asking != 0 && c.ops.at(l.revocation).end < c.ops.at(l.asking).start {
			c.raise(brokenLease, func() proof {
				return proofOf(RuleWrongGrant, fmt.Sprintf("Lease %x was revoked before its grant was sent.", id),
					l.revocation.witness(), l.asking.witness())
			}, l.grant.cause())
		}
	}
	c.findSurvivors(revoked)
	queries := leaseQueries{checker: c}
	for id, o := range c.ops.all() {
		switch root := c.steps.at(o.root); {
		case root.kind == grantStep && o.outcome == succeeded:
			c.judgeGrant(id, root)
		case (root.kind == keepAliveStep || root.kind == timeToLiveStep) && o.outcome == succeeded:
			queries.judge(id, root)
		case c.failedWith(o, errNoLease) && (o.keyValue || root.kind == revokeStep):
			c.judgeMissingLease(id)
		}
	}
	ended, expired := 0, false
	for _, l := range c.leases {
		if l.endedAt != 0 {
			ended++
			expired = expired || l.revocation == 0
		}
	}
	if len(c.leases) > 0 && ended == 0 {
		return examined(0, "", "no lease ended with keys attached")
	}
	report := examined(len(c.leases), fmt.Sprintf("leases, of which %d ended with keys attached", ended),
		"no lease was used")
	if ended > 0 && !expired {
		report.NotExamined = []string{"expiry, since every lease that ended was revoked"}
	}
	return report
}

// findSurvivors finds keys that were shown after their lease's revoke was acknowledged.
func (c *checker) findSurvivors(revoked []*lease) {
	if len(revoked) == 0 {
		return
	}
	slices.SortStableFunc(revoked, func(a, b *lease) int { return cmp.Compare(c.ops.at(a.revocation).end, c.ops.at(b.revocation).end) })
	times := make([]time.Duration, len(revoked))
	for i, l := range revoked {
		times[i] = c.ops.at(l.revocation).end
	}
	limits := map[int64]int64{}
	for i, follower := range c.lowestAfter(times) {
		limits[revoked[i].id] = follower.revision
	}
	for _, ch := range c.changes.all() {
		v := c.versions.at(ch.after)
		if limit, ok := limits[v.lease]; ok && v.shownAt >= limit {
			l := c.leases[v.lease]
			c.raiseSurvivor(l, v, limit, l.revocation.witness())
		}
	}
}

func (c *checker) judgeGrant(id opID, grant *step) {
	o, l := c.ops.at(id), c.leases[grant.number]
	switch ttl := c.results.at(grant.result).count; {
	case l == nil || ttl < int64(grant.limit):
		c.raise(brokenLease, func() proof {
			return proofOf(RuleWrongGrant,
				fmt.Sprintf("Call %d asked for a lease of %d s, and was granted lease %x for %d s.",
					o.call, grant.limit, grant.number, ttl), id.witness())
		}, id.cause())
	case l.grant != id && max(o.end, c.ops.at(l.grant).end) < l.due:
		c.raise(brokenLease, func() proof {
			return proofOf(RuleWrongGrant,
				fmt.Sprintf("Lease %x was granted a second time before it could have ended.", l.id),
				l.grant.witness(), id.witness())
		}, l.grant.cause())
	}
}

// judgeMissingLease checks a call that was told that its lease does not exist.
func (c *checker) judgeMissingLease(id opID) {
	o := c.ops.at(id)
	var alive *lease
	for part, end := o.root, c.steps.at(o.root).next; part < end; part++ {
		if s := c.steps.at(part); (s.kind == putStep || s.kind == revokeStep) && s.number != 0 {
			alive = c.leases[s.number]
			if alive == nil || alive.grant == 0 || c.ops.at(alive.grant).end >= o.start || alive.due <= o.end {
				return
			}
		}
	}
	if alive != nil {
		c.raise(brokenLease, func() proof {
			return proofOf(RuleLeaseNotFound,
				fmt.Sprintf("Call %d was told that lease %x does not exist, but it could not run out before %s.",
					o.call, alive.id, seconds(alive.due)), alive.grant.witness(), alive.renewal.witness(), id.witness())
		}, alive.grant.cause(), id.cause())
	}
}
