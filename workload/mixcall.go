package workload

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

// A leaseSlot holds one lease after another. Its requests go through one API server, in order.
type leaseSlot struct {
	object
	// held is zero while it has none, and former is the one before.
	held, former atomic.Int64
}

func (s *leaseSlot) replace(lease int64) {
	if old := s.held.Swap(lease); old != 0 {
		s.former.Store(old)
	}
}

// A mixCall sends one request of api-mix, and learns from the answer.
type mixCall struct {
	generator
	via  *etcdStore
	slot *leaseSlot
}

// Transactions delete only as the workload's other requests do, so that its keys can be made to last.
func (m *apiMix) deletes() bool { return m.deletesRanges() || m.Requests.Delete > 0 }

func (m *apiMix) deletesRanges() bool {
	return m.Requests == requestWeights{} || m.Requests.DeleteRange > 0
}

// see notes what an answer showed of some keys.
func (m *apiMix) see(kvs ...*mvccpb.KeyValue) {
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
func admitted[Reply any](c *mixCall, puts []*pb.PutRequest, send func() (*Reply, error)) (*Reply, error) {
	if c.via.admit == nil {
		return send()
	}
	for _, put := range puts {
		done, err := c.via.admit(len(put.GetKey()), len(put.GetValue()), true)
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
func (c *mixCall) wrote(revision int64, deleted bool) {
	c.via.changed++
	if c.mix.head.Store(revision); deleted {
		c.mix.deleted.Store(revision)
	}
}

func (c *mixCall) put(ctx context.Context) error {
	r := c.putRequest()
	reply, err := admitted(c, []*pb.PutRequest{r}, func() (*pb.PutResponse, error) {
		return c.via.client.PlainPut(ctx, c.via.cause, r)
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

func (c *mixCall) get(ctx context.Context) error  { return c.read(ctx, span{key: c.key()}) }
func (c *mixCall) list(ctx context.Context) error { return c.read(ctx, c.span(false)) }

func (c *mixCall) read(ctx context.Context, keys span) error {
	reply, err := c.via.client.Range(ctx, c.via.cause, c.rangeRequest(keys, c.with("serializable", 3)))
	if err == nil {
		c.mix.head.Store(reply.GetHeader().GetRevision())
		c.mix.see(reply.GetKvs()...)
	}
	return err
}

func (c *mixCall) delete(ctx context.Context) error      { return c.remove(ctx, span{key: c.key()}) }
func (c *mixCall) deleteRange(ctx context.Context) error { return c.remove(ctx, c.span(true)) }

func (c *mixCall) remove(ctx context.Context, keys span) error {
	reply, err := c.via.client.Delete(ctx, c.via.cause, c.deleteRequest(keys))
	if reply.GetDeleted() > 0 {
		c.wrote(reply.GetHeader().GetRevision(), true)
	}
	return err
}

func (c *mixCall) txn(ctx context.Context) error {
	return c.transact(ctx, txnGenerator{generator: c.generator, serializable: c.with("serializable", 8)})
}

func (c *mixCall) readTxn(ctx context.Context) error {
	return c.transact(ctx, txnGenerator{generator: c.generator, readOnly: true, serializable: c.with("serializable", 2)})
}

func (c *mixCall) transact(ctx context.Context, d txnGenerator) error {
	r := d.txn(0, &footprint{})
	d.invalidate(r)
	reply, err := admitted(c, putsOf(r), func() (*pb.TxnResponse, error) {
		return c.via.client.Txn(ctx, c.via.cause, r)
	})
	c.learn(reply, reply.GetHeader().GetRevision())
	return err
}

func (c *mixCall) learn(reply *pb.TxnResponse, revision int64) {
	for _, r := range reply.GetResponses() {
		c.mix.see(r.GetResponseRange().GetKvs()...)
		c.learn(r.GetResponseTxn(), revision)
		if deleted := r.GetResponseDeleteRange().GetDeleted() > 0; deleted || r.GetResponsePut() != nil {
			c.wrote(revision, deleted)
		}
	}
}

func (c *mixCall) compact(ctx context.Context) error {
	revision, compact := c.revision(), c.via.client.Compact
	if c.with("physical", 2) {
		compact = c.via.client.CompactPhysically
	}
	if c.edge() {
		revision = oneOf(c.generator, c.mix.head.Load(), c.mix.deleted.Load())
	}
	err := compact(ctx, c.via.cause, revision)
	if err == nil {
		c.mix.compacted.Store(revision)
	}
	return err
}

func (c *mixCall) grant(ctx context.Context) error {
	id := c.mix.load.nextLeaseID()
	if held := c.slot.held.Load(); held != 0 && c.flawed("lease") {
		id = held
	} else if id == 0 && c.edge() {
		id = oneOf[int64](c.generator, 1, -1) * (1<<32 + c.random.Int64N(1<<62))
	}
	granted, err := c.via.client.Grant(ctx, c.via.cause, id, c.ttl())
	if err == nil {
		c.slot.replace(granted)
	}
	return err
}

// onLease sends a request about a lease of the slot, which first gets one if it has none.
func (c *mixCall) onLease(ctx context.Context, send func(lease int64) (alive bool, err error)) error {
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

func (c *mixCall) renew(ctx context.Context) error {
	return c.onLease(ctx, func(lease int64) (bool, error) { return c.via.client.Renew(ctx, c.via.cause, lease) })
}

func (c *mixCall) revoke(ctx context.Context) error {
	return c.onLease(ctx, func(lease int64) (bool, error) { return false, c.via.client.Revoke(ctx, c.via.cause, lease) })
}

func (c *mixCall) timeToLive(ctx context.Context) error {
	return c.onLease(ctx, func(lease int64) (bool, error) {
		return true, c.via.client.TimeToLive(ctx, c.via.cause, lease, c.oneIn(2))
	})
}
