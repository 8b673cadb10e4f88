package external

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	// barrierPoll is how often a shard looks for the others, and so how far apart they start.
	barrierPoll = 25 * time.Millisecond
	// barrierLinger is how long after the barrier has opened a shard's key stays for the others.
	barrierLinger = time.Second
	barrierTTL    = 15 * time.Second
)

// A barrierKey says that a shard is ready. Its lease removes it if the shard is
// killed. Its value names the leases of all the keys that the shard has seen, so one that
// is left over never agrees with a newcomer's.
type barrierKey struct {
	conn    *grpc.ClientConn
	barrier Prefix
	own     history.Shard
	lease   int64
	value   string
	renewed time.Time
}

// Await implements cluster.Barrier. It needs no clock but the shard's own.
func (c *Cluster) Await(ctx context.Context, group string, own history.Shard, timeout time.Duration) (id string, absent []int, err error) {
	m, deadline := c.members[own.Index%len(c.members)], time.Now().Add(timeout)
	asking, cancel := context.WithDeadline(ctx, deadline.Add(stepTimeout))
	defer cancel()
	lease, err := pb.NewLeaseClient(m.conn).LeaseGrant(asking, &pb.LeaseGrantRequest{TTL: int64(barrierTTL.Seconds())})
	k := &barrierKey{conn: m.conn, barrier: c.prefix.barrier(group), own: own, lease: lease.GetID(), renewed: time.Now()}
	if err == nil {
		// A lease that ran out during the load would count among etcd's figures.
		defer c.background.Go(func() {
			time.Sleep(barrierLinger)
			// If this fails, the lease runs out.
			_ = (&cleaner{session: c.session}).sendRevoke(context.Background(), k.lease)
		})
		err = k.write(asking, "")
	}
	for err == nil {
		switch id, absent, err = k.poll(asking); {
		case err != nil:
		case absent == nil:
			return id, nil, nil
		case time.Now().After(deadline):
			return "", absent, nil
		case !sleep.For(ctx, barrierPoll):
			return "", nil, context.Cause(ctx)
		}
	}
	return "", nil, fmt.Errorf("the shards could not meet: %w", c.explain(m.Member, "write", err))
}

func (k *barrierKey) key(index int) string { return k.barrier.text + strconv.Itoa(index) }

func (k *barrierKey) write(ctx context.Context, value string) error {
	_, err := pb.NewKVClient(k.conn).Put(ctx, &pb.PutRequest{Key: []byte(k.key(k.own.Index)), Value: []byte(value), Lease: k.lease})
	k.value = value
	return err
}

// poll gives the other shards that are not there, or have yet to say that they see all.
func (k *barrierKey) poll(ctx context.Context) (id string, absent []int, err error) {
	if err := k.renew(ctx); err != nil {
		return "", nil, err
	}
	reply, err := pb.NewKVClient(k.conn).Range(ctx, &pb.RangeRequest{Key: []byte(k.barrier.text), RangeEnd: []byte(k.barrier.end())})
	if err != nil {
		return "", nil, err
	}
	keys, leases := map[string]*mvccpb.KeyValue{}, sha256.New()
	for _, kv := range reply.GetKvs() {
		keys[string(kv.GetKey())] = kv
		fmt.Fprintln(leases, kv.GetLease())
	}
	id = fmt.Sprintf("%.8x", leases.Sum(nil))
	full := len(keys) == k.own.Count
	for index := range k.own.Count {
		if other := keys[k.key(index)]; index != k.own.Index && (other == nil || full && string(other.GetValue()) != id) {
			absent = append(absent, index)
		}
	}
	if full && k.value != id {
		err = k.write(ctx, id)
	}
	return id, absent, err
}

func (k *barrierKey) renew(ctx context.Context) error {
	if time.Since(k.renewed) < barrierTTL/3 {
		return nil
	}
	k.renewed = time.Now()
	return keepAlive(ctx, k.conn, k.lease)
}
