package crosscheck

import (
	"strconv"

	"github.com/anishathalye/porcupine"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/tests/v3/robustness/model"
	"go.etcd.io/etcd/tests/v3/robustness/report"

	"github.com/etcdbench/etcdbench/history"
)

// input is a history as the validator takes it.
type input struct {
	report report.ClientReport
	log    []model.EtcdRequest
}

// input translates a trial as the validator's own client would have recorded it, with
// one exception. That client takes every error for an unknown outcome; here a refused
// call is left out, which is the only way to tell the validator that it did nothing.
func (t *trial) input() input {
	var in input
	for i, c := range t.calls {
		if reply, ok := modelReply(c); ok {
			// The validator wants no two calls of a client to overlap, and has no other use for its ID.
			in.report.KeyValue = append(in.report.KeyValue, porcupine.Operation{
				ClientId: i, Input: modelRequest(c), Output: reply, Call: int64(c.start), Return: int64(c.end),
			})
		}
	}
	for _, w := range t.watches {
		in.report.Watch = append(in.report.Watch, modelWatch(w))
	}
	// With an empty log the validator skips watches and pinned reads. A real log is
	// never empty, and a grant with no ID changes nothing in the model.
	in.log = []model.EtcdRequest{{Type: model.LeaseGrant, LeaseGrant: &model.LeaseGrantRequest{}}}
	for _, c := range t.log {
		in.log = append(in.log, modelRequest(c))
	}
	return in
}

func modelRequest(c *call) model.EtcdRequest {
	switch r := c.request; {
	case r.Range != nil:
		return model.EtcdRequest{Type: model.Range, Range: &model.RangeRequest{RangeOptions: modelRange(r.Range), Revision: r.Range.Revision}}
	case r.Grant != nil:
		return model.EtcdRequest{Type: model.LeaseGrant, LeaseGrant: &model.LeaseGrantRequest{LeaseID: c.response.Lease}}
	case r.Revoke != nil:
		return model.EtcdRequest{Type: model.LeaseRevoke, LeaseRevoke: &model.LeaseRevokeRequest{LeaseID: r.Revoke.Lease}}
	case r.Compact != nil:
		return model.EtcdRequest{Type: model.Compact, Compact: &model.CompactRequest{Revision: r.Compact.Revision}}
	case r.Txn != nil:
		return model.EtcdRequest{Type: model.Txn, Txn: &model.TxnRequest{
			Conditions:          []model.EtcdCondition{{Key: r.Txn.If[0].Key, ExpectedRevision: r.Txn.If[0].Number}},
			OperationsOnSuccess: modelBranch(r.Txn.Then[0]),
			OperationsOnFailure: modelBranch(r.Txn.Else[0]),
		}}
	}
	return model.EtcdRequest{Type: model.Txn, Txn: &model.TxnRequest{OperationsOnSuccess: modelBranch(c.request)}}
}

func modelBranch(r history.Request) []model.EtcdOperation {
	switch {
	case r.Put != nil:
		return []model.EtcdOperation{{Type: model.PutOperation, Put: model.PutOptions{Key: r.Put.Key, Value: modelValue(r.Put.Value), LeaseID: r.Put.Lease}}}
	case r.Delete != nil:
		return []model.EtcdOperation{{Type: model.DeleteOperation, Delete: model.DeleteOptions{Key: r.Delete.Key}}}
	}
	return []model.EtcdOperation{{Type: model.RangeOperation, Range: modelRange(r.Range)}}
}

func modelRange(r *history.Range) model.RangeOptions {
	return model.RangeOptions{Start: r.Key, End: r.End, Limit: r.Limit}
}

// modelReply returns false for a call that is left out.
func modelReply(c *call) (model.MaybeEtcdResponse, bool) {
	reply := model.EtcdResponse{Revision: c.response.Revision}
	switch r := c.request; {
	case c.outcome == history.Unknown:
		return model.MaybeEtcdResponse{Error: c.error}, true
	case r.Compact != nil && c.error == errCompacted:
		reply.ClientError = mvcc.ErrCompacted.Error()
	case c.outcome == history.Failed:
		return model.MaybeEtcdResponse{}, false
	case r.Range != nil:
		reply.Range = new(modelFound(c.response))
	case r.Grant != nil:
		reply.LeaseGrant = &model.LeaseGrantResponse{}
	case r.Revoke != nil:
		reply.LeaseRevoke = &model.LeaseRevokeResponse{}
	case r.Compact != nil:
		reply.Compact, reply.Revision = &model.CompactResponse{}, model.RevisionForNonLinearizableResponse
	case r.Txn != nil:
		held := c.response.Succeeded
		reply.Txn = &model.TxnResponse{Failure: !held, Results: modelResults(branchOf(r.Txn, held)[0], c.response.Responses[0])}
	default:
		reply.Txn = &model.TxnResponse{Results: modelResults(r, c.response)}
	}
	return model.MaybeEtcdResponse{EtcdResponse: reply}, true
}

func modelResults(r history.Request, reply history.Response) []model.EtcdOperationResult {
	if r.Range != nil {
		return []model.EtcdOperationResult{{RangeResponse: modelFound(reply)}}
	}
	return []model.EtcdOperationResult{{Deleted: reply.Count}}
}

func modelFound(reply history.Response) model.RangeResponse {
	found := model.RangeResponse{KVs: []model.KeyValue{}, Count: reply.Count}
	for _, kv := range reply.KVs {
		found.KVs = append(found.KVs, model.KeyValue{Key: kv.Key, ValueRevision: modelVersion(kv)})
	}
	return found
}

func modelVersion(kv history.KeyValue) model.ValueRevision {
	return model.ValueRevision{Value: modelValue(kv.Value), ModRevision: kv.ModRevision, Version: kv.Version}
}

func modelValue(v history.Value) model.ValueOrHash {
	if v.Size == 0 {
		return model.ValueOrHash{}
	}
	return model.ValueOrHash{Value: strconv.FormatUint(v.Hash, 10)}
}

func modelWatch(w *watch) model.WatchOperation {
	operation := model.WatchOperation{Request: model.WatchRequest{
		Key: w.request.Key, WithPrefix: w.request.End != "", Revision: w.request.Revision,
		WithPrevKV: w.request.PrevKV, WithProgressNotify: w.request.ProgressNotify,
	}}
	for _, a := range w.answers[1:] {
		message := model.WatchResponse{IsProgressNotify: isProgress(&a), Revision: a.Revision, Time: a.Time}
		if a.Canceled {
			message.Error = errCompacted
		}
		for _, e := range a.Events {
			message.Events = append(message.Events, modelEvent(e))
		}
		operation.Responses = append(operation.Responses, message)
	}
	return operation
}

func modelEvent(e history.Event) model.WatchEvent {
	var event model.WatchEvent
	event.Type, event.Key, event.Value = model.PutOperation, e.KV.Key, modelValue(e.KV.Value)
	event.Revision, event.IsCreate = e.KV.ModRevision, !e.Delete && e.KV.CreateRevision == e.KV.ModRevision
	if e.Delete {
		event.Type = model.DeleteOperation
	}
	if e.Prev != nil {
		event.PrevValue = new(modelVersion(*e.Prev))
	}
	return event
}
