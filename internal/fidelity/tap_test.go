package fidelity

import (
	"slices"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"
)

// traffic is what reached etcd for a pattern's own keys during its load.
type traffic struct {
	// requests counts those that were sent, and watches those that were open.
	requests, watches map[shape]int
	// transactions counts all of them. outdated counts the deletes among them whose compare
	// failed, which are not in requests.
	transactions, outdated int64
	// objects holds the keys that were put or deleted.
	objects map[string]bool
	// written counts the keys and values of the puts that took effect, watched the events
	// that etcd sent, and growth what the database has more in use.
	written, watched, growth int64
}

// A tap adds up the traffic that a relay shows it.
type tap struct {
	pattern pattern

	mu sync.Mutex
	traffic
	loading bool
	// from is the revision at which the load began, or zero before that. Events count by
	// their revision, since they may trail the load.
	from int64
	open map[*call]shape
}

func newTap(p pattern) *tap {
	return &tap{
		pattern: p, open: map[*call]shape{},
		traffic: traffic{requests: map[shape]int{}, watches: map[shape]int{}, objects: map[string]bool{}},
	}
}

func (t *tap) begin(status *pb.StatusResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.loading, t.from, t.growth = true, status.GetHeader().GetRevision(), -status.GetDbSizeInUse()
	for _, s := range t.open {
		t.watches[s]++
	}
}

func (t *tap) finish(status *pb.StatusResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.loading = false
	t.growth += status.GetDbSizeInUse()
}

// meets takes key and end as a request gives them.
func (t *tap) meets(key, end []byte) bool {
	own := t.pattern.keys
	if len(end) == 0 {
		return strings.HasPrefix(string(key), own)
	}
	return string(key) < clientv3.GetPrefixRangeEnd(own) && (string(end) > own || string(end) == "\x00")
}

// A ranged message names a key, or a range of them.
type ranged interface {
	GetKey() []byte
	GetRangeEnd() []byte
}

// concerns leaves out only what is known to be about other keys.
func (t *tap) concerns(request proto.Message) bool {
	switch r := request.(type) {
	case ranged:
		return t.meets(r.GetKey(), r.GetRangeEnd())
	case *pb.PutRequest:
		return t.meets(r.GetKey(), nil)
	case *pb.RequestOp:
		return t.concerns(r.GetRequestRange()) || t.concerns(r.GetRequestPut()) || t.concerns(r.GetRequestDeleteRange()) || t.concerns(r.GetRequestTxn())
	case *pb.TxnRequest:
		return slices.ContainsFunc(r.GetCompare(), func(c *pb.Compare) bool { return t.concerns(c) }) ||
			slices.ContainsFunc(slices.Concat(r.GetSuccess(), r.GetFailure()), func(op *pb.RequestOp) bool { return t.concerns(op) })
	case *pb.WatchRequest:
		return t.concerns(r.GetCreateRequest())
	case *pb.StatusRequest:
		return false
	}
	return true
}

// A call is one request and its reply, or one stream.
type call struct {
	*tap
	needsLeader bool
	// txn and its shape are set if the call is a transaction that counts.
	txn   *pb.TxnRequest
	shape shape
}

func (c *call) request(request proto.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := shapeOf(request, c.needsLeader)
	watch, isWatch := request.(*pb.WatchRequest)
	switch {
	case watch.GetCreateRequest() != nil && c.concerns(request):
		if c.open[c] = s; c.loading {
			c.watches[s]++
		}
	case !c.loading:
	case isWatch && c.open[c] != "", c.concerns(request):
		c.requests[s]++
		if txn, isTxn := request.(*pb.TxnRequest); isTxn {
			c.txn, c.shape = txn, s
			c.transactions++
		}
	}
}

func (c *call) reply(reply proto.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := reply.(type) {
	case *pb.TxnResponse:
		if c.shape == remove && !r.GetSucceeded() {
			c.requests[remove]--
			c.outdated++
		}
		for _, op := range c.txn.GetSuccess() {
			if put := op.GetRequestPut(); r.GetSucceeded() {
				c.objects[string(put.GetKey())+string(op.GetRequestDeleteRange().GetKey())] = true
				c.written += int64(len(put.GetKey()) + len(put.GetValue()))
			}
		}
	case *pb.WatchResponse:
		for _, event := range r.GetEvents() {
			kv := event.GetKv()
			if c.from > 0 && kv.GetModRevision() > c.from && c.meets(kv.GetKey(), nil) && !c.pattern.exempts(c.open[c]) {
				c.watched += int64(proto.Size(event))
			}
		}
	}
}

func (c *call) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, c)
}
