package etcdclient

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/etcdbench/etcdbench/history"
)

// This file has the calls that Kubernetes never makes.

// PlainPut writes a key with no transaction around it.
func (c *Client) PlainPut(ctx context.Context, why Cause, r *pb.PutRequest) (*pb.PutResponse, error) {
	return call(ctx, c, why, history.Request{Put: putRequest(r)}, c.kv.Put, r, putResponse)
}

// Delete removes keys with no transaction around it.
func (c *Client) Delete(ctx context.Context, why Cause, r *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	return call(ctx, c, why, history.Request{Delete: deleteRequest(r)}, c.kv.DeleteRange, r, deleteResponse)
}

// CompactPhysically is like Compact, but is answered only when the member has done the work.
func (c *Client) CompactPhysically(ctx context.Context, why Cause, revision int64) error {
	_, err := call(ctx, c, why, history.Request{Compact: &history.AtRevision{Revision: revision, Physical: true}},
		c.kv.Compact, &pb.CompactionRequest{Revision: revision, Physical: true}, headerOnly)
	return err
}

// Revoke ends a lease.
func (c *Client) Revoke(ctx context.Context, why Cause, lease int64) error {
	_, err := call(ctx, c, why, history.Request{Revoke: &history.LeaseRef{Lease: lease}},
		c.lease.LeaseRevoke, &pb.LeaseRevokeRequest{ID: lease}, headerOnly)
	return err
}

func headerOnly[Reply interface{ GetHeader() *pb.ResponseHeader }](r Reply) history.Response {
	return history.Response{Revision: r.GetHeader().GetRevision()}
}

// Renew sends one keep-alive, on a stream of its own, and reports whether the lease exists.
func (c *Client) Renew(ctx context.Context, why Cause, lease int64) (bool, error) {
	reply, err := call(ctx, c, why, history.Request{KeepAlive: &history.LeaseRef{Lease: lease}},
		c.keepAlive, &pb.LeaseKeepAliveRequest{ID: lease},
		func(r *pb.LeaseKeepAliveResponse) history.Response {
			return history.Response{Revision: r.GetHeader().GetRevision(), Lease: r.GetID(), TTL: r.GetTTL()}
		})
	return reply.GetTTL() > 0, err
}

func (c *Client) keepAlive(ctx context.Context, r *pb.LeaseKeepAliveRequest, _ ...grpc.CallOption) (*pb.LeaseKeepAliveResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.lease.LeaseKeepAlive(ctx)
	if err != nil {
		return nil, err
	}
	// A send fails only on a stream that has ended, and Recv gives the reason.
	_ = stream.Send(r)
	return stream.Recv()
}

// TimeToLive asks how long a lease has left, and with keys, which keys it holds.
func (c *Client) TimeToLive(ctx context.Context, why Cause, lease int64, keys bool) error {
	_, err := call(ctx, c, why, history.Request{TimeToLive: &history.LeaseRef{Lease: lease, Keys: keys}},
		c.lease.LeaseTimeToLive, &pb.LeaseTimeToLiveRequest{ID: lease, Keys: keys},
		func(r *pb.LeaseTimeToLiveResponse) history.Response {
			return history.Response{
				Revision: r.GetHeader().GetRevision(), Lease: r.GetID(), TTL: r.GetTTL(),
				KVs: each(r.GetKeys(), func(key []byte) history.KeyValue { return history.KeyValue{Key: string(key)} }),
			}
		})
	return err
}
