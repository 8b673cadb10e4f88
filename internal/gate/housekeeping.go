package gate

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
)

// This file is the list for what a run sends for itself: probes, closing reads, the
// shards' barrier, clean-up, and the faults that are requests.

// CheckHousekeeping returns a *Refusal unless a run needs such a request for itself.
func (g *Gate) CheckHousekeeping(request proto.Message) error {
	return g.housekeeping(request).on(request)
}

func (g *Gate) housekeeping(request proto.Message) reason {
	switch r := request.(type) {
	case *grpc_health_v1.HealthCheckRequest, *pb.AuthenticateRequest, *pb.StatusRequest, *pb.MemberListRequest,
		*pb.HashKVRequest, *pb.LeaseLeasesRequest, *pb.LeaseTimeToLiveRequest:
		return admitted
	case *pb.LeaseGrantRequest, *pb.LeaseRevokeRequest:
		// The request does not show whose lease it is. Clean-up looks at a lease's keys first.
		return admitted
	case *pb.RangeRequest:
		return g.read(r)
	case *pb.PutRequest:
		plain := &pb.PutRequest{Key: r.Key, Value: r.Value, Lease: r.Lease}
		if r.Lease != 0 && g.isBarrierKey(string(r.Key)) && proto.Equal(r, plain) {
			return admitted
		}
	case *pb.DeleteRangeRequest:
		return g.delete(r)
	case *pb.TxnRequest:
		if len(r.Compare)+len(r.Failure) == 0 && len(r.Success) == 1 && r.Success[0].GetRequestDeleteRange() != nil {
			return g.delete(r.Success[0].GetRequestDeleteRange())
		}
	case *pb.AlarmRequest:
		switch r.Action {
		case pb.AlarmRequest_GET:
			return admitted
		case pb.AlarmRequest_DEACTIVATE:
			return g.maintenance()
		}
	case *pb.CompactionRequest, *pb.DefragmentRequest, *pb.MoveLeaderRequest:
		return g.maintenance()
	}
	return notHousekeeping
}

// read admits a range of others' keys only if its reply is bounded.
func (g *Gate) read(r *pb.RangeRequest) reason {
	plain := &pb.RangeRequest{
		Key: r.Key, RangeEnd: r.RangeEnd, Limit: r.Limit, Revision: r.Revision,
		Serializable: r.Serializable, KeysOnly: r.KeysOnly, CountOnly: r.CountOnly,
	}
	key, end := string(r.Key), string(r.RangeEnd)
	switch {
	case !proto.Equal(r, plain):
		return notHousekeeping
	case end == "", r.CountOnly, r.Limit > 0, g.isRunPrefix(key) && within(key, key, end):
		return admitted
	}
	return g.own(r.Key, r.RangeEnd)
}

func (g *Gate) delete(r *pb.DeleteRangeRequest) reason {
	holds := func(prefix string) bool { return within(prefix, string(r.Key), string(r.RangeEnd)) }
	switch {
	case !proto.Equal(r, &pb.DeleteRangeRequest{Key: r.Key, RangeEnd: r.RangeEnd}):
		return notHousekeeping
	case slices.ContainsFunc(g.Namespaces, holds):
		return admitted
	}
	return g.own(r.Key, r.RangeEnd)
}

// RunDir matches the last part of a run's prefix, which holds its ID.
var RunDir = regexp.MustCompile(`etcdbench-[0-9a-f]{16}/`)

// CutRunDir gives what comes before a prefix's first RunDir, if that ends the prefix.
func CutRunDir(prefix string) (base string, ok bool) {
	at := RunDir.FindStringIndex(prefix)
	if at == nil || at[1] != len(prefix) {
		return "", false
	}
	return prefix[:at[0]], true
}

// isRunPrefix reports whether a prefix differs from the run's in its ID at most, as that
// of the shards' barrier does.
func (g *Gate) isRunPrefix(prefix string) bool {
	base, ok := CutRunDir(prefix)
	own, hasOwn := CutRunDir(g.Prefix)
	return ok && hasOwn && base == own
}

// isBarrierKey reports whether a key is one by which a shard says that it is ready.
func (g *Gate) isBarrierKey(key string) bool {
	barrier, shard := path.Split(key)
	return g.isRunPrefix(barrier) && shard != "" && strings.Trim(shard, "0123456789") == ""
}

func (g *Gate) stream(method string) reason {
	switch method {
	case pb.Lease_LeaseKeepAlive_FullMethodName:
		return admitted
	case pb.Maintenance_Snapshot_FullMethodName:
		return g.maintenance()
	}
	return notHousekeeping
}

// Housekeeping gives the options that hold a connection to the second list. A call that
// is not on it returns a *Refusal. With an empty prefix, no key can be changed.
func Housekeeping(prefix string, maintenance bool) []grpc.DialOption {
	g := &Gate{Prefix: prefix, Maintenance: maintenance}
	// Chained, since clientv3 has taken the place of the one interceptor.
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(g.interceptCall),
		grpc.WithChainStreamInterceptor(g.interceptStream),
	}
}

func (g *Gate) interceptCall(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	message, _ := request.(proto.Message)
	if why := g.housekeeping(message); why != admitted {
		return &Refusal{path.Base(method), string(why)}
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

func (g *Gate) interceptStream(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string,
	open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	if why := g.stream(method); why != admitted {
		return nil, &Refusal{path.Base(method), string(why)}
	}
	return open(ctx, desc, conn, method, options...)
}
