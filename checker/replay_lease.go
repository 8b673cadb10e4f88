package checker

import (
	"fmt"
)

// attach notes a put with a lease.
func (s *store) attach(ch change, id int64) {
	l := s.ledger.leases[id]
	if l == nil {
		// No call named this lease, so the change has been reported already.
		s.ledger.askDormant()
		return
	}
	if l.grants == 0 {
		s.ledger.askDormant()
	}
	if l.lastPut == 0 && l.asking != 0 {
		if known := s.answered.reached(ch.revision); known.time < s.ledger.ops.at(l.asking).start {
			revision, key := ch.revision, ch.key
			s.findings.raise(brokenLease, func() proof {
				return proofOf(RuleKeyOutsideLease,
					fmt.Sprintf("%s was attached to lease %x at revision %d, before the grant of that lease was sent.",
						s.ledger.quote(key), id, revision), s.source(s.lastChange(key, revision)), known.by, l.asking.witness())
			}, l.causes(key)...)
		}
	}
	if l.endedAt != 0 {
		ended, ch := l.endedAt, ch
		s.findings.raise(brokenLease, func() proof {
			return proofOf(RuleKeyOutsideLease,
				fmt.Sprintf("%s was attached to lease %x at revision %d, but the lease had ended by revision %d.",
					s.ledger.quote(ch.key), id, ch.revision, ended), l.grant.witness(), s.proved(ended).by, s.source(&ch))
		}, l.causes(ch.key)...)
		l.endedAt, l.seenToEnd = 0, false
	}
	if s.ledger.versions.at(ch.before).lease != id {
		l.keys = append(l.keys, ch.key)
	}
	l.lastPut = ch.revision
	s.expose(ch.key)
}

func (l *lease) causes(key keyID) []cause { return []cause{l.grant.cause(), key.cause()} }

// toll counts the keys of a lease that were seen to go at a revision, and those
// that were seen to outlive it.
func (s *store) toll(l *lease, revision int64) (gone, spared int) {
	for _, key := range l.keys {
		switch v := s.current(key); {
		case v.lease != l.id:
		case s.ledger.shown(key, revision, isTombstone) != 0:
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
		if by = s.ledger.versions.at(s.ledger.shown(key, revision, isTombstone)).first; by != 0 {
			break
		}
	}
	for _, key := range l.keys {
		v := s.current(key)
		ch := change{revision: revision, since: since, key: key}
		switch {
		case v.lease != l.id:
		case s.ledger.shown(key, revision, isTombstone) != 0:
			s.remove(ch)
		case v.shownAt >= revision:
			s.raiseSurvivor(l, v, revision, by)
		case s.cells[key].unsure || s.mayHide(key) && s.firstWriter(key, putStep) != never:
			s.markUnsure(key)
		case s.mayHide(key) && s.firstWriter(key, deleteStep) != never:
			ch.flags = optional | blurred
			s.doubt(key)
			s.remove(ch)
		default:
			s.remove(ch)
		}
	}
	if l.keys = nil; l.grants == 1 {
		if !s.leaseEnded && s.droppedDelete {
			s.ledger.askDormant()
		}
		l.endedAt, l.seenToEnd, s.leaseEnded = revision, true, true
	}
}

// doubtKeysOf is for a lease that is thought to have ended, which a later sight of any of its keys
// would disprove.
func (s *store) doubtKeysOf(l *lease) {
	for _, key := range l.keys {
		if s.current(key).lease == l.id {
			s.doubt(key)
		}
	}
}

// expireUnseen explains a missing key by a hidden end of its lease. That must come
// after the last time that any key of the lease was known to exist.
func (s *store) expireUnseen(l *lease, key keyID) blindness {
	known := s.lastKnown(key)
	if l.endedAt != 0 || l.grants != 1 && l.mayHaveEnded(s.deadline()) {
		return s.blindAfter(key, known)
	}
	s.doubtKeysOf(l)
	known = max(known, l.lastPut)
	for _, other := range l.keys {
		if s.current(other).lease == l.id {
			known = max(known, s.lastKnown(other))
		}
	}
	blindness := s.blindAfter(key, known)
	if !l.mayHaveEnded(s.deadline()) {
		if blindness != unwatchedBlind {
			return noBlind
		}
		gone := s.answered.reached(s.now)
		gone.revision = s.now
		s.raiseEarlyExpiry(l, key, gone)
	}
	if blindness != noBlind {
		if !s.leaseEnded {
			s.ledger.askDormant()
		}
		l.endedAt, s.leaseEnded = s.now, true
	}
	return blindness
}

func (s *store) raiseEarlyExpiry(l *lease, key keyID, gone mark) {
	if answer := s.answered.reached(gone.revision); answer.time < gone.time && gone.time >= l.due {
		gone.time, gone.by = answer.time, answer.by
	}
	put := s.current(key)
	causes := l.causes(key)
	for _, other := range l.keys {
		causes = append(causes, other.cause())
	}
	s.findings.raise(brokenLease, func() proof {
		return proofOf(RuleLeaseEndedEarly,
			fmt.Sprintf("%s was gone by revision %d, at %s, but its lease %x could not run out before %s.",
				s.ledger.quote(key), gone.revision, seconds(gone.time), l.id, seconds(l.due)),
			l.grant.witness(), l.renewal.witness(), s.origin(put), gone.by)
	}, causes...)
}

func (c *checker) raiseSurvivor(l *lease, v *version, ended int64, by witness) {
	c.findings.raise(brokenLease, func() proof {
		return proofOf(RuleKeyOutsideLease,
			fmt.Sprintf("%s was still there at revision %d, but its lease %x had ended by revision %d.",
				c.ledger.quote(v.key), v.shownAt, l.id, ended), c.origin(v), by, v.last)
	}, v.key.cause(), l.grant.cause())
}
