package etcdclient

import (
	"context"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/history"
)

// Stream is a watch stream. One goroutine calls Next and then Close; any may send.
type Stream struct {
	client   *Client
	id       uint64
	workload string
	grpc     pb.Watch_WatchClient
	ctx      context.Context
	cancel   context.CancelFunc
	failure  string
	reply    watchReply

	// sending keeps the messages on the wire in the order of their records.
	sending sync.Mutex
	closed  bool
}

// Watch opens a stream and creates a watch on it, as the API server does for each. The
// member ends the stream when it has had no leader for a while.
func (c *Client) Watch(ctx context.Context, workload string, w history.Watch) (*Stream, error) {
	s, err := c.Open(clientv3.WithRequireLeader(ctx), workload)
	if err == nil {
		s.create(w, 0, c.slow)
	}
	return s, err
}

// Open opens a stream that has no watch yet. Workload is empty for one that is not a
// workload's own.
func (c *Client) Open(ctx context.Context, workload string) (*Stream, error) {
	// As in clientv3, each stream starts with a new token, since it cannot renew one.
	if err := c.logIn(ctx); err != nil {
		return nil, err
	}
	streamCtx, cancel := context.WithCancel(ctx)
	stream, err := pb.NewWatchClient(c.conn).Watch(streamCtx)
	if err != nil {
		cancel()
		return nil, classify(err)
	}
	return &Stream{client: c, id: c.dialer.NextStream(), workload: workload, grpc: stream, ctx: ctx, cancel: cancel}, nil
}

// Create asks for a watch whose delays say nothing of etcd, as it may start anywhere in
// the past. With id zero, etcd picks.
func (s *Stream) Create(w history.Watch, id int64) { s.create(w, id, true) }

func (s *Stream) create(w history.Watch, id int64, slow bool) {
	create := &pb.WatchCreateRequest{
		Key: []byte(w.Key), RangeEnd: []byte(w.End), StartRevision: w.Revision, WatchId: id,
		PrevKv: w.PrevKV, ProgressNotify: w.ProgressNotify, Fragment: w.Fragment,
	}
	if w.NoPut {
		create.Filters = append(create.Filters, pb.WatchCreateRequest_NOPUT)
	}
	if w.NoDelete {
		create.Filters = append(create.Filters, pb.WatchCreateRequest_NODELETE)
	}
	s.send(history.WatchCall{Create: &w, Watch: id, Slow: slow},
		&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}})
}

// Cancel asks to end a watch.
func (s *Stream) Cancel(id int64) {
	s.send(history.WatchCall{Cancel: true, Watch: id},
		&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}}})
}

// RequestProgress asks how far the stream has come. A member that is still
// catching the watch up does not reply.
func (s *Stream) RequestProgress() {
	s.send(history.WatchCall{Progress: true},
		&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}})
}

func (s *Stream) send(record history.WatchCall, request *pb.WatchRequest) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if s.closed {
		return
	}
	if s.client.dialer.admit(Cause{Workload: s.workload}, request) != nil {
		// Otherwise Next would wait for an answer for ever.
		s.cancel()
		return
	}
	rec := s.client.dialer.Recorder
	record.Time = rec.Now()
	record.Stream, record.Workload = s.id, s.workload
	record.Client, record.Member = s.client.name, s.client.member
	rec.Append(&record)
	// A send fails only on a stream that has ended, and Next gives the reason.
	_ = s.grpc.Send(request)
}

// Next waits for the server's next message, which is valid until the next call.
func (s *Stream) Next() (*history.WatchAnswer, error) {
	rec := s.client.dialer.Recorder
	reply := &s.reply
	reply.rec = rec
	if err := s.grpc.RecvMsg(reply); err != nil {
		failure := classify(err)
		if s.ctx.Err() == nil {
			s.failure = failure.Error()
		}
		return nil, failure
	}
	reply.answer.Stream = s.id
	rec.Append(&reply.answer)
	return &reply.answer, nil
}

// Close ends the stream. Awaited is the revision that it failed to reach on a
// healthy cluster, or zero.
func (s *Stream) Close(awaited int64) {
	s.cancel()
	s.sending.Lock()
	defer s.sending.Unlock()
	s.closed = true
	rec := s.client.dialer.Recorder
	rec.Append(&history.WatchEnd{Time: rec.Now(), Stream: s.id, Error: s.failure, Awaited: awaited})
}

// A watchReply reads a WatchResponse into its record, and copies no value.
type watchReply struct {
	rec    history.Recorder
	answer history.WatchAnswer
	// Most replies have one event, which then needs no allocation of its own.
	first [1]history.Event
	prev  history.KeyValue
}

func (r *watchReply) decode(b []byte) error {
	arrived := r.rec.Now()
	if !r.decodeEvents(b) {
		var message pb.WatchResponse
		if err := proto.Unmarshal(b, &message); err != nil {
			return err
		}
		r.answer = watchResponse(&message)
	}
	r.answer.Time = arrived
	return nil
}

// decodeEvents reports whether the reply is the usual one, with events and no news
// of the watch itself.
func (r *watchReply) decodeEvents(reply fields) bool {
	revision, ok := reply.header()
	r.answer = history.WatchAnswer{Revision: revision, Watch: reply.int(2), Events: r.first[:0]}
	for ok {
		e, present := reply.bytes(11)
		if !present {
			return reply.done() && len(r.answer.Events) > 0
		}
		ok = r.decodeEvent(e)
	}
	return false
}

func (r *watchReply) decodeEvent(e fields) bool {
	out := history.Event{Delete: mvccpb.Event_EventType(e.int(1)) == mvccpb.Event_DELETE}
	kv, _ := e.bytes(2)
	out.KV = kv.keyValue("")
	prev, hasPrev := e.bytes(3)
	if hasPrev {
		if out.Prev = &r.prev; len(r.answer.Events) > 0 {
			out.Prev = new(history.KeyValue)
		}
		*out.Prev = prev.keyValue(out.KV.Key)
	}
	r.answer.Events = append(r.answer.Events, out)
	return e.done() && kv.done() && prev.done()
}

// keyValue reads a KeyValue. If its key is the likely one, it shares that string.
func (f *fields) keyValue(likely string) history.KeyValue {
	kv := history.KeyValue{Key: likely}
	if key, _ := f.bytes(1); string(key) != likely {
		kv.Key = string(key)
	}
	kv.CreateRevision = f.int(2)
	kv.ModRevision = f.int(3)
	kv.Version = f.int(4)
	value, _ := f.bytes(5)
	kv.Value = history.Fingerprint(value)
	kv.Lease = f.int(6)
	return kv
}
