package checker

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

type stepKind uint8

// The kinds up to txnStep are those of key-value calls.
const (
	rangeStep stepKind = iota
	putStep
	deleteStep
	txnStep
	compareStep
	grantStep
	revokeStep
	keepAliveStep
	timeToLiveStep
	compactStep
	hashStep
)

type stepFlags uint16

const (
	// inElse marks a step of its transaction's second branch.
	inElse stepFlags = 1 << iota
	// held marks a transaction whose compares held.
	held
	keysOnly
	countOnly
	// hasOptions marks a range that has an entry in ledger.options.
	hasOptions
	hasMore
	wantsPrev
	keepsValue
	keepsLease
)

func flagIf(f stepFlags, set bool) stepFlags {
	if set {
		return f
	}
	return 0
}

var (
	fields = []history.Field{
		history.FieldModRevision, history.FieldVersion, history.FieldCreateRevision, history.FieldValue, history.FieldLease,
	}
	relations = []history.Relation{history.Equal, history.NotEqual, history.Less, history.Greater}
)

// step is one part of a request. A transaction is followed by its compares and
// then by the steps of its branches.
type step struct {
	// number is a compare's operand, the lease of a put or of a call about one, or
	// the revision of a range, a compaction or a hash.
	number   int64
	value    value
	key, end keyID
	// next is the step after this one and all its parts.
	next   stepID
	result resultID
	// limit is a range's limit, or the TTL that a grant asked for.
	limit int32
	flags stepFlags
	kind  stepKind
	// test holds a compare's places in fields and relations.
	test uint8
}

func (s *step) is(f stepFlags) bool        { return s.flags&f != 0 }
func (s *step) field() history.Field       { return fields[s.test>>4] }
func (s *step) relation() history.Relation { return relations[s.test&15] }
func (s *step) writes() bool               { return s.kind == putStep || s.kind == deleteStep }
func (s *step) pinned() bool               { return s.kind == rangeStep && s.number > 0 }

// isGet reports whether the step reads the current contents of one key.
func (s *step) isGet() bool {
	return s.kind == rangeStep && s.end == 0 && !s.pinned() && !s.is(countOnly|hasOptions)
}

// result is what a step returned: a count or a TTL, and the items [from, to).
type result struct {
	count    int64
	from, to itemID
}

func (r *result) len() int { return int(r.to - r.from) }

// only returns the one version of a result, or zero if it has none.
func (l *ledger) only(r *result) versionID {
	if r.len() == 0 {
		return 0
	}
	return *l.items.at(r.from)
}

func (l *ledger) addRequest(r *history.Request, flags stepFlags) (stepID, error) {
	var s step
	switch {
	case r.Txn != nil:
		return l.addTxn(r.Txn, flags)
	case r.Range != nil:
		s = l.rangeStep(r.Range)
	case r.Put != nil:
		p := r.Put
		s = step{kind: putStep, key: l.keyID(p.Key), value: valueOf(p.Value), number: p.Lease}
		s.flags = flagIf(wantsPrev, p.PrevKV) | flagIf(keepsValue, p.IgnoreValue) | flagIf(keepsLease, p.IgnoreLease)
	case r.Delete != nil:
		d := r.Delete
		s = step{kind: deleteStep, key: l.keyID(d.Key), end: l.endID(d.End), flags: flagIf(wantsPrev, d.PrevKV)}
	case r.Grant != nil:
		s = step{kind: grantStep, number: r.Grant.Lease, limit: clamp(r.Grant.TTL)}
	case r.Revoke != nil:
		s = step{kind: revokeStep, number: r.Revoke.Lease}
	case r.KeepAlive != nil:
		s = step{kind: keepAliveStep, number: r.KeepAlive.Lease}
	case r.TimeToLive != nil:
		s = step{kind: timeToLiveStep, number: r.TimeToLive.Lease, flags: flagIf(keysOnly, r.TimeToLive.Keys)}
	case r.Compact != nil:
		s = step{kind: compactStep, number: r.Compact.Revision}
	case r.Hash != nil:
		s = step{kind: hashStep, number: r.Hash.Revision}
	default:
		return 0, errors.New("a request is empty")
	}
	s.flags |= flags
	s.next = l.steps.last() + 2
	return l.steps.add(s), nil
}

func clamp(n int64) int32 { return int32(min(max(n, 0), math.MaxInt32)) }

func (l *ledger) rangeStep(r *history.Range) step {
	s := step{kind: rangeStep, key: l.keyID(r.Key), end: l.endID(r.End), number: r.Revision, limit: clamp(r.Limit)}
	s.flags = flagIf(keysOnly, r.KeysOnly) | flagIf(countOnly, r.CountOnly)
	if r.SortBy != "" || r.Order == history.Descending ||
		r.MinModRevision|r.MaxModRevision|r.MinCreateRevision|r.MaxCreateRevision != 0 {
		s.flags |= hasOptions
		l.options[l.steps.last()+1] = *r
	}
	return s
}

func (l *ledger) addTxn(t *history.Txn, flags stepFlags) (stepID, error) {
	id := l.steps.add(step{kind: txnStep, flags: flags})
	for i := range t.If {
		c := &t.If[i]
		field, relation := slices.Index(fields, c.Field), slices.Index(relations, c.Relation)
		if field < 0 || relation < 0 {
			return 0, fmt.Errorf("a compare has the field %q and the relation %q", c.Field, c.Relation)
		}
		l.steps.add(step{
			kind: compareStep, key: l.keyID(c.Key), end: l.endID(c.End), test: uint8(field<<4 | relation),
			number: c.Number, value: valueOf(c.Value), next: l.steps.last() + 2,
		})
	}
	for side, branch := range [2][]history.Request{t.Then, t.Else} {
		for i := range branch {
			part, err := l.addRequest(&branch[i], flagIf(inElse, side == 1))
			if err != nil {
				return 0, err
			}
			if l.steps.at(part).kind > txnStep {
				return 0, errors.New("a transaction holds a request that is no range, put, delete or transaction")
			}
		}
	}
	l.steps.at(id).next = l.steps.last() + 1
	return id, nil
}

