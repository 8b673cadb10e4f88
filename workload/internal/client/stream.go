package client

import (
	"context"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/history"
)

// Stream is a watch stream that holds one watch, as each of the API server's does.
// One goroutine calls Next and then Close; any may call RequestProgress.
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

// Watch opens a stream and creates a watch on it. The member ends the stream when
// it has had no leader for a while. Workload is empty for a watch that is not a
// workload's own.
func (c *Client) Watch(ctx context.Context, workload string, w history.Watch) (*Stream, error) {
	streamCtx, cancel := context.WithCancel(ctx)
	stream, err := c.watch.Watch(clientv3.WithRequireLeader(streamCtx))
	if err != nil {
		cancel()
		return nil, classify(err)
	}
	create := &pb.WatchCreateRequest{
		Key: []byte(w.Key), RangeEnd: []byte(w.End), StartRevision: w.Revision,
		PrevKv: w.PrevKV, ProgressNotify: w.ProgressNotify, Fragment: w.Fragment,
	}
	if w.NoPut {
		create.Filters = append(create.Filters, pb.WatchCreateRequest_NOPUT)
	}
	if w.NoDelete {
		create.Filters = append(create.Filters, pb.WatchCreateRequest_NODELETE)
	}
	s := &Stream{client: c, id: c.dialer.NextStream(), workload: workload, grpc: stream, ctx: ctx, cancel: cancel}
	s.send(history.WatchCall{Create: &w, Slow: c.slow}, &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}})
	return s, nil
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
	rec := s.client.dialer.Recorder
	record.Time, record.Stream, record.Workload = rec.Now(), s.id, s.workload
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
