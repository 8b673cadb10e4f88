package endtoend

import (
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/etcdbench/etcdbench/checker"
)

type messages = []*pb.WatchResponse

// watchLie is told about an update of a pod that comes alone in its message.
func watchLie(name string, tell func(*watch, *pb.WatchResponse) messages) lie {
	return lie{name: name, property: checker.Watch, watch: func(_ *liar, w *watch, m *pb.WatchResponse) messages {
		if e := m.Events[0]; len(m.Events) > 1 || !isPod(e.Kv.Key) || e.PrevKv == nil || e.Type != mvccpb.Event_PUT {
			return nil
		}
		return tell(w, m)
	}}
}

func eventLie(name string, edit func(*mvccpb.Event)) lie {
	return watchLie(name, func(_ *watch, m *pb.WatchResponse) messages {
		edit(m.Events[0])
		return messages{m}
	})
}

// expiryLie is told about a lease's expiry that takes several keys.
func expiryLie(name string, tell func(*pb.WatchResponse) messages) lie {
	return lie{name: name, property: checker.Watch, scenario: expiring, watch: func(_ *liar, _ *watch, m *pb.WatchResponse) messages {
		if len(m.Events) < 3 || m.Events[0].Kv.ModRevision != m.Events[len(m.Events)-1].Kv.ModRevision {
			return nil
		}
		return tell(m)
	}}
}

func progress(m *pb.WatchResponse) *pb.WatchResponse {
	return &pb.WatchResponse{WatchId: m.WatchId, Header: &pb.ResponseHeader{Revision: m.Events[0].Kv.ModRevision}}
}

var liesOfWatches = []lie{
	watchLie("event lost", func(*watch, *pb.WatchResponse) messages { return messages{} }),
	watchLie("event repeated", func(_ *watch, m *pb.WatchResponse) messages { return messages{m, m} }),
	watchLie("old event replayed", func(w *watch, m *pb.WatchResponse) messages { return messages{m, w.last} }),
	watchLie("events out of order", func(w *watch, m *pb.WatchResponse) messages {
		w.then = func(next *pb.WatchResponse) messages {
			w.then = nil
			return messages{next, m}
		}
		return messages{}
	}),
	watchLie("event outside the range", func(_ *watch, m *pb.WatchResponse) messages {
		stray := proto.CloneOf(m.Events[0])
		stray.Kv.Key, stray.PrevKv = []byte("/elsewhere"), nil
		m.Events = append(m.Events, stray)
		return messages{m}
	}),
	watchLie("event invented", func(_ *watch, m *pb.WatchResponse) messages {
		invented := proto.CloneOf(m.Events[0])
		invented.Kv.Key, invented.PrevKv = append(invented.Kv.Key, 'x'), nil
		m.Events = append(m.Events, invented)
		return messages{m}
	}),
	watchLie("event after its progress notice", func(_ *watch, m *pb.WatchResponse) messages { return messages{progress(m), m} }),
	watchLie("event replaced by a progress notice", func(_ *watch, m *pb.WatchResponse) messages { return messages{progress(m)} }),
	watchLie("progress notice from the future", func(_ *watch, m *pb.WatchResponse) messages {
		notice := progress(m)
		notice.Header.Revision += 1e6
		return messages{m, notice}
	}),
	watchLie("event of another watch", func(_ *watch, m *pb.WatchResponse) messages {
		m.WatchId += 5
		return messages{m}
	}),
	watchLie("events stop but progress goes on", func(w *watch, _ *pb.WatchResponse) messages {
		w.then = func(next *pb.WatchResponse) messages {
			return slices.DeleteFunc(messages{next}, func(m *pb.WatchResponse) bool { return len(m.Events) > 0 })
		}
		return messages{}
	}),
	watchLie("watch falls silent", func(w *watch, _ *pb.WatchResponse) messages {
		w.then = func(*pb.WatchResponse) messages { return nil }
		return messages{}
	}),
	ownOnly(watchLie("watch said to be compacted", func(_ *watch, m *pb.WatchResponse) messages {
		return messages{{WatchId: m.WatchId, Header: m.Header, Canceled: true, CompactRevision: m.Header.Revision + 1}}
	})),
	eventLie("event with a garbled value", func(e *mvccpb.Event) { garble(e.Kv.Value) }),
	eventLie("event with a wrong version", func(e *mvccpb.Event) { e.Kv.Version++ }),
	eventLie("event with a wrong creation", func(e *mvccpb.Event) { e.Kv.CreateRevision-- }),
	eventLie("event with a wrong revision", func(e *mvccpb.Event) { e.Kv.ModRevision++ }),
	eventLie("event with a lease", func(e *mvccpb.Event) { e.Kv.Lease = 7 }),
	eventLie("event with a garbled previous value", func(e *mvccpb.Event) { garble(e.PrevKv.Value) }),
	eventLie("event with a wrong previous revision", func(e *mvccpb.Event) { e.PrevKv.ModRevision-- }),
	ownOnly(eventLie("event without its previous value", func(e *mvccpb.Event) { e.PrevKv = nil })),
	eventLie("put shown as a delete", func(e *mvccpb.Event) {
		e.Type, e.Kv = mvccpb.Event_DELETE, &mvccpb.KeyValue{Key: e.Kv.Key, ModRevision: e.Kv.ModRevision}
	}),
	expiryLie("expiry split in two", func(m *pb.WatchResponse) messages {
		rest := proto.CloneOf(m)
		m.Events, rest.Events = m.Events[:1], rest.Events[1:]
		return messages{m, rest}
	}),
	expiryLie("expiry lacks a key", func(m *pb.WatchResponse) messages {
		m.Events = m.Events[1:]
		return messages{m}
	}),
	expiryLie("expiry lost", func(*pb.WatchResponse) messages { return messages{} }),
}

func ownOnly(l lie) lie {
	l.ownOnly = true
	return l
}
