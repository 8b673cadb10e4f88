package gate

import (
	"cmp"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"
)

// This file is the list for workloads. Each rule builds the request that kube-apiserver
// would send with the same arguments, and admits only its equal.

// CompactKey is where the API servers' compactors meet, after the run's prefix.
const CompactKey = "compact_rev_key"

// CheckWorkload returns a *Refusal unless kube-apiserver sends such a request, and it
// stays below the prefix. The messages on a watch stream are requests too.
func (g *Gate) CheckWorkload(request proto.Message) error { return g.workload(request).on(request) }

// CheckGuardedPut is CheckWorkload for a create or an update that is encoded without a
// message, and so can have no other shape.
func (g *Gate) CheckGuardedPut(key string) error {
	if within(g.Prefix, key, "") {
		return nil
	}
	return outsidePrefix.on(new(pb.TxnRequest))
}

func (g *Gate) workload(request proto.Message) reason {
	switch r := request.(type) {
	case *pb.RangeRequest:
		read := &pb.RangeRequest{
			Key: r.Key, RangeEnd: r.RangeEnd,
			Limit: max(r.Limit, 0), Revision: max(r.Revision, 0), CountOnly: r.CountOnly,
		}
		return cmp.Or(same(r, read), g.own(r.Key, r.RangeEnd))
	case *pb.TxnRequest:
		return g.txn(r)
	case *pb.LeaseGrantRequest:
		// The API server leaves the ID to etcd. A run names it, to find the lease again.
		return same(r, &pb.LeaseGrantRequest{ID: max(r.ID, 0), TTL: max(r.TTL, 1)})
	case *pb.CompactionRequest:
		return cmp.Or(same(r, &pb.CompactionRequest{Revision: max(r.Revision, 1)}), g.maintenance())
	case *pb.WatchRequest:
		return g.watch(r)
	}
	return notKubernetes
}

// txn admits a create, an update, a delete and the compactor's turn.
func (g *Gate) txn(r *pb.TxnRequest) reason {
	if len(r.Compare) != 1 || len(r.Success) != 1 {
		return notKubernetes
	}
	key, revision := r.Compare[0].GetKey(), max(r.Compare[0].GetModRevision(), 0)
	guard := &pb.Compare{Key: key, Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
	deletion := &pb.DeleteRangeRequest{Key: key}
	write := &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: deletion}}
	otherwise := []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: key}}}}
	allowed := g.own(key, nil)

	if asked := r.Success[0].GetRequestPut(); asked != nil {
		put := &pb.PutRequest{Key: key, Value: asked.Value, Lease: asked.Lease}
		write.Request = &pb.RequestOp_RequestPut{RequestPut: put}
		switch {
		case string(key) == g.Prefix+CompactKey:
			guard.Target = pb.Compare_VERSION
			guard.TargetUnion = &pb.Compare_Version{Version: r.Compare[0].GetVersion()}
			put.Lease = 0
			allowed = cmp.Or(allowed, g.maintenance())
		case revision == 0:
			otherwise = nil
		}
	}
	want := &pb.TxnRequest{Compare: []*pb.Compare{guard}, Success: []*pb.RequestOp{write}, Failure: otherwise}
	return cmp.Or(same(r, want), allowed)
}

// watch admits no cancel, since the API server closes the stream instead.
func (g *Gate) watch(r *pb.WatchRequest) reason {
	asked := r.GetCreateRequest()
	if asked == nil {
		progress := &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}
		return same(r, &pb.WatchRequest{RequestUnion: progress})
	}
	create := &pb.WatchCreateRequest{
		Key: asked.Key, RangeEnd: asked.RangeEnd, StartRevision: max(asked.StartRevision, 0),
		PrevKv: asked.PrevKv, ProgressNotify: asked.ProgressNotify,
	}
	return cmp.Or(same(asked, create), g.own(asked.Key, asked.RangeEnd))
}

func same(request, fromKubernetes proto.Message) reason {
	if proto.Equal(request, fromKubernetes) {
		return admitted
	}
	return notKubernetes
}
