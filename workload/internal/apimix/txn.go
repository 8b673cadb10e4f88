package apimix

import (
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

// A txnGenerator draws one transaction of api-mix, with those nested in it.
type txnGenerator struct {
	generator
	readOnly, serializable bool
}

// txn draws a transaction that changes no key twice, given what is written around it.
func (d txnGenerator) txn(depth int, around *footprint) *pb.TxnRequest {
	t := &pb.TxnRequest{}
	for range oneOf(d.generator, 0, 1, 1, 1, 2, 3) {
		t.Compare = append(t.Compare, d.compare())
	}
	other := footprint{slices.Clone(around.puts), slices.Clone(around.deletes)}
	t.Success, t.Failure = d.branch(depth, around), d.branch(depth, &other)
	around.puts, around.deletes = append(around.puts, other.puts...), append(around.deletes, other.deletes...)
	return t
}

func (d txnGenerator) branch(depth int, written *footprint) (ops []*pb.RequestOp) {
	for range oneOf(d.generator, 0, 1, 1, 2, 2, 3, 5) {
		keys := etcdclient.Span{Key: d.key()}
		switch n := d.random.IntN(10); {
		case depth < 2 && d.with("nested", 8):
			ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: d.txn(depth+1, written)}})
		case d.readOnly || n < 3:
			if d.oneIn(2) {
				keys = d.span(false)
			}
			ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: d.rangeRequest(keys, d.serializable)}})
		case n < 5 && d.mix.deletes():
			if d.mix.deletesRanges() && d.oneIn(4) {
				keys = d.span(true)
			}
			if written.delete(keys) {
				ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: d.deleteRequest(keys)}})
			}
		default:
			if put := d.putRequest(); written.put(string(put.Key)) {
				ops = append(ops, &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: put}})
			}
		}
	}
	return ops
}

// invalidate makes a few transactions invalid as a whole, in a branch that may not even run.
func (d txnGenerator) invalidate(t *pb.TxnRequest) {
	branch, key := oneOf(d.generator, &t.Success, &t.Failure), []byte(d.mix.key(d.random.IntN(d.mix.Keys)))
	if !d.readOnly && d.flawed("duplicate") {
		*branch = append(*branch, oneOf(d.generator, etcdclient.PutOp(key, d.value(), 0), etcdclient.DeleteOp(key)), etcdclient.PutOp(key, d.value(), 0))
	}
	if d.flawed("length") {
		const defaultLimit = 128
		*branch = append(*branch, slices.Repeat([]*pb.RequestOp{etcdclient.GetOp(key)}, defaultLimit+d.random.IntN(2)-len(*branch))...)
	}
}

// compare draws one whose operand is at or beside what its key was last seen to have.
func (d txnGenerator) compare() *pb.Compare {
	number := d.random.IntN(d.mix.Keys)
	c := &pb.Compare{Key: []byte(d.mix.key(number)), Result: pb.Compare_CompareResult(d.random.IntN(4))}
	seen := d.mix.seen[number].Load()
	near := func(field func(*mvccpb.KeyValue) int64) int64 {
		if d.edge() {
			return oneOf(d.generator, 0, -1, field(seen)-1, field(seen)+1)
		}
		return field(seen)
	}
	if d.with("range-compare", 2) {
		keys := d.span(false)
		c.Key, c.RangeEnd = []byte(keys.Key), []byte(keys.End)
	}
	switch c.Target = pb.Compare_CompareTarget(d.random.IntN(5)); c.Target {
	case pb.Compare_VERSION:
		c.TargetUnion = &pb.Compare_Version{Version: near((*mvccpb.KeyValue).GetVersion)}
	case pb.Compare_CREATE:
		c.TargetUnion = &pb.Compare_CreateRevision{CreateRevision: near((*mvccpb.KeyValue).GetCreateRevision)}
	case pb.Compare_MOD:
		c.TargetUnion = &pb.Compare_ModRevision{ModRevision: near((*mvccpb.KeyValue).GetModRevision)}
	case pb.Compare_LEASE:
		c.TargetUnion = &pb.Compare_Lease{Lease: near((*mvccpb.KeyValue).GetLease)}
	case pb.Compare_VALUE:
		c.TargetUnion = &pb.Compare_Value{Value: seen.GetValue()}
	}
	return c
}

// A footprint is what a branch writes. etcd lets deletes overlap, and nothing else.
type footprint struct {
	puts    []string
	deletes []etcdclient.Span
}

// put and delete add a write, and report whether they could.
func (f *footprint) put(key string) bool {
	if slices.Contains(f.puts, key) || slices.ContainsFunc(f.deletes, func(s etcdclient.Span) bool { return s.Has(key) }) {
		return false
	}
	f.puts = append(f.puts, key)
	return true
}

func (f *footprint) delete(keys etcdclient.Span) bool {
	if slices.ContainsFunc(f.puts, keys.Has) {
		return false
	}
	f.deletes = append(f.deletes, keys)
	return true
}
