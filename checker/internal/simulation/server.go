package simulation

import (
	"time"

	"github.com/etcdbench/etcdbench/history"
)

const latency = 20 * time.Millisecond

// send makes a call, and passes its answer to then. A call of the load may meet trouble.
func (r *run) send(call history.Call, then func(*history.Answer)) {
	r.calls++
	call.Time, call.ID = r.now, r.calls
	if call.Member == "" {
		call.Member = members[r.random.IntN(len(members))]
	}
	r.emit(&call)
	reply := func(answer *history.Answer) {
		r.within(latency, func() {
			answer.Time, answer.Call = r.now, call.ID
			// Some calls are never answered at all.
			if answer.Outcome != history.Unknown || r.chance(0.9) {
				r.emit(answer)
			}
			then(answer)
		})
	}
	if call.Purpose == history.PurposeClosing || !r.chance(r.Unknown) {
		r.within(latency, func() { reply(r.serve(call.Request, true)) })
		return
	}
	reply(&history.Answer{Outcome: history.Unknown, Error: "context deadline exceeded"})
	if r.chance(0.5) {
		delay := latency
		if r.chance(0.3) {
			delay = time.Second
		}
		epoch := r.epoch
		r.within(delay, func() {
			if r.epoch == epoch {
				r.serve(call.Request, false)
			}
		})
	}
}

func (r *run) serve(request history.Request, heard bool) *history.Answer {
	var response history.Response
	var err error
	switch {
	case request.Grant != nil:
		response = r.serveGrant(request.Grant.TTL)
	case request.Revoke != nil:
		if _, ok := r.leases[request.Revoke.Lease]; !ok {
			err = errNoLease
		}
		r.revoke(request.Revoke.Lease, r.attached(request.Revoke.Lease))
	case request.Compact != nil && request.Compact.Revision > r.revision:
		err = errFuture
	case request.Compact != nil:
		if request.Compact.Revision <= r.compacted {
			err = errCompacted
		}
		r.compacted = max(r.compacted, request.Compact.Revision)
	case request.Hash != nil:
		response = history.Response{Revision: r.revision, Hash: uint32(request.Hash.Revision), CompactRevision: r.compacted}
	case request.Range != nil && request.Range.Serializable && request.Range.Revision == 0:
		response = r.read(request.Range, max(r.revision-int64(r.random.IntN(5)), r.compacted, 1))
	default:
		if answer := r.goWrong(request, heard); answer != nil {
			return answer
		}
		response, err = r.apply(request)
	}
	if err != nil {
		return &history.Answer{Outcome: history.Failed, Error: err.Error()}
	}
	return &history.Answer{Outcome: history.Succeeded, Response: response}
}

func (r *run) serveGrant(ttl int64) history.Response {
	r.serial++
	lease := int64(r.serial)
	r.leases[lease] = nil
	lifetime := time.Duration(ttl) * time.Second
	r.after(lifetime/2, func() {
		if keys := r.attached(lease); len(keys) > 0 && r.strikes(ExpireEarly) {
			r.revoke(lease, keys)
		}
	})
	r.after(lifetime+time.Duration(r.random.Int64N(int64(latency))), func() {
		keys := r.attached(lease)
		if len(keys) > 1 && r.strikes(SpareKey) {
			keys = keys[1:]
		}
		r.revoke(lease, keys)
	})
	return history.Response{Lease: lease, TTL: ttl}
}

// goWrong lets a bug strike at a guarded update. It returns the answer if the bug gives one.
func (r *run) goWrong(request history.Request, heard bool) *history.Answer {
	t := request.Txn
	if r.Bug == NoBug || !heard || t == nil || len(t.Else) == 0 || t.Then[0].Put == nil || t.Then[0].Put.Lease != 0 {
		return nil
	}
	put := *t.Then[0].Put
	_, holds := r.branch(t, r.revision)
	written := func() *history.Answer {
		return &history.Answer{Outcome: history.Succeeded, Response: history.Response{
			Revision: r.revision, Succeeded: true, Responses: []history.Response{{Revision: r.revision}},
		}}
	}
	switch {
	case !holds:
		if r.strikes(IgnoreCompare) {
			r.run(history.Request{Put: &put}, r.revision)
			return written()
		}
	case r.strikes(LoseWrite):
		r.revision++
		return written()
	case r.strikes(DenyWrite):
		r.run(request, r.revision)
		return &history.Answer{Outcome: history.Failed, Error: "etcdserver: too many requests"}
	case r.strikes(AlterValue):
		put.Value = r.value()
		r.run(history.Request{Put: &put}, r.revision)
		return written()
	case r.strikes(InventWrite):
		put.Value = r.value()
		r.run(history.Request{Put: &put}, r.revision)
	case r.strikes(InventDelete):
		r.run(history.Request{Delete: &history.Delete{Key: put.Key}}, r.revision)
	case r.strikes(SkipRevision):
		r.revision++
	}
	return nil
}
