package workload

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// guarded is the API server's only kind of write: it happens if the key was last
// changed at the given revision. Otherwise the key is read, except by a create.
func guarded(key []byte, revision int64, write *pb.RequestOp) *pb.TxnRequest {
	txn := &pb.TxnRequest{
		Compare: []*pb.Compare{{Key: key, Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}},
		Success: []*pb.RequestOp{write},
	}
	if revision != 0 {
		txn.Failure = []*pb.RequestOp{getOp(key)}
	}
	return txn
}

func getOp(key []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: key}}}
}

func putOp(key, value []byte, lease int64) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: value, Lease: lease}}}
}

func deleteOp(key []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: key}}}
}

func (s span) request() *pb.RangeRequest {
	return &pb.RangeRequest{Key: []byte(s.key), RangeEnd: []byte(s.end)}
}

func (s span) count() *pb.RangeRequest {
	r := s.request()
	r.CountOnly = true
	return r
}

// first returns the first key of a reply, or nil.
func first(reply *pb.RangeResponse) *mvccpb.KeyValue {
	if len(reply.GetKvs()) == 0 {
		return nil
	}
	return reply.GetKvs()[0]
}

// found returns the key that a transaction's else branch read, or nil.
func found(reply *pb.TxnResponse) *mvccpb.KeyValue {
	if len(reply.GetResponses()) == 0 {
		return nil
	}
	return first(reply.GetResponses()[0].GetResponseRange())
}
