package crosscheck

import (
	"maps"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// state is the content of the store at one revision.
type state map[string]history.KeyValue

// store is a correct etcd, as far as the generator uses one. It copies the whole
// state for each revision, which is slow and plainly right.
type store struct {
	// states and events are indexed by revision.
	states    []state
	events    [][]history.Event
	compacted int64
	leases    map[int64]bool
	lastLease int64
}

func newStore() *store {
	return &store{states: []state{{}, {}}, events: make([][]history.Event, 2), leases: map[int64]bool{}}
}

func (s *store) revision() int64 { return int64(len(s.states) - 1) }

func (s *store) current() state { return s.states[s.revision()] }

// apply runs a request, and returns its reply or the error with which it is refused.
func (s *store) apply(r history.Request) (reply history.Response, refusal string) {
	switch {
	case r.Range != nil && r.Range.Revision == 0:
		reply = s.current().read(r.Range)
	case r.Range != nil && r.Range.Revision < s.compacted:
		return reply, errCompacted
	case r.Range != nil:
		reply = s.states[r.Range.Revision].read(r.Range)
	case r.Put != nil:
		if r.Put.Lease != 0 && !s.leases[r.Put.Lease] {
			return reply, errNoLease
		}
		s.put(r.Put)
	case r.Delete != nil:
		reply.Count = s.delete(func(kv history.KeyValue) bool { return kv.Key == r.Delete.Key })
	case r.Txn != nil:
		guard, branch := r.Txn.If[0], r.Txn.Else
		if reply.Succeeded = s.current()[guard.Key].ModRevision == guard.Number; reply.Succeeded {
			branch = r.Txn.Then
		}
		part, refusal := s.apply(branch[0])
		if refusal != "" {
			return history.Response{}, refusal
		}
		reply.Responses = []history.Response{part}
	case r.Grant != nil:
		s.lastLease++
		s.leases[s.lastLease] = true
		reply.Lease, reply.TTL = s.lastLease, r.Grant.TTL
	case r.Revoke != nil:
		if !s.leases[r.Revoke.Lease] {
			return reply, errNoLease
		}
		delete(s.leases, r.Revoke.Lease)
		s.delete(func(kv history.KeyValue) bool { return kv.Lease == r.Revoke.Lease })
	case r.Compact != nil:
		if r.Compact.Revision <= s.compacted {
			return reply, errCompacted
		}
		s.compacted = r.Compact.Revision
	}
	reply.Revision = s.revision()
	return reply, ""
}

func (s *store) put(p *history.Put) {
	next := s.revision() + 1
	e := history.Event{KV: history.KeyValue{Key: p.Key, Value: p.Value, Lease: p.Lease, CreateRevision: next, ModRevision: next, Version: 1}}
	if old, ok := s.current()[p.Key]; ok {
		e.KV.CreateRevision, e.KV.Version, e.Prev = old.CreateRevision, old.Version+1, &old
	}
	s.commit([]history.Event{e})
}

func (s *store) delete(doomed func(history.KeyValue) bool) int64 {
	var events []history.Event
	for _, kv := range s.current().sorted() {
		if doomed(kv) {
			events = append(events, history.Event{Delete: true, KV: history.KeyValue{Key: kv.Key, ModRevision: s.revision() + 1}, Prev: &kv})
		}
	}
	if len(events) > 0 {
		s.commit(events)
	}
	return int64(len(events))
}

func (s *store) commit(events []history.Event) {
	next := maps.Clone(s.current())
	for _, e := range events {
		if e.Delete {
			delete(next, e.KV.Key)
		} else {
			next[e.KV.Key] = e.KV
		}
	}
	s.states, s.events = append(s.states, next), append(s.events, events)
}

func (s state) sorted() []history.KeyValue {
	kvs := make([]history.KeyValue, 0, len(s))
	for _, key := range slices.Sorted(maps.Keys(s)) {
		kvs = append(kvs, s[key])
	}
	return kvs
}

// read answers a range, but for its header.
func (s state) read(r *history.Range) history.Response {
	kvs := slices.DeleteFunc(s.sorted(), func(kv history.KeyValue) bool { return !within(kv.Key, r.Key, r.End) })
	reply := history.Response{KVs: kvs, Count: int64(len(kvs))}
	if r.Limit > 0 && reply.Count > r.Limit {
		reply.KVs, reply.More = kvs[:r.Limit], true
	}
	return reply
}

func within(key, from, end string) bool { return key == from || from < key && key < end }
