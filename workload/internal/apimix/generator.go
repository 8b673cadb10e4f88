package apimix

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

// An option is a word of the setting options, and a flaw one of invalid.
type (
	option string
	flaw   string
)

// A generator draws the arguments of api-mix's requests. It serves one goroutine.
type generator struct {
	mix    *mix
	random *rand.Rand
}

func (d generator) oneIn(n int) bool { return d.random.IntN(n) == 0 }
func (d generator) edge() bool       { return d.random.Float64() < float64(d.mix.Edges) }

func oneOf[T any](d generator, choices ...T) T { return choices[d.random.IntN(len(choices))] }

// with says whether a request gets an option: one time in n, if the workload has it.
func (d generator) with(option option, n int) bool {
	return (d.mix.Options == nil || slices.Contains(d.mix.Options, option)) && d.oneIn(n)
}

// flawed says whether an argument is to be invalid in some way.
func (d generator) flawed(flaw flaw) bool {
	return (d.mix.Invalid == nil || slices.Contains(d.mix.Invalid, flaw)) && d.oneIn(50)
}

func keyName(number int) string { return fmt.Sprintf("k%05d", number) }

func (m *mix) key(number int) string { return m.dir + keyName(number) }

func (d generator) key() string {
	switch m := d.mix; {
	case d.flawed("key"):
		return ""
	case d.edge() && d.oneIn(4):
		return oneOf(d, m.key(0), m.key(m.Keys-1), m.key(0)+"\x00", m.dir)
	default:
		return m.key(d.random.IntN(m.Keys))
	}
}

// span draws a range. It has an open end only if that reaches no key that is another's.
func (d generator) span(writes bool) etcdclient.Span {
	m := d.mix
	all, from := etcdclient.Below(m.dir), d.random.IntN(m.Keys)
	switch {
	case d.flawed("range"):
		return between(m.key(from), oneOf(d, m.key(from), m.dir))
	case !d.edge():
		return between(m.key(from), m.key(from+1+d.random.IntN(8)))
	case d.with("open-end", 4) && m.etcd.Prefix == "" && (m.etcd.Alone || !writes):
		return between(oneOf(d, m.key(from), m.dir), "\x00")
	}
	return oneOf(d, all, all, all, between(m.key(from), all.End), between(all.Key, m.key(from)), between(m.key(from), m.key(from)+"\x00"))
}

func between(key, end string) etcdclient.Span { return etcdclient.Span{Key: key, End: end} }

// revision draws one that the store has as a rule, and at the edges one that it may lack.
func (d generator) revision() int64 {
	head, compacted := max(d.mix.head.Load(), 1), d.mix.compacted.Load()
	if d.flawed("revision") {
		return oneOf[int64](d, -1, -2, math.MinInt64, math.MaxInt64)
	}
	if d.edge() {
		soon := head + 2 + d.random.Int64N(1<<d.random.IntN(14))
		return max(1, oneOf(d, 1, compacted-1, compacted, compacted, compacted+1, d.mix.deleted.Load(), head-1, head, head+1, soon))
	}
	return head - d.random.Int64N(min(max(head-compacted, 1), 1<<d.random.IntN(10)))
}

func (d generator) value() []byte {
	size := int(d.mix.Size)
	if d.edge() && d.oneIn(4) {
		if d.oneIn(4) {
			return nil
		}
		size = 0
	}
	value := d.mix.etcd.NewValue(size)
	if d.flawed("size") && d.oneIn(10) {
		const defaultLimit = 3 << 19
		value = append(value, bytes.Repeat([]byte{'x'}, defaultLimit-len(value))...)
	}
	return value
}

func (d generator) rangeRequest(keys etcdclient.Span, serializable bool) *pb.RangeRequest {
	r := keys.Request()
	r.Serializable = serializable
	r.KeysOnly, r.CountOnly = d.with("keys-only", 6), d.with("count-only", 8)
	if d.with("revision", 3) {
		r.Revision = d.revision()
	}
	if d.with("limit", 3) {
		if r.Limit = 1 + d.random.Int64N(8); d.edge() {
			r.Limit = oneOf(d, -1, 1, int64(d.mix.Keys), math.MaxInt64)
		}
	}
	if d.with("sort", 4) {
		r.SortTarget, r.SortOrder = pb.RangeRequest_SortTarget(d.random.IntN(5)), pb.RangeRequest_SortOrder(d.random.IntN(3))
	}
	if d.with("filter", 5) {
		for range 1 + d.random.IntN(2) {
			*oneOf(d, &r.MinModRevision, &r.MaxModRevision, &r.MinCreateRevision, &r.MaxCreateRevision) = d.revision()
		}
	}
	if d.flawed("sort") {
		// The history has no word for these. A member that accepts one must sort by key.
		if r.SortTarget, r.SortOrder = 0, 0; d.oneIn(2) {
			r.SortTarget = 9
		} else {
			r.SortOrder = 9
		}
	}
	return r
}

func (d generator) putRequest() *pb.PutRequest {
	r := &pb.PutRequest{Key: []byte(d.key()), PrevKv: d.with("prev-kv", 3), IgnoreValue: d.with("ignore", 12), IgnoreLease: d.with("ignore", 12)}
	if !r.IgnoreValue {
		r.Value = d.value()
	}
	if !r.IgnoreLease && d.with("lease", 3) {
		r.Lease = d.lease(&d.mix.slots[d.random.IntN(len(d.mix.slots))])
	}
	if d.flawed("put") {
		r.IgnoreValue, r.IgnoreLease = r.Lease == 0, r.Lease != 0
	}
	return r
}

func (d generator) deleteRequest(keys etcdclient.Span) *pb.DeleteRangeRequest {
	return &pb.DeleteRangeRequest{Key: []byte(keys.Key), RangeEnd: []byte(keys.End), PrevKv: d.with("prev-kv", 3)}
}

// lease draws the lease of a slot, which is zero if it has none, or else one that is over.
func (d generator) lease(slot *leaseSlot) int64 {
	if d.flawed("lease") {
		// On a shared cluster, any ID but one of the run's own could be somebody's lease.
		if id := d.mix.etcd.NextLeaseID(); id != 0 {
			return id
		}
		return 1 + d.random.Int64N(1<<32)
	}
	if former := slot.former.Load(); former != 0 && d.edge() && d.oneIn(3) {
		return former
	}
	return slot.held.Load()
}

func (d generator) ttl() int64 {
	const longest = 9_000_000_000
	switch {
	case d.flawed("lease"):
		return oneOf[int64](d, -1, longest+1, math.MaxInt64)
	case d.edge() && d.oneIn(3):
		return oneOf[int64](d, 0, 1, longest)
	}
	return int64(d.mix.TTL / time.Second)
}

func (d generator) watch() history.Watch {
	keys := etcdclient.Below(d.mix.dir)
	switch d.random.IntN(4) {
	case 0:
		keys = etcdclient.Span{Key: d.mix.key(d.random.IntN(d.mix.Keys))}
	case 1:
		keys = d.span(false)
	}
	w := history.Watch{
		Key: keys.Key, End: keys.End, PrevKV: d.with("prev-kv", 3), ProgressNotify: d.with("notify", 2), Fragment: d.with("fragment", 2),
		NoPut: d.with("filter", 8), NoDelete: d.with("filter", 8),
	}
	if d.with("revision", 1) && !d.oneIn(4) {
		w.Revision = d.revision()
	}
	return w
}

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
		first := oneOf(d.generator, etcdclient.PutOp(key, d.value(), 0), etcdclient.DeleteOp(key))
		*branch = append(*branch, first, etcdclient.PutOp(key, d.value(), 0))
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
