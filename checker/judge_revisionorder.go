package checker

import (
	"fmt"
	"math"
	"sort"
)

// judgeRevisions checks that each revision has one cause. placeWrites and
// findStaleAnswers have set the revisions against real time.
func judgeRevisions(c *checker) {
	for _, id := range c.ledger.torn {
		o := c.ledger.ops.at(id)
		c.findings.raise(misplacedWrite, func() proof {
			return proofOf(RuleWrongRevision,
				fmt.Sprintf("The parts of the answer to call %d disagree about its revision.", o.call), id.witness())
		}, c.ledger.subject(o).cause(), id.cause())
	}
	for i := 1; i < len(c.writes) && c.writes[i].revision <= c.next.revision; i++ {
		if a, b := c.writes[i-1], c.writes[i]; a.revision == b.revision {
			x, y := c.ledger.ops.at(a.op), c.ledger.ops.at(b.op)
			c.findings.raise(revisionOutOfTime, func() proof {
				return proofOf(RuleSharedRevision,
					fmt.Sprintf("Calls %d and %d were both acknowledged as the write of revision %d.",
						x.call, y.call, a.revision), a.op.witness(), b.op.witness())
			}, c.ledger.subject(y).cause(), c.ledger.subject(x).cause())
		}
	}
	c.accountForRevisions()
	c.judgeLeaseHeaders()
	for id, o := range c.ledger.each(c.ripe) {
		if !o.ordered() {
			continue
		}
		if c.cases.ordered++; o.revision < 1 {
			c.findings.raise(revisionOutOfTime, func() proof {
				return proofOf(RuleWrongRevision,
					fmt.Sprintf("Call %d was answered at revision %d, but revisions start at 1.", o.call,
						o.revision), id.witness())
			}, c.ledger.subject(o).cause(), id.cause())
		}
	}
}

func revisionOrder(c *checker) PropertyReport {
	return examined(c.cases.ordered, "answers with a revision", "no read or write succeeded")
}

// judgeLeaseHeaders sets the revisions in the answers to grants and revokes against real
// time. Both go through raft, so their member has applied all that came before them.
func (c *checker) judgeLeaseHeaders() {
	for id, o := range c.ledger.each(c.ripe) {
		if o.keyValue || o.revision == 0 {
			continue
		}
		p := placed{revision: o.revision, op: id}
		if unsent := c.sent.after(o.end); unsent.by != 0 && p.revision >= unsent.revision {
			c.findings.raiseWithin(strayRevision, allKeys, func() proof {
				return proofOf(RuleFutureRevision,
					fmt.Sprintf("Call %d was answered at revision %d before the write of revision %d was sent.",
						o.call, p.revision, unsent.revision), p.op.witness(), unsent.by)
			}, p.op.cause())
		} else if known := c.proved(min(p.revision, math.MaxInt64-1) + 1); known.time < o.start {
			c.findings.raiseWithin(strayRevision, allKeys, func() proof {
				return proofOf(RuleStaleRevision,
					fmt.Sprintf("Call %d was answered at revision %d, but revision %d had been reached before it was sent.",
						o.call, p.revision, known.revision), known.by, p.op.witness())
			}, p.op.cause())
		}
	}
}

// placeWrites puts the answered writes in order, and dates the revisions by the answers up to the
// next cut.
func (c *checker) placeWrites() {
	c.writes = c.writes[:0]
	for id, o := range c.ledger.each(c.active) {
		switch {
		case !o.ordered() || !o.wrote || o.revision <= c.ledger.epoch.Revision && o.start < c.ledger.epoch.Time:
		case o.revision > c.ledger.settled.revision || !c.ledger.hasCut():
			c.writes = append(c.writes, placed{revision: o.revision, op: id})
		case o.fresh:
			c.ledger.askAhead(id)
		}
	}
	c.orderWrites()
	c.moveMisplacedWrites()
	c.answered.add(mark{revision: c.ledger.epoch.Revision, time: c.ledger.epoch.Time})
	for id, o := range c.ledger.each(c.active) {
		if o.outcome == succeeded && !o.early && o.end <= c.next.time {
			c.date(id, o)
		}
	}
}

// date takes an answer as proof that its revision existed, unless it names one before it can have.
// That may come out only at a later cut.
func (c *checker) date(id opID, o *op) {
	revision, how := o.revision, "was answered at"
	if !o.keyValue {
		root := c.ledger.steps.at(o.root)
		if root.kind != compactStep {
			return
		}
		revision, how = root.number, "compacted to"
	}
	unsent := c.sent.after(o.end)
	if o.early = unsent.by != 0 && revision >= unsent.revision; !o.early {
		if !o.dated {
			c.answered.add(mark{revision, o.end, id.witness()})
		}
		o.dated = true
		return
	}
	if o.dated {
		// Its word has been taken. The next pass knows better in time.
		c.ledger.askAhead(opID(unsent.by))
	}
	write := c.ledger.ops.at(opID(unsent.by))
	c.findings.raise(revisionOutOfTime, func() proof {
		return proofOf(RuleFutureRevision,
			fmt.Sprintf("Call %d %s revision %d before call %d was sent, which wrote revision %d.",
				o.call, how, revision, write.call, unsent.revision), id.witness(), unsent.by)
	}, c.ledger.subject(write).cause(), c.ledger.subject(o).cause(), id.cause())
}

