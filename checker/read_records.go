package checker

import (
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

func newLedger(h *hints, limits limits) *ledger {
	return &ledger{
		hints: h, limits: limits, settled: beginning,
		foretold:  map[attestation]bool{},
		watchLog:  watchLog{streams: map[uint64]*stream{}},
		options:   map[stepID]history.Range{},
		claimed:   map[opID]int64{},
		index:     versionIndex{rest: map[keyRevision]versionID{}},
		leases:    map[int64]*lease{},
		leaseKeys: map[opID][]keyID{},
		terms:     terms{},
		closingAt: never,
		lives:     map[string]history.MemberChange{},
	}
}

func (l *ledger) add(record history.Record, unanswered *pending) (err error) {
	switch r := record.(type) {
	case *history.Call:
		l.arrive(r.Time)
		var id opID
		if id, err = l.addCall(r); err == nil && !unanswered.add(r.ID, id) {
			return fmt.Errorf("two calls have the ID %d", r.ID)
		}
	case *history.Answer:
		id := unanswered.take(r.Call)
		if id == 0 {
			return fmt.Errorf("call %d is answered, but was never made or has an answer already", r.Call)
		}
		l.arrive(r.Time)
		if !l.ops.has(id) {
			note(l.hints.witnesses, id.witness(), &l.hints.late)
		} else if !l.ops.at(id).ahead {
			err = l.addAnswer(id, r)
		}
	case *history.WatchCall:
		l.arrive(r.Time)
		l.addWatchCall(r)
	case *history.WatchAnswer:
		l.arrive(r.Time)
		err = l.addWatchAnswer(r)
	case *history.WatchEnd:
		l.addWatchEnd(r)
	case *history.Cluster:
		cluster := *r
		cluster.Members = slices.Clone(r.Members)
		l.cluster = &cluster
	case *history.Epoch:
		l.epoch = *r
		l.epochs++
		l.reindex(r.Revision)
	case *history.Fault:
		if l.addFault(r) {
			l.arrive(r.Time)
		}
	case *history.Sample:
		if l.latest = max(l.latest, r.Time); l.terms.add(r) {
			l.arrive(r.Time)
		}
	case *history.Membership:
		l.arrive(r.Time)
		l.rosters.add(r)
	case *history.MemberEvent:
		l.noteLife(r)
	case *history.Notice:
		l.unlisted = l.unlisted || r.ID == someMembers
	case *history.Phase:
		if r.Name == history.PhaseClosing {
			l.closingAt = r.Time
		}
		l.done = l.done || r.Name == history.PhaseDone
	case *history.Abort:
		l.aborted = true
	}
	return err
}

func (l *ledger) addCall(r *history.Call) (opID, error) {
	l.closingBegun = l.closingBegun || r.Purpose == history.PurposeClosing
	if id := l.ops.last() + 1; len(l.hints.ahead) > 0 && l.ops.has(id) {
		return l.ops.add(*l.ops.at(id)), nil
	}
	o, err := l.newOp(r)
	if err != nil {
		return 0, err
	}
	id := l.ops.add(o)
	l.listCompaction(id)
	return id, nil
}

func (l *ledger) newOp(r *history.Call) (op, error) {
	root, err := l.addRequest(&r.Request, 0)
	if err != nil {
		return op{}, fmt.Errorf("call %d: %w", r.ID, err)
	}
	return op{
		call: r.ID, start: r.Time, end: never, root: root,
		sender:   l.senders.id(sender{r.Client, r.Member, r.Purpose}),
		keyValue: l.steps.at(root).kind <= txnStep, serializable: serializable(&r.Request),
	}, nil
}

func (l *ledger) listCompaction(id opID) {
	if l.steps.at(l.ops.at(id).root).kind == compactStep {
		at, _ := slices.BinarySearch(l.compactions, id)
		l.compactions = slices.Insert(l.compactions, at, id)
	}
}

// serializable reports whether a member answers the request from its own state.
// etcd does so for a transaction that holds nothing but serializable ranges.
func serializable(r *history.Request) bool {
	if r.Txn == nil {
		return r.Range != nil && r.Range.Serializable
	}
	other := func(r history.Request) bool { return r.Range == nil || !r.Range.Serializable }
	return !slices.ContainsFunc(r.Txn.Then, other) && !slices.ContainsFunc(r.Txn.Else, other)
}

func (l *ledger) addAnswer(id opID, r *history.Answer) error {
	o := l.ops.at(id)
	if r.Time < o.start {
		return fmt.Errorf("call %d is answered before it is made", r.Call)
	}
	o.end, o.error = r.Time, l.errors.id(r.Error)
	if r.Outcome == history.Succeeded || r.Outcome == history.Failed {
		// The cut may have passed it, and taken it for one that stays open.
		if o.credited || o.noted && !o.keyValue || o.suspected {
			l.askAhead(id)
		}
		o.fresh = true
	}
	o.judged = false
	switch {
	case r.Outcome == history.Failed:
		o.outcome = refused
	case r.Outcome != history.Succeeded:
	case !o.keyValue:
		o.outcome = succeeded
		l.addOtherResponse(id, &r.Response)
	default:
		// After an impossible answer the call stays open, so that what it really did
		// raises no second alarm.
		wrote, fits := l.shape(o.root, &r.Response)
		if !fits {
			l.malformed = append(l.malformed, id)
			return nil
		}
		if !wrote && r.Response.Succeeded && l.guardedDelete(o.root) != 0 {
			l.hollow = append(l.hollow, id)
			return nil
		}
		o.outcome, o.wrote, o.revision = succeeded, wrote, r.Response.Revision
		o.unsearched = !wrote
		purpose := l.senders.at(o.sender).purpose
		l.served = true
		l.servedLoad = l.servedLoad || purpose == history.PurposeLoad || purpose == history.PurposePopulate
		at := o.revision
		if wrote {
			at--
		}
		l.addResponse(id, o.root, &r.Response, &at)
	}
	return nil
}

// addOtherResponse notes the answer to a call about a lease or a hash.
func (l *ledger) addOtherResponse(id opID, r *history.Response) {
	s := l.steps.at(l.ops.at(id).root)
	if s.kind == grantStep || s.kind == revokeStep {
		l.ops.at(id).revision = r.Revision
	}
	switch s.kind {
	case grantStep:
		s.number = r.Lease
		s.result = l.results.add(result{count: r.TTL})
	case keepAliveStep, timeToLiveStep:
		s.result = l.results.add(result{count: r.TTL})
		for i := range r.KVs {
			l.leaseKeys[id] = append(l.leaseKeys[id], l.keyID(r.KVs[i].Key))
		}
		slices.Sort(l.leaseKeys[id])
	case hashStep:
		h := memberHash{op: id, revision: s.number, compacted: r.CompactRevision, hash: r.Hash}
		if h.revision <= 0 {
			h.revision = r.Revision
		}
		l.hashes = append(l.hashes, h)
	}
}
