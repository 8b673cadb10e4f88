package crosscheck

import (
	"github.com/anishathalye/porcupine"
	"go.etcd.io/etcd/tests/v3/robustness/model"

	"github.com/etcdbench/etcdbench/checker"
)

// An amendment gives the validator one fact that its form leaves out, or keeps one
// from it. If its verdict then turns, that fact is why the judges differed.

func accepts(in input) bool { return in.validate().verdict == checker.OK }

// rejectedWith reports whether an amendment makes the validator reject the mutated
// history, while it still accepts the original.
func (c *comparison) rejectedWith(amended func(*trial) input) bool {
	return amended(c.trial).validate().verdict == checker.Violated && accepts(amended(c.original))
}

// timedWatches tells the validator that a revision existed by the time that a watch
// message named it. Each such fact is a read of unknown content at that revision,
// open from the start of the history until the message arrived.
func timedWatches(t *trial) input {
	in := t.input()
	for _, w := range t.watches {
		named := int64(1)
		for _, a := range w.answers {
			if a.Revision <= named {
				continue
			}
			named = a.Revision
			in.report.KeyValue = append(in.report.KeyValue, porcupine.Operation{
				ClientId: len(t.calls) + len(in.report.KeyValue), Call: 1, Return: int64(a.Time),
				Input:  model.EtcdRequest{Type: model.Range, Range: &model.RangeRequest{RangeOptions: model.RangeOptions{Start: prefix}}},
				Output: model.MaybeEtcdResponse{Persisted: true, PersistedRevision: named},
			})
		}
	}
	return in
}

// knownStarts tells the validator where each watch from now began. It has no record
// of a watch's creation, and takes the first message for the start.
func knownStarts(t *trial) input {
	in := t.input()
	for i, w := range t.watches {
		if w.request.Revision == 0 {
			in.report.Watch[i].Request.Revision = w.answers[0].Revision + 1
		}
	}
	return in
}

// leasedPutsWrite tells the validator that an acknowledged put makes a revision. Its
// model acknowledges a put on an ended lease and stores nothing, where etcd refuses
// the put. So each such put also writes a key that nobody reads.
func leasedPutsWrite(t *trial) input {
	in := t.input()
	for _, op := range in.report.KeyValue {
		txn, reply := op.Input.(model.EtcdRequest).Txn, op.Output.(model.MaybeEtcdResponse).Txn
		if reply != nil && !reply.Failure && txn.OperationsOnSuccess[0].Put.LeaseID != 0 {
			txn.OperationsOnSuccess = append(txn.OperationsOnSuccess, model.EtcdOperation{Type: model.PutOperation, Put: model.PutOptions{Key: "unread"}})
			reply.Results = append(reply.Results, model.EtcdOperationResult{})
		}
	}
	return in
}

// withoutLeaseHeaders says of each answered grant and revoke only that it took effect.
// The checker takes order from key-value replies alone, and does not read these headers.
func withoutLeaseHeaders(in input) input {
	for i, op := range in.report.KeyValue {
		if reply := op.Output.(model.MaybeEtcdResponse); reply.LeaseGrant != nil || reply.LeaseRevoke != nil {
			in.report.KeyValue[i].Output = model.MaybeEtcdResponse{Persisted: true}
		}
	}
	return in
}
