package etcdclient

import (
	"context"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/history"
)

// GuardedPut is the API server's write: a transaction that puts a value if the key
// was last changed at Revision. Otherwise it reads the key, unless Revision is zero.
// Neither Key nor Value is empty.
type GuardedPut struct {
	Key      string
	Revision int64
	Value    []byte
	Lease    int64
}

// Put sends and records what Txn would for the same transaction, at less cost. Most
// of a load goes through it. Revision is the key's afterwards, as far as the reply
// tells, or else zero.
func (c *Client) Put(ctx context.Context, why Cause, p GuardedPut) (stored bool, revision int64, err error) {
	if g := c.dialer.Gate; g != nil {
		if err := c.dialer.report(g.CheckGuardedPut(p.Key)); err != nil {
			return false, 0, err
		}
	}
	x, _ := exchanges.Get().(*putExchange)
	defer func() {
		*x = putExchange{}
		exchanges.Put(x)
	}()
	x.GuardedPut = p
	x.call.Request = x.recorded()
	attempts := 0
	err = c.send(ctx, policyOf(why, &x.call.Request), func() error {
		attempts++
		x.answer = history.Answer{}
		c.begin(&x.call, why)
		err := c.conn.Invoke(ctx, pb.KV_Txn_FullMethodName, x, x)
		x.answer.Time = c.dialer.Recorder.Now()
		return c.end(&x.call, &x.answer, err)
	})

	switch reply := &x.answer.Response; {
	case reply.Succeeded:
		return true, reply.Revision, nil
	case len(reply.Responses) > 0 && len(reply.Responses[0].KVs) > 0:
		// No two writes have the same value, so this one lost to an earlier attempt of its own.
		found := &reply.Responses[0].KVs[0]
		return attempts > 1 && found.Value == x.put.Value, found.ModRevision, nil
	}
	return false, 0, err
}

var exchanges = sync.Pool{New: func() any { return new(putExchange) }}

// A putExchange is the request, the reply and the records of one put.
type putExchange struct {
	GuardedPut
	call      history.Call
	txn       history.Txn
	guard     [1]history.Compare
	branches  [2]history.Request
	put       history.Put
	get       history.Range
	answer    history.Answer
	responses [1]history.Response
}

func (x *putExchange) recorded() history.Request {
	x.guard[0] = history.Compare{Key: x.Key, Field: history.FieldModRevision, Relation: history.Equal, Number: x.Revision}
	x.put = history.Put{Key: x.Key, Value: history.Fingerprint(x.Value), Lease: x.Lease}
	x.get.Key = x.Key
	x.branches[0].Put, x.branches[1].Range = &x.put, &x.get
	x.txn.If, x.txn.Then = x.guard[:], x.branches[:1]
	if x.Revision != 0 {
		x.txn.Else = x.branches[1:]
	}
	return history.Request{Txn: &x.txn}
}

func (p *GuardedPut) bound() int {
	const tagsAndNumbers = 96
	return 3*len(p.Key) + len(p.Value) + tagsAndNumbers
}

// appendTo writes a TxnRequest.
func (p *GuardedPut) appendTo(b []byte) []byte {
	key := bytesSize(len(p.Key))

	b = appendHead(b, 1, intSize(int64(pb.Compare_MOD))+key+intSize(p.Revision)) // compare
	b = appendInt(b, 2, int64(pb.Compare_MOD))
	b = append(appendHead(b, 3, len(p.Key)), p.Key...)
	b = appendInt(b, 6, p.Revision)

	put := key + bytesSize(len(p.Value))
	if p.Lease != 0 {
		put += intSize(p.Lease)
	}
	b = appendHead(appendHead(b, 2, bytesSize(put)), 2, put) // success, request_put
	b = append(appendHead(b, 1, len(p.Key)), p.Key...)
	b = append(appendHead(b, 2, len(p.Value)), p.Value...)
	if p.Lease != 0 {
		b = appendInt(b, 3, p.Lease)
	}

	if p.Revision != 0 {
		b = appendHead(appendHead(b, 3, bytesSize(key)), 1, key) // failure, request_range
		b = append(appendHead(b, 1, len(p.Key)), p.Key...)
	}
	return b
}

// decode reads a TxnResponse.
func (x *putExchange) decode(b []byte) error {
	if x.decodeStored(b) {
		return nil
	}
	var reply pb.TxnResponse
	err := proto.Unmarshal(b, &reply)
	x.answer.Response = txnResponse(&reply)
	return err
}

// decodeStored reports whether the reply is the usual one, with one put's header.
func (x *putExchange) decodeStored(reply fields) bool {
	revision, ok := reply.header()
	succeeded := reply.int(2) != 0
	op, _ := reply.bytes(3)
	put, isPut := op.bytes(2)
	putRevision, putOK := put.header()
	x.responses[0].Revision = putRevision
	x.answer.Response = history.Response{Revision: revision, Succeeded: succeeded, Responses: x.responses[:]}
	return ok && isPut && putOK && reply.done() && op.done() && put.done()
}