// compares yields a transaction's compares. Any other step has none.
func (l *ledger) compares(txn stepID) iter.Seq[*step] {
	return func(yield func(*step) bool) {
		for id, end := txn+1, l.steps.at(txn).next; id < end; id++ {
			if s := l.steps.at(id); s.kind != compareStep || !yield(s) {
				return
			}
		}
	}
}

// branch yields the steps that a transaction runs if its compares hold, or if not.
func (l *ledger) branch(txn stepID, holds bool) iter.Seq2[stepID, *step] {
	return func(yield func(stepID, *step) bool) {
		for id, end := txn+1, l.steps.at(txn).next; id < end; id = l.steps.at(id).next {
			if s := l.steps.at(id); s.kind != compareStep && s.is(inElse) != holds && !yield(id, s) {
				return
			}
		}
	}
}

// ran yields the steps of a call that were run, its transactions among them.
func (l *ledger) ran(o *op) iter.Seq2[stepID, *step] {
	return func(yield func(stepID, *step) bool) {
		root, nested := l.steps.at(o.root), false
		if !yield(o.root, root) {
			return
		}
		for id := o.root + 1; id < root.next; id++ {
			s := l.steps.at(id)
			if s.kind == compareStep {
				continue
			}
			taken := s.is(inElse) != root.is(held)
			if nested = nested || s.kind == txnStep; nested {
				taken = l.reached(o.root, id)
			}
			if taken && !yield(id, s) {
				return
			}
		}
	}
}

// reached reports whether the branches that were taken lead from root to target.
func (l *ledger) reached(root, target stepID) bool {
	for root != target {
		part := l.partOf(root, target)
		if l.steps.at(part).is(inElse) == l.steps.at(root).is(held) {
			return false
		}
		root = part
	}
	return true
}

// partOf returns the step directly below a transaction that is or holds target.
func (l *ledger) partOf(txn, target stepID) stepID {
	part := txn + 1
	for l.steps.at(part).next <= target {
		part = l.steps.at(part).next
	}
	return part
}

// writesAfter reports whether a call has a put or a delete after one of its steps.
func (l *ledger) writesAfter(o *op, id stepID) bool {
	for later, end := id+1, l.steps.at(o.root).next; later < end; later++ {
		if l.steps.at(later).writes() {
			return true
		}
	}
	return false
}

// shape reports whether a response tells of a change, and whether it has the parts
// that its request calls for.
func (l *ledger) shape(id stepID, r *history.Response) (wrote, fits bool) {
	switch s := l.steps.at(id); s.kind {
	case rangeStep:
		return false, len(r.Responses) == 0
	case putStep:
		return true, len(r.Responses) == 0 && r.Count == 0 && len(r.KVs) <= 1 && (len(r.KVs) == 0 || s.is(wantsPrev))
	case deleteStep:
		prevs := int64(0)
		if s.is(wantsPrev) {
			prevs = r.Count
		}
		return r.Count > 0, len(r.Responses) == 0 && int64(len(r.KVs)) == prevs && r.Count >= 0 && (r.Count <= 1 || s.end != 0)
	}
	n := 0
	for part := range l.branch(id, r.Succeeded) {
		if n == len(r.Responses) {
			return false, false
		}
		partWrote, partFits := l.shape(part, &r.Responses[n])
		if !partFits {
			return false, false
		}
		wrote = wrote || partWrote
		n++
	}
	return wrote, n == len(r.Responses)
}

// addResponse stores a response that has the right shape. at is the revision that
// the step saw, which rises with the call's first change.
func (l *ledger) addResponse(by opID, id stepID, r *history.Response, at *int64) {
	o, s := l.ops.at(by), l.steps.at(id)
	if s.kind == txnStep {
		s.flags |= flagIf(held, r.Succeeded)
		n := 0
		for part := range l.branch(id, r.Succeeded) {
			l.addResponse(by, part, &r.Responses[n], at)
			n++
		}
		return
	}
	f, shownAt := whole, *at
	switch {
	case s.pinned():
		shownAt, o.pins = s.number, true
	case s.writes():
		shownAt = o.revision - 1
	case o.wrote && l.writesAfter(o, id):
		// A later step may replace what this one read, within the same revision.
		shownAt = o.revision - 1
	}
	if s.is(keysOnly) {
		f = partial
	}
	if r.Count != 0 || len(r.KVs) != 0 {
		from, keys := l.items.last()+1, l.keyIDs(r.KVs)
		l.warm(r.KVs, keys)
		for i := range r.KVs {
			l.items.add(l.show(keys[i].id, &r.KVs[i], f, showing{shownAt, o.end, by.witness()}))
		}
		s.result = l.results.add(result{count: r.Count, from: from, to: l.items.last() + 1})
	}
	s.flags |= flagIf(hasMore, r.More)
	if s.kind == putStep || s.kind == deleteStep && r.Count > 0 {
		*at = o.revision
	}
	if r.Revision != 0 && r.Revision != *at {
		l.torn = append(l.torn, by)
	}
}

// subject is the first key that a call wrote, or else the first that it names.
func (l *ledger) subject(o *op) keyID {
	var first keyID
	for id, end := o.root, l.steps.at(o.root).next; id < end; id++ {
		s := l.steps.at(id)
		if s.writes() && l.reached(o.root, id) {
			return s.key
		}
		if first == 0 {
			first = s.key
		}
	}
	return first
}
