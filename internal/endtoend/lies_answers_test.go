package endtoend

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/checker"
)

func getLie(name string, property checker.Property, edit func(reply, previous *pb.RangeResponse)) lie {
	return lie{name: name, property: property, get: func(reply, previous *pb.RangeResponse) bool {
		edit(reply, previous)
		return true
	}}
}

var liesOfReads = []lie{
	getLie("stale read", checker.Linearizability, func(r, old *pb.RangeResponse) { r.Header, r.Kvs = old.Header, old.Kvs }),
	getLie("stale read under a fresh header", checker.Linearizability, func(r, old *pb.RangeResponse) { r.Kvs = old.Kvs }),
	getLie("old value under fresh revisions", checker.Linearizability, func(r, old *pb.RangeResponse) { r.Kvs[0].Value = old.Kvs[0].Value }),
	getLie("read finds nothing", checker.Linearizability, func(r, _ *pb.RangeResponse) { r.Kvs, r.Count = nil, 0 }),
	getLie("read of a garbled value", checker.Linearizability, func(r, _ *pb.RangeResponse) { garble(r.Kvs[0].Value) }),
	getLie("read of another key", checker.Linearizability, func(r, _ *pb.RangeResponse) { r.Kvs[0].Key = append(r.Kvs[0].Key, 'x') }),
	getLie("read with a wrong version", checker.Linearizability, func(r, _ *pb.RangeResponse) { r.Kvs[0].Version++ }),
	getLie("read with a wrong creation", checker.Linearizability, func(r, _ *pb.RangeResponse) { r.Kvs[0].CreateRevision-- }),
	getLie("read with a wrong modification", checker.Linearizability, func(r, _ *pb.RangeResponse) { r.Kvs[0].ModRevision-- }),
	getLie("read with a lease", checker.Linearizability, func(r, _ *pb.RangeResponse) { r.Kvs[0].Lease = 7 }),
	getLie("read with a wrong count", checker.Linearizability, func(r, _ *pb.RangeResponse) { r.Count = 2 }),
	getLie("read under an old header", checker.RevisionOrder, func(r, old *pb.RangeResponse) { r.Header = old.Header }),
	getLie("read under a header from the future", checker.RevisionOrder, func(r, _ *pb.RangeResponse) { r.Header.Revision += 1e6 }),
}

func replyLie(name string, property checker.Property, edit func(*pb.TxnResponse)) lie {
	return lie{name: name, property: property, txn: func(request *pb.TxnRequest, reply *pb.TxnResponse) bool {
		if podUpdate(nil, request) && reply.Succeeded {
			edit(reply)
			return true
		}
		return false
	}}
}

func shift(reply *pb.TxnResponse, by int64) {
	reply.Header.Revision += by
	reply.Responses[0].GetResponsePut().Header.Revision += by
}

