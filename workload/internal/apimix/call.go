package apimix

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// A leaseSlot holds one lease after another. Its requests go through one API server, in order.
type leaseSlot struct {
	plan.Object
	// held is zero while it has none, and former is the one before.
	held, former atomic.Int64
}

func (s *leaseSlot) replace(lease int64) {
	if old := s.held.Swap(lease); old != 0 {
		s.former.Store(old)
	}
}

// A call sends one request of api-mix, and learns from the answer.
type call struct {
	generator
	via  *plan.EtcdConn
	slot *leaseSlot
}

// Transactions delete only as the workload's other requests do, so that its keys can be made to last.
func (m *mix) deletes() bool { return m.deletesRanges() || m.Requests.Delete > 0 }

func (m *mix) deletesRanges() bool {
	return m.Requests == requestWeights{} || m.Requests.DeleteRange > 0
}

// see notes what an answer showed of some keys.
func (m *mix) see(kvs ...*mvccpb.KeyValue) {
	for _, kv := range kvs {
		number, err := strconv.Atoi(strings.TrimPrefix(string(kv.GetKey()), m.dir+"k"))
		if err == nil && number >= 0 && number < len(m.seen) {
			// Holding large values would cost more memory than a compare of them is worth.
			if len(kv.Value) > 1<<10 {
				kv.Value = nil
			}
			m.seen[number].Store(kv)
		}
	}
}

// admitted runs a request that writes, unless the cluster has no room for it.
func admitted[Reply any](c *call, puts []*pb.PutRequest, send func() (*Reply, error)) (*Reply, error) {
	if c.via.Admit == nil {
		return send()
	}
	for _, put := range puts {
		done, err := c.via.Admit(len(put.GetKey()), len(put.GetValue()), true)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	return send()
}

// putsOf gives the puts of all branches.
func putsOf(txn *pb.TxnRequest) (puts []*pb.PutRequest) {
	for _, op := range slices.Concat(txn.GetSuccess(), txn.GetFailure()) {
		if put := op.GetRequestPut(); put != nil {
			puts = append(puts, put)
		}
		puts = append(puts, putsOf(op.GetRequestTxn())...)
	}
	return puts
}

// wrote notes a change at a revision.
func (c *call) wrote(revision int64, deleted bool) {
	c.via.Changed++
	if c.mix.head.Store(revision); deleted {
		c.mix.deleted.Store(revision)
	}
}

func (c *call) put(ctx context.Context) error {
	r := c.putRequest()
	reply, err := admitted(c, []*pb.PutRequest{r}, func() (*pb.PutResponse, error) {
		return c.via.Client.PlainPut(ctx, c.via.Cause, r)
	})
	if err == nil {
		revision := reply.GetHeader().GetRevision()
		c.wrote(revision, false)
		c.mix.see(&mvccpb.KeyValue{
			Key: r.Key, Value: r.Value, Lease: r.Lease, ModRevision: revision,
			Version: reply.GetPrevKv().GetVersion() + 1, CreateRevision: reply.GetPrevKv().GetCreateRevision(),
		})
	}
	return err
}

func (c *call) get(ctx context.Context) error  { return c.read(ctx, etcdclient.Span{Key: c.key()}) }
func (c *call) list(ctx context.Context) error { return c.read(ctx, c.span(false)) }

func (c *call) read(ctx context.Context, keys etcdclient.Span) error {
	reply, err := c.via.Client.Range(ctx, c.via.Cause, c.rangeRequest(keys, c.with("serializable", 3)))
	if err == nil {
		c.mix.head.Store(reply.GetHeader().GetRevision())
		c.mix.see(reply.GetKvs()...)
	}
	return err
}

func (c *call) delete(ctx context.Context) error {
	return c.remove(ctx, etcdclient.Span{Key: c.key()})
}
func (c *call) deleteRange(ctx context.Context) error { return c.remove(ctx, c.span(true)) }

func (c *call) remove(ctx context.Context, keys etcdclient.Span) error {
	reply, err := c.via.Client.Delete(ctx, c.via.Cause, c.deleteRequest(keys))
	if reply.GetDeleted() > 0 {
		c.wrote(reply.GetHeader().GetRevision(), true)
	}
	return err
}

func (c *call) txn(ctx context.Context) error {
	return c.transact(ctx, txnGenerator{generator: c.generator, serializable: c.with("serializable", 8)})
}

func (c *call) readTxn(ctx context.Context) error {
	return c.transact(ctx, txnGenerator{generator: c.generator, readOnly: true, serializable: c.with("serializable", 2)})
}

func (c *call) transact(ctx context.Context, d txnGenerator) error {
	r := d.txn(0, &footprint{})
	d.invalidate(r)
	reply, err := admitted(c, putsOf(r), func() (*pb.TxnResponse, error) {
		return c.via.Client.Txn(ctx, c.via.Cause, r)
	})
	c.learn(reply, reply.GetHeader().GetRevision())
	return err
}

func (c *call) learn(reply *pb.TxnResponse, revision int64) {
	for _, r := range reply.GetResponses() {
		c.mix.see(r.GetResponseRange().GetKvs()...)
		c.learn(r.GetResponseTxn(), revision)
		if deleted := r.GetResponseDeleteRange().GetDeleted() > 0; deleted || r.GetResponsePut() != nil {
			c.wrote(revision, deleted)
		}
	}
}

func (c *call) compact(ctx context.Context) error {
	revision, compact := c.revision(), c.via.Client.Compact
	if c.with("physical", 2) {
		compact = c.via.Client.CompactPhysically
	}
	if c.edge() {
		revision = oneOf(c.generator, c.mix.head.Load(), c.mix.deleted.Load())
	}
	err := compact(ctx, c.via.Cause, revision)
	if err == nil {
		c.mix.compacted.Store(revision)
	}
	return err
}

func (c *call) grant(ctx context.Context) error {
	id := c.mix.etcd.NextLeaseID()
	if held := c.slot.held.Load(); held != 0 && c.flawed("lease") {
		id = held
	} else if id == 0 && c.edge() {
		id = oneOf[int64](c.generator, 1, -1) * (1<<32 + c.random.Int64N(1<<62))
	}
	granted, err := c.via.Client.Grant(ctx, c.via.Cause, id, c.ttl())
	if err == nil {
		c.slot.replace(granted)
	}
	return err
}

// onLease sends a request about a lease of the slot, which first gets one if it has none.
func (c *call) onLease(ctx context.Context, send func(lease int64) (alive bool, err error)) error {
	if c.slot.held.Load() == 0 {
		if err := c.grant(ctx); err != nil {
			return err
		}
	}
	lease := c.lease(c.slot)
	alive, err := send(lease)
	if err == nil && !alive && lease == c.slot.held.Load() {
		c.slot.replace(0)
	}
	return err
}

func (c *call) renew(ctx context.Context) error {
	return c.onLease(ctx, func(lease int64) (bool, error) { return c.via.Client.Renew(ctx, c.via.Cause, lease) })
}

func (c *call) revoke(ctx context.Context) error {
	return c.onLease(ctx, func(lease int64) (bool, error) { return false, c.via.Client.Revoke(ctx, c.via.Cause, lease) })
}

func (c *call) timeToLive(ctx context.Context) error {
	return c.onLease(ctx, func(lease int64) (bool, error) {
		return true, c.via.Client.TimeToLive(ctx, c.via.Cause, lease, c.oneIn(2))
	})
}
