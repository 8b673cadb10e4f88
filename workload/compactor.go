package workload

import (
	"context"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

// A compactor is one API server's. On each tick the servers race to write a key,
// and the winner compacts up to the revision that it saw on its previous tick. So
// between one and two intervals of history remain.
type compactor struct {
	client *etcdclient.Client
	key    []byte
	// version is the key's, and revision the cluster's, as of the last tick.
	version, revision int64
}

// tick leaves all errors to the next one, as the API server does.
func (c *compactor) tick(ctx context.Context) {
	reply, err := c.client.Txn(ctx, background, &pb.TxnRequest{
		Compare: []*pb.Compare{{Key: c.key, Target: pb.Compare_VERSION, TargetUnion: &pb.Compare_Version{Version: c.version}}},
		Success: []*pb.RequestOp{putOp(c.key, strconv.AppendInt(nil, c.revision, 10), 0)},
		Failure: []*pb.RequestOp{getOp(c.key)},
	})
	if err != nil {
		return
	}
	previous := c.revision
	c.revision = reply.GetHeader().GetRevision()
	if !reply.GetSucceeded() {
		c.version = found(reply).GetVersion()
		return
	}
	c.version++
	if previous != 0 {
		_ = c.client.Compact(ctx, background, previous)
	}
}