var liesOfWrites = []lie{
	replyLie("write shares a revision", checker.RevisionOrder, func(r *pb.TxnResponse) { shift(r, -1) }),
	replyLie("write at a revision from the future", checker.RevisionOrder, func(r *pb.TxnResponse) { shift(r, 1e6) }),
	{name: "delete of nothing", property: checker.Linearizability, txn: func(request *pb.TxnRequest, reply *pb.TxnResponse) bool {
		if deletedKey(request) == "" || !reply.Succeeded {
			return false
		}
		reply.Responses[0].GetResponseDeleteRange().Deleted = 0
		return true
	}},
	{name: "conflict shows a garbled value", property: checker.Linearizability, txn: func(_ *pb.TxnRequest, reply *pb.TxnResponse) bool {
		if reply.Succeeded || len(reply.Responses) == 0 || len(reply.Responses[0].GetResponseRange().GetKvs()) == 0 {
			return false
		}
		garble(reply.Responses[0].GetResponseRange().Kvs[0].Value)
		return true
	}},
	{
		name: "write acknowledged and dropped", property: checker.Linearizability, when: podUpdate,
		instead: func(_ context.Context, l *liar, _ *call) (proto.Message, error) {
			header := l.lastHeader()
			header.Revision++
			return acknowledgement(header), nil
		},
	},
	{
		name: "compare fails though it held", property: checker.Linearizability, when: podUpdate,
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) { return rejection(ctx, c) },
	},
	{
		name: "write lands though its compare is said to fail", property: checker.Linearizability, when: podUpdate,
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			_, _ = c.forward(ctx)
			return rejection(ctx, c)
		},
	},
	{
		name: "write lands though it is refused", property: checker.Linearizability, when: podUpdate,
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			_, _ = c.forward(ctx)
			return nil, rpctypes.ErrGRPCRequestTooManyRequests
		},
	},
	{
		name: "compare ignored", property: checker.Linearizability,
		when: func(l *liar, request proto.Message) bool {
			p := put(request)
			return p != nil && guard(request).GetModRevision() > 0 && guard(request).GetModRevision() < l.lastWrite[string(p.Key)]
		},
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			c.request.(*pb.TxnRequest).Compare = nil
			return c.forward(ctx)
		},
	},
	{
		name: "write stored garbled", property: checker.Linearizability, when: podUpdate,
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			garble(put(c.request).Value)
			return c.forward(ctx)
		},
	},
	{
		name: "write applied twice", property: checker.Linearizability, when: podUpdate,
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			defer func() { _, _ = pb.NewKVClient(c.member).Put(ctx, put(c.request)) }()
			return c.forward(ctx)
		},
	},
	{
		name: "key vanishes", property: checker.Linearizability, when: podUpdate,
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			defer func() {
				_, _ = pb.NewKVClient(c.member).DeleteRange(ctx, &pb.DeleteRangeRequest{Key: put(c.request).Key})
			}()
			return c.forward(ctx)
		},
	},
}

func listLie(name string, edit func(*pb.RangeResponse)) lie {
	return lie{name: name, property: checker.SnapshotRead, list: func(_ *liar, _ *pb.RangeRequest, reply *pb.RangeResponse) bool {
		if !reply.More {
			return false
		}
		edit(reply)
		return true
	}}
}

func laterPage(_ *liar, request proto.Message) bool {
	r, isRange := request.(*pb.RangeRequest)
	return isRange && r.Revision > 0 && !r.Serializable
}

var liesOfLists = []lie{
	listLie("list lacks a key", func(r *pb.RangeResponse) { r.Kvs = slices.Delete(r.Kvs, 1, 2) }),
	listLie("list repeats a key", func(r *pb.RangeResponse) { r.Kvs[1] = r.Kvs[0] }),
	listLie("list out of order", func(r *pb.RangeResponse) { r.Kvs[0], r.Kvs[1] = r.Kvs[1], r.Kvs[0] }),
	listLie("list with a garbled value", func(r *pb.RangeResponse) { garble(r.Kvs[1].Value) }),
	listLie("list with a wrong version", func(r *pb.RangeResponse) { r.Kvs[1].Version++ }),
	listLie("list with a wrong count", func(r *pb.RangeResponse) { r.Count++ }),
	listLie("list ends early", func(r *pb.RangeResponse) { r.More = false }),
	{name: "list shows a deleted key", property: checker.SnapshotRead, list: func(l *liar, request *pb.RangeRequest, reply *pb.RangeResponse) bool {
		return request.Revision == 0 && l.revive(request, reply)
	}},
	{
		name: "page from another revision", property: checker.SnapshotRead, when: laterPage,
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			truth, err := c.forward(ctx)
			c.request.(*pb.RangeRequest).Revision = 0
			for err == nil {
				var now proto.Message
				if now, err = c.forward(ctx); err == nil && !samePage(truth, now) {
					return now, nil
				}
			}
			return nil, err
		},
	},
	{
		name: "page said to be compacted", property: checker.SnapshotRead, ownOnly: true, when: laterPage,
		instead: func(context.Context, *liar, *call) (proto.Message, error) { return nil, rpctypes.ErrGRPCCompacted },
	},
	{
		name: "page said to be in the future", property: checker.SnapshotRead, when: laterPage,
		instead: func(context.Context, *liar, *call) (proto.Message, error) { return nil, rpctypes.ErrGRPCFutureRev },
	},
}

