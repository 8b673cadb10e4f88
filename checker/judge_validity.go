package checker

import (
	"fmt"
	"math"
)

// Parts of etcd's error messages, the same from 3.4 to 3.7.
const (
	errEmptyKey      = "key is not provided"
	errValueProvided = "value is provided"
	errLeaseProvided = "lease is provided"
	errDuplicateKey  = "duplicate key given in txn request"
	errNoKey         = "etcdserver: key not found"
)

// defects lists what makes a request invalid in any state, with the error that says so.
var defects = []struct {
	message, words string
	in             func(*ledger, stepID) truth
}{
	{errEmptyKey, "has an empty key", anyStep((*ledger).lacksKey)},
	{errValueProvided, "both keeps a value and gives one", anyStep(func(_ *ledger, s *step) bool { return s.is(keepsValue) && s.value != 0 })},
	{errLeaseProvided, "both keeps a lease and gives one", anyStep(func(_ *ledger, s *step) bool { return s.is(keepsLease) && s.number != 0 })},
	{errDuplicateKey, "changes a key twice", (*ledger).changesTwice},
}

func (l *ledger) lacksKey(s *step) bool {
	return s.kind != txnStep && l.rank(s.key) == 0 && l.name(s.key) == ""
}

func anyStep(is func(*ledger, *step) bool) func(*ledger, stepID) truth {
	return func(l *ledger, root stepID) truth {
		for id, end := root, l.steps.at(root).next; id < end; id++ {
			if is(l, l.steps.at(id)) {
				return yes
			}
		}
		return no
	}
}

// changesTwice says whether a branch puts a key that it also puts or deletes. It leaves
// open how etcd treats nested transactions, and ranges that are empty or have no end.
func (l *ledger) changesTwice(root stepID) truth {
	found := no
	for a, end := root+1, l.steps.at(root).next; a < end; a = l.steps.at(a).next {
		put := l.steps.at(a)
		if put.kind == txnStep {
			found = maybe
		}
		for b := root + 1; put.kind == putStep && b < end; b = l.steps.at(b).next {
			other := l.steps.at(b)
			if a == b || !other.writes() || other.is(inElse) != put.is(inElse) {
				continue
			}
			if keys := l.span(other.key, other.end); other.end == toTheEnd || keys.from == keys.to {
				found = maybe
			} else if keys.has(l.rank(put.key)) {
				return yes
			}
		}
	}
	return found
}

// judgeValidity checks that a call is refused as invalid if it is, and only then.
func (c *checker) judgeValidity(id opID, o *op) {
	wrong := func(what string, by witness) {
		c.findings.raise(malformedAnswer, func() proof {
			return proofOf(RuleWrongValidation, fmt.Sprintf("Call %d %s.", o.call, what), by, id.witness())
		}, id.cause(), c.ledger.subject(o).cause())
	}
	for _, d := range defects {
		switch {
		case o.outcome == succeeded && d.in(c.ledger, o.root) == yes:
			wrong("was accepted, though it "+d.words, 0)
		case c.ledger.failedWith(o, d.message) && d.in(c.ledger, o.root) == no:
			wrong("was refused as one that "+d.words+", which is not so", 0)
		}
	}
	if !c.ledger.failedWith(o, errNoKey) {
		return
	}
	var by witness
	for part, end := o.root, c.ledger.steps.at(o.root).next; part < end; part++ {
		if s := c.ledger.steps.at(part); s.is(keepsValue | keepsLease) {
			ch := c.throughout(o, s.key, (*contents).exists)
			if ch == nil {
				return
			}
			by = c.source(ch)
		}
	}
	wrong("was told that a key does not exist, though each that it needs existed throughout the call", by)
}

// throughout returns the change that a key had last had when a call was sent, if it is
// certain that the key passed a test all the while that the call was under way.
func (c *checker) throughout(o *op, key keyID, passes func(*contents) bool) *change {
	ceiling := c.sent.after(o.end).revision
	floor, known := c.floor(o)
	if !known {
		return nil
	}
	first, later := c.changesOf(key, floor)
	ch := c.timeline.changes.at(first)
	if blind, ok := c.timeline.blind.above(ch.revision); ok && blind.first < ceiling || ceiling == math.MaxInt64 ||
		!c.ledger.owned(key) || c.cells[key].vague || !passes(&c.ledger.versions.at(ch.after).contents) {
		return nil
	}
	for _, id := range later {
		if next := c.timeline.changes.at(id); next.revision >= ceiling {
			break
		} else if !passes(&c.ledger.versions.at(next.after).contents) {
			return nil
		}
	}
	return ch
}
