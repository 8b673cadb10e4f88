package etcdclient

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/history"
)

// This file turns etcd's messages into the history's. Replies are read through
// getters, so that a malformed one is recorded as it came and cannot crash the run.

var (
	sortFields = map[pb.RangeRequest_SortTarget]history.Field{
		pb.RangeRequest_VERSION: history.FieldVersion,
		pb.RangeRequest_CREATE:  history.FieldCreateRevision,
		pb.RangeRequest_MOD:     history.FieldModRevision,
		pb.RangeRequest_VALUE:   history.FieldValue,
	}
	sortOrders = map[pb.RangeRequest_SortOrder]history.Order{
		pb.RangeRequest_ASCEND:  history.Ascending,
		pb.RangeRequest_DESCEND: history.Descending,
	}
	relations = map[pb.Compare_CompareResult]history.Relation{
		pb.Compare_EQUAL:     history.Equal,
		pb.Compare_NOT_EQUAL: history.NotEqual,
		pb.Compare_LESS:      history.Less,
		pb.Compare_GREATER:   history.Greater,
	}
)

func rangeRequest(r *pb.RangeRequest) *history.Range {
	return &history.Range{
		Key: string(r.Key), End: string(r.RangeEnd), Limit: r.Limit, Revision: r.Revision,
		Serializable: r.Serializable, KeysOnly: r.KeysOnly, CountOnly: r.CountOnly,
		SortBy: sortFields[r.SortTarget], Order: sortOrders[r.SortOrder],
		MinModRevision: r.MinModRevision, MaxModRevision: r.MaxModRevision,
		MinCreateRevision: r.MinCreateRevision, MaxCreateRevision: r.MaxCreateRevision,
	}
}

func putRequest(r *pb.PutRequest) *history.Put {
	return &history.Put{
		Key: string(r.Key), Value: history.Fingerprint(r.Value), Lease: r.Lease,
		PrevKV: r.PrevKv, IgnoreValue: r.IgnoreValue, IgnoreLease: r.IgnoreLease,
	}
}

func deleteRequest(r *pb.DeleteRangeRequest) *history.Delete {
	return &history.Delete{Key: string(r.Key), End: string(r.RangeEnd), PrevKV: r.PrevKv}
}

func txnRequest(r *pb.TxnRequest) *history.Txn {
	return &history.Txn{If: each(r.Compare, compare), Then: each(r.Success, request), Else: each(r.Failure, request)}
}

func compare(c *pb.Compare) history.Compare {
	out := history.Compare{Key: string(c.Key), End: string(c.RangeEnd), Relation: relations[c.Result]}
	switch c.Target {
	case pb.Compare_VERSION:
		out.Field, out.Number = history.FieldVersion, c.GetVersion()
	case pb.Compare_CREATE:
		out.Field, out.Number = history.FieldCreateRevision, c.GetCreateRevision()
	case pb.Compare_MOD:
		out.Field, out.Number = history.FieldModRevision, c.GetModRevision()
	case pb.Compare_LEASE:
		out.Field, out.Number = history.FieldLease, c.GetLease()
	case pb.Compare_VALUE:
		out.Field, out.Value = history.FieldValue, history.Fingerprint(c.GetValue())
	}
	return out
}

func request(op *pb.RequestOp) history.Request {
	switch op := op.Request.(type) {
	case *pb.RequestOp_RequestRange:
		return history.Request{Range: rangeRequest(op.RequestRange)}
	case *pb.RequestOp_RequestPut:
		return history.Request{Put: putRequest(op.RequestPut)}
	case *pb.RequestOp_RequestDeleteRange:
		return history.Request{Delete: deleteRequest(op.RequestDeleteRange)}
	case *pb.RequestOp_RequestTxn:
		return history.Request{Txn: txnRequest(op.RequestTxn)}
	}
	return history.Request{}
}

func rangeResponse(r *pb.RangeResponse) history.Response {
	return history.Response{Revision: r.GetHeader().GetRevision(), KVs: each(r.GetKvs(), keyValue), Count: r.GetCount(), More: r.GetMore()}
}

func putResponse(r *pb.PutResponse) history.Response {
	out := history.Response{Revision: r.GetHeader().GetRevision()}
	if previous := r.GetPrevKv(); previous != nil {
		out.KVs = []history.KeyValue{keyValue(previous)}
	}
	return out
}

func deleteResponse(r *pb.DeleteRangeResponse) history.Response {
	return history.Response{Revision: r.GetHeader().GetRevision(), KVs: each(r.GetPrevKvs(), keyValue), Count: r.GetDeleted()}
}

func txnResponse(r *pb.TxnResponse) history.Response {
	return history.Response{Revision: r.GetHeader().GetRevision(), Succeeded: r.GetSucceeded(), Responses: each(r.GetResponses(), response)}
}

func response(op *pb.ResponseOp) history.Response {
	switch op := op.GetResponse().(type) {
	case *pb.ResponseOp_ResponseRange:
		return rangeResponse(op.ResponseRange)
	case *pb.ResponseOp_ResponsePut:
		return putResponse(op.ResponsePut)
	case *pb.ResponseOp_ResponseDeleteRange:
		return deleteResponse(op.ResponseDeleteRange)
	case *pb.ResponseOp_ResponseTxn:
		return txnResponse(op.ResponseTxn)
	}
	return history.Response{}
}

func keyValue(kv *mvccpb.KeyValue) history.KeyValue {
	return history.KeyValue{
		Key: string(kv.GetKey()), Value: history.Fingerprint(kv.GetValue()), Lease: kv.GetLease(),
		CreateRevision: kv.GetCreateRevision(), ModRevision: kv.GetModRevision(), Version: kv.GetVersion(),
	}
}

func watchResponse(r *pb.WatchResponse) history.WatchAnswer {
	return history.WatchAnswer{
		Watch: r.GetWatchId(), Revision: r.GetHeader().GetRevision(),
		Created: r.GetCreated(), Canceled: r.GetCanceled(), CancelReason: r.GetCancelReason(),
		CompactRevision: r.GetCompactRevision(), Fragment: r.GetFragment(),
		Events: each(r.GetEvents(), event),
	}
}

func event(e *mvccpb.Event) history.Event {
	out := history.Event{Delete: e.GetType() == mvccpb.Event_DELETE, KV: keyValue(e.GetKv())}
	if e.GetPrevKv() != nil {
		out.Prev = new(keyValue(e.GetPrevKv()))
	}
	return out
}

func each[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i := range from {
		to[i] = convert(from[i])
	}
	return to
}