func samePage(a, b proto.Message) bool {
	return slices.EqualFunc(a.(*pb.RangeResponse).Kvs, b.(*pb.RangeResponse).Kvs, func(x, y *mvccpb.KeyValue) bool { return proto.Equal(x, y) })
}

// revive puts a deleted pod into a page of pods, if one belongs inside it.
func (l *liar) revive(request *pb.RangeRequest, page *pb.RangeResponse) bool {
	for _, kv := range l.gone {
		i := slices.IndexFunc(page.Kvs, func(other *mvccpb.KeyValue) bool { return string(other.Key) > string(kv.Key) })
		if i < 0 || !isPod(page.Kvs[0].Key) || string(kv.Key) < string(request.Key) {
			continue
		}
		page.Kvs, page.Count = slices.Insert(page.Kvs, i, kv), page.Count+1
		if int64(len(page.Kvs)) > request.Limit {
			page.Kvs, page.More = page.Kvs[:request.Limit], true
		}
		return true
	}
	return false
}

var liesAtTheEnd = []lie{
	{name: "key lost in the end", property: checker.Durability, closing: func(_ *liar, _ *pb.RangeRequest, r *pb.RangeResponse) bool {
		if !isPod(r.Kvs[0].Key) || r.More {
			return false
		}
		r.Kvs, r.Count = r.Kvs[1:], r.Count-1
		return true
	}},
	{name: "last write lost in the end", property: checker.Durability, closing: func(l *liar, _ *pb.RangeRequest, r *pb.RangeResponse) bool {
		for i, kv := range r.Kvs {
			if old := l.lastRead[string(kv.Key)]; old != nil && old.Kvs[0].ModRevision < kv.ModRevision {
				r.Kvs[i] = old.Kvs[0]
				return true
			}
		}
		return false
	}},
	{name: "deleted key back in the end", property: checker.Durability, closing: (*liar).revive},
	{name: "value garbled in the end", property: checker.Durability, closing: func(_ *liar, _ *pb.RangeRequest, r *pb.RangeResponse) bool {
		garble(r.Kvs[0].Value)
		return true
	}},
	{name: "wrong hash", property: checker.Convergence, scenario: threeMembers, hash: func(r *pb.HashKVResponse) bool {
		r.Hash++
		return true
	}},
}

var liesOfLeasesAndQuorum = []lie{
	{
		name: "lease ends early", property: checker.Lease, when: leasedPut,
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			defer func() {
				_, _ = pb.NewLeaseClient(c.member).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: put(c.request).Lease})
			}()
			return c.forward(ctx)
		},
	},
	{
		name: "lease shorter than granted", property: checker.Lease, scenario: slowExpiry,
		when: func(_ *liar, request proto.Message) bool {
			_, isGrant := request.(*pb.LeaseGrantRequest)
			return isGrant
		},
		instead: func(ctx context.Context, _ *liar, c *call) (proto.Message, error) {
			request := c.request.(*pb.LeaseGrantRequest)
			promised := request.TTL
			request.TTL = 2
			reply, err := c.forward(ctx)
			reply.(*pb.LeaseGrantResponse).TTL = promised
			return reply, err
		},
	},
	{
		name: "live lease not found", property: checker.Lease, when: leasedPut,
		instead: func(context.Context, *liar, *call) (proto.Message, error) { return nil, rpctypes.ErrGRPCLeaseNotFound },
	},
	{
		name: "write acknowledged without a majority", property: checker.Quorum, scenario: majorityLost, ownOnly: true,
		when: func(l *liar, request proto.Message) bool {
			// The first few may have been sent before the fault was confirmed.
			if l.cutOff > 0 && put(request) != nil {
				l.cutOff++
			}
			return l.cutOff > 10
		},
		instead: func(_ context.Context, l *liar, _ *call) (proto.Message, error) {
			header := l.lastHeader()
			header.Revision++
			return acknowledgement(header), nil
		},
	},
}
