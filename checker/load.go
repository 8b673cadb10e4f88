package checker

import (
	"context"
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// cancelEvery is how many turns a long loop makes between looks at its context.
const cancelEvery = 1 << 12

func load(ctx context.Context, records history.Records) (*loader, error) {
	ld, n := newLoader(), 0
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		if n++; n%cancelEvery == 0 && ctx.Err() != nil {
			break
		}
		if err := ld.route(record); err != nil {
			return nil, fmt.Errorf("record %d of the history: %w", n, err)
		}
	}
	ld.damage.loseCounts()
	return ld, ctx.Err()
}

func newLedger() *ledger {
	return &ledger{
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

// settle ends the loading. The epoch that a restore started from must have been replayed.
func (l *ledger) settle() {
	if l.from != nil {
		l.inherit(l.from)
	}
	l.sortKeys(l.cluster.Prefix)
	l.settleLeases()
	l.settleInheritedLeases()
}

func (l *ledger) add(record history.Record, unanswered *pending) (err error) {
	switch r := record.(type) {
	case *history.Call:
		var id opID
		if id, err = l.addCall(r); err == nil && !unanswered.add(r.ID, id) {
			return fmt.Errorf("two calls have the ID %d", r.ID)
		}
	case *history.Answer:
		id := unanswered.take(r.Call)
		if id == 0 {
			return fmt.Errorf("call %d is answered, but was never made or has an answer already", r.Call)
		}
		err = l.addAnswer(id, r)
	case *history.WatchCall:
		l.addWatchCall(r)
	case *history.WatchAnswer:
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
		if l.versions.last == 0 {
			l.index.base = r.Revision
		}
	case *history.Fault:
		l.addFault(r)
	case *history.Sample:
		l.terms.add(r)
	case *history.Membership:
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
	root, err := l.addRequest(&r.Request, 0)
	if err != nil {
		return 0, fmt.Errorf("call %d: %w", r.ID, err)
	}
	kind := l.steps.at(root).kind
	id := l.ops.add(op{
		call: r.ID, start: r.Time, end: never, root: root,
		sender:   l.senders.id(sender{r.Client, r.Member, r.Purpose}),
		keyValue: kind <= txnStep, serializable: serializable(&r.Request),
	})
	if kind == compactStep {
		l.compactions = append(l.compactions, id)
	}
	return id, nil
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
	if (s.kind == grantStep || s.kind == revokeStep) && r.Revision != 0 {
		l.leaseHeaders = append(l.leaseHeaders, placed{revision: r.Revision, op: id})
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
