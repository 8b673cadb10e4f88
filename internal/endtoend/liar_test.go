package endtoend

import (
	"context"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/checker"
)

// A lie is one wrong answer, of the kind that its one function makes. The function
// is offered each chance until it reports that it has lied.
type lie struct {
	name     string
	property checker.Property
	// scenario is busy unless it is set.
	scenario string
	// ownOnly is set if another client of a shared cluster could explain the answer,
	// or if the scenario has faults.
	ownOnly bool

	// get sees a read of a pod, with the reply to the previous one. list sees a page
	// of the load's, and closing one of the closing read.
	get           func(reply, previous *pb.RangeResponse) bool
	list, closing func(l *liar, request *pb.RangeRequest, reply *pb.RangeResponse) bool
	hash          func(*pb.HashKVResponse) bool
	// txn sees the reply to a write, and watch a message with events.
	txn   func(request *pb.TxnRequest, reply *pb.TxnResponse) bool
	watch func(l *liar, w *watch, message *pb.WatchResponse) []*pb.WatchResponse
	// instead handles the first request that when picks, in place of the member.
	when    func(l *liar, request proto.Message) bool
	instead func(ctx context.Context, l *liar, c *call) (proto.Message, error)
}

// A liar tells one lie in a whole run.
type liar struct {
	lie
	mu   sync.Mutex
	told bool
	// What it has seen, to make the lie plausible. gone holds keys as they were
	// before a delete.
	writes    int
	header    *pb.ResponseHeader
	lastRead  map[string]*pb.RangeResponse
	gone      []*mvccpb.KeyValue
	lastWrite map[string]int64
	// cutOff counts up from one once a fault is confirmed.
	cutOff int
}

// warmWrites is more than any starting population here.
const warmWrites = 20

func (l *liar) ready() bool { return !l.told && l.writes > warmWrites }

func (l *liar) call(ctx context.Context, c *call) (proto.Message, error) {
	l.mu.Lock()
	replace := l.when != nil && l.ready() && l.when(l, c.request)
	l.told = l.told || replace
	l.mu.Unlock()
	if replace {
		return l.instead(ctx, l, c)
	}
	reply, err := c.forward(ctx)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.told = l.edit(c.request, reply) || l.told
	}
	return reply, err
}

func (l *liar) edit(request, reply proto.Message) bool {
	switch reply := reply.(type) {
	case *pb.HashKVResponse:
		return l.hash != nil && l.ready() && l.hash(reply)
	case *pb.TxnResponse:
		l.writes++
		l.header = proto.CloneOf(reply.Header)
		request := request.(*pb.TxnRequest)
		if reply.Succeeded {
			l.lastWrite[string(put(request).GetKey())] = reply.Header.Revision
		}
		if key := deletedKey(request); key != "" && reply.Succeeded && len(l.lastRead[key].GetKvs()) > 0 {
			l.gone = append(l.gone, l.lastRead[key].Kvs[0])
		}
		return l.txn != nil && l.ready() && l.txn(request, reply)
	case *pb.RangeResponse:
		request := request.(*pb.RangeRequest)
		switch {
		case len(reply.Kvs) == 0:
		case len(request.RangeEnd) == 0 && isPod(request.Key):
			previous := l.lastRead[string(request.Key)]
			l.lastRead[string(request.Key)] = proto.CloneOf(reply)
			return l.get != nil && l.ready() && previous != nil && l.get(reply, previous)
		case request.Serializable:
			return l.closing != nil && l.ready() && l.closing(l, request, reply)
		case len(request.RangeEnd) > 0 && len(reply.Kvs) > 2:
			return l.list != nil && l.ready() && l.list(l, request, reply)
		}
	}
	return false
}

func (l *liar) watch(w *watch, message *pb.WatchResponse) ([]*pb.WatchResponse, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lie.watch != nil && l.ready() && len(message.Events) > 0 && w.last != nil {
		if messages := l.lie.watch(l, w, message); messages != nil {
			l.told = true
			return messages, nil
		}
	}
	return []*pb.WatchResponse{message}, nil
}

func (l *liar) lastHeader() *pb.ResponseHeader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return proto.CloneOf(l.header)
}

func isPod(key []byte) bool { return strings.Contains(string(key), "/pods/") }

func put(request proto.Message) *pb.PutRequest {
	if txn, isTxn := request.(*pb.TxnRequest); isTxn && len(txn.Success) == 1 {
		return txn.Success[0].GetRequestPut()
	}
	return nil
}

func deletedKey(txn *pb.TxnRequest) string {
	if len(txn.Success) != 1 {
		return ""
	}
	return string(txn.Success[0].GetRequestDeleteRange().GetKey())
}

func guard(request proto.Message) *pb.Compare { return request.(*pb.TxnRequest).Compare[0] }

func podUpdate(_ *liar, request proto.Message) bool {
	return isPod(put(request).GetKey()) && guard(request).GetModRevision() > 0
}

func leasedPut(_ *liar, request proto.Message) bool { return put(request).GetLease() != 0 }

// acknowledgement is the reply to a put that succeeded.
func acknowledgement(header *pb.ResponseHeader) *pb.TxnResponse {
	return &pb.TxnResponse{Header: header, Succeeded: true, Responses: []*pb.ResponseOp{
		{Response: &pb.ResponseOp_ResponsePut{ResponsePut: &pb.PutResponse{Header: &pb.ResponseHeader{Revision: header.Revision}}}},
	}}
}

// rejection is the reply to an update whose compare failed, with the key as it is.
func rejection(ctx context.Context, c *call) (proto.Message, error) {
	now, err := pb.NewKVClient(c.member).Range(ctx, &pb.RangeRequest{Key: put(c.request).Key})
	return &pb.TxnResponse{Header: now.GetHeader(), Responses: []*pb.ResponseOp{{Response: &pb.ResponseOp_ResponseRange{ResponseRange: now}}}}, err
}

// garble changes one bit far from the stamp.
func garble(value []byte) { value[len(value)-5] ^= 1 }
