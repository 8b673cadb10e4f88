package etcdclient

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/history"
)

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