func (c *checker) orderWrites() {
	sortPlaced(c.writes)
	marks := c.sent.marks
	c.sent.marks = marks[:sort.Search(len(marks), func(i int) bool { return marks[i].revision > c.ledger.settled.revision || !c.ledger.hasCut() })]
	for _, w := range c.writes {
		c.sent.add(mark{w.revision, c.ledger.ops.at(w.op).start, w.op.witness()})
	}
}

// writesAt counts the answered writes that claim a revision.
func (c *checker) writesAt(revision int64) int {
	from := sort.Search(len(c.writes), func(i int) bool { return c.writes[i].revision >= revision })
	to := from
	for to < len(c.writes) && to < from+2 && c.writes[to].revision == revision {
		to++
	}
	return to - from
}

// moveMisplacedWrites finds the writes that were seen at another revision than they
// were acknowledged at. Left where they claim to be, each would look like a lost
// write, a lost event and a write from nowhere.
func (c *checker) moveMisplacedWrites() {
	c.doubtMoves()
	unseen := map[keyValue][]int{}
	// reach is as far as the next cut can go. Beyond it, more may yet be seen.
	reach := int64(math.MaxInt64)
	if !c.atEnd() {
		reach = c.ledger.epoch.Revision
		for _, o := range c.ledger.each(c.active) {
			if o.end <= c.next.time {
				reach = max(reach, o.revision)
			}
		}
	}
	for i, w := range c.writes {
		o := c.ledger.ops.at(w.op)
		if o.seen {
			continue
		}
		o.seen = true
		for _, s := range c.ledger.ran(o) {
			if !s.writes() || s.end != 0 || s.is(keepsValue) || s.kind == deleteStep && c.ledger.results.at(s.result).count == 0 {
				continue
			}
			if c.ledger.owned(s.key) && c.ledger.versionsAt(s.key, w.revision) == 0 {
				unseen[keyValue{s.key, s.value}] = append(unseen[keyValue{s.key, s.value}], i)
				o.seen = false
			}
			break
		}
	}
	if len(unseen) == 0 {
		return
	}
	moves := map[int]*version{}
	for _, v := range c.ledger.versions.all() {
		if v.modified <= max(c.ledger.epoch.Revision, c.ledger.settled.revision) {
			continue
		}
		claims := unseen[keyValue{v.key, v.value}]
		if len(claims) != 1 || v.form == partial || c.writesAt(v.modified) > 0 {
			continue
		}
		o := c.ledger.ops.at(c.writes[claims[0]].op)
		ceiling := c.sent.after(o.end).revision
		if moves[claims[0]] != nil || min(o.revision, v.modified) > reach || v.modified >= ceiling || v.seen < o.start {
			continue
		}
		// A write is moved only where leaving it would be a violation too.
		if o.revision >= ceiling || c.writesAt(o.revision) > 1 || v.witnesses > 1 && !c.otherwiseExplained(v) {
			moves[claims[0]] = v
		}
	}
	for i := range c.writes {
		v := moves[i]
		if v == nil {
			continue
		}
		id, o := c.writes[i].op, c.ledger.ops.at(c.writes[i].op)
		c.ledger.claimed[id], o.revision, c.writes[i].revision = o.revision, v.modified, v.modified
		c.moved = append(c.moved, keyRevision{v.key, c.ledger.claimed[id]})
		c.findings.raise(misplacedWrite, func() proof {
			return proofOf(RuleWrongRevision,
				fmt.Sprintf("Call %d was acknowledged at revision %d, but its write of %s was seen at revision %d.",
					o.call, c.ledger.claimed[id], c.ledger.quote(v.key), v.modified), id.witness(), v.first)
		}, v.key.cause(), id.cause())
	}
	c.orderWrites()
}

// otherwiseExplained reports whether an open call or a lease could have made a version.
func (c *checker) otherwiseExplained(v *version) bool {
	if v.form == tombstone {
		return c.unknown.mayDelete(v.key) || c.ledger.keys.at(v.key).leased
	}
	return c.unknown.byValue.has(slot{v.key, putStep, int64(v.value)}) || c.unknown.byValue.has(slot{v.key, putStep, 0})
}

// findStaleAnswers finds the calls that are placed below a revision that was known
// to exist before they were sent.
func (c *checker) findStaleAnswers() {
	for id, o := range c.ledger.each(c.ripe) {
		if !o.ordered() && !o.credited || o.serializable || c.staleProof(o).time >= o.start {
			continue
		}
		c.foundStale = true
		if a, single := c.ledger.accessOf(id); single {
			c.misread = append(c.misread, a)
			continue
		}
		causes := []cause{c.ledger.subject(o).cause(), id.cause()}
		if by := c.staleProof(o).by; by > 0 {
			causes = append(causes, opID(by).cause())
		}
		c.findings.raise(revisionOutOfTime, func() proof { return c.proveStale(id) }, causes...)
	}
}

// staleProof is the first proof of a revision that a call should have come after.
func (c *checker) staleProof(o *op) mark {
	if o.wrote || o.credited || o.revision == math.MaxInt64 {
		return c.proved(o.revision)
	}
	return c.proved(o.revision + 1)
}

func (c *checker) proveStale(id opID) proof {
	o := c.ledger.ops.at(id)
	known, how := c.staleProof(o), "is stale: it was answered"
	if o.wrote || o.credited {
		how = "took place"
	}
	return proofOf(RuleStaleRevision,
		fmt.Sprintf("Call %d %s at revision %d, but revision %d had been reached before it was sent.",
			o.call, how, o.revision, known.revision), known.by, id.witness())
}
