package simulation

import (
	"cmp"
	"errors"
	"slices"
	"sort"

	"github.com/etcdbench/etcdbench/history"
)

var (
	errCompacted = errors.New("etcdserver: mvcc: required revision has been compacted")
	errFuture    = errors.New("etcdserver: mvcc: required revision is a future revision")
	errNoLease   = errors.New("etcdserver: requested lease not found")
)

// store is etcd's data model. It shares no code with the checker.
type store struct {
	// keys is sorted, and holds every key that can be written.
	keys []string
	// past holds each key's versions. One with Version zero is a delete.
	past      [][]history.KeyValue
	log       []history.Event
	revision  int64
	compacted int64
	// leases holds the keys that were ever attached to each lease that lives.
	leases map[int64][]int
}

func (s *store) span(key, end string) (from, to int) {
	from, found := slices.BinarySearch(s.keys, key)
	switch {
	case end == "" && found:
		return from, from + 1
	case end == "":
		return from, from
	case end == "\x00":
		return from, len(s.keys)
	}
	to, _ = slices.BinarySearch(s.keys, end)
	return from, max(from, to)
}

func (s *store) at(key int, revision int64) (history.KeyValue, bool) {
	past := s.past[key]
	i := sort.Search(len(past), func(i int) bool { return past[i].ModRevision > revision })
	if i == 0 || past[i-1].Version == 0 {
		return history.KeyValue{}, false
	}
	return past[i-1], true
}

func (s *store) list(key, end string, revision int64) []history.KeyValue {
	var kvs []history.KeyValue
	for i, to := s.span(key, end); i < to; i++ {
		if kv, ok := s.at(i, revision); ok {
			kvs = append(kvs, kv)
		}
	}
	return kvs
}

// apply runs a range, put, delete or transaction.
func (s *store) apply(r history.Request) (history.Response, error) {
	if err := s.admit(r); err != nil {
		return history.Response{}, err
	}
	before := s.revision
	response := s.run(r, before)
	response.Revision = s.revision
	return response, nil
}

func (s *store) admit(r history.Request) error {
	switch {
	case r.Range != nil && r.Range.Revision > s.revision:
		return errFuture
	case r.Range != nil && r.Range.Revision > 0 && r.Range.Revision < s.compacted:
		return errCompacted
	case r.Put != nil && r.Put.Lease != 0:
		if _, ok := s.leases[r.Put.Lease]; !ok {
			return errNoLease
		}
	case r.Txn != nil:
		branch, _ := s.branch(r.Txn, s.revision)
		for _, part := range branch {
			if err := s.admit(part); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *store) branch(t *history.Txn, revision int64) ([]history.Request, bool) {
	for _, c := range t.If {
		kvs := s.list(c.Key, c.End, revision)
		if len(kvs) == 0 {
			if c.Field == history.FieldValue {
				return t.Else, false
			}
			kvs = []history.KeyValue{{}}
		}
		for _, kv := range kvs {
			order := cmp.Compare(field(kv, c.Field), c.Number)
			if c.Field == history.FieldValue {
				order = cmp.Compare(kv.Value.Hash, c.Value.Hash)
			}
			if !relates(order, c.Relation) {
				return t.Else, false
			}
		}
	}
	return t.Then, true
}

func relates(order int, r history.Relation) bool {
	switch r {
	case history.Equal:
		return order == 0
	case history.NotEqual:
		return order != 0
	case history.Less:
		return order < 0
	}
	return order > 0
}

func field(kv history.KeyValue, f history.Field) int64 {
	switch f {
	case history.FieldVersion:
		return kv.Version
	case history.FieldCreateRevision:
		return kv.CreateRevision
	case history.FieldLease:
		return kv.Lease
	}
	return kv.ModRevision
}

// run makes its changes at the revision after before.
func (s *store) run(r history.Request, before int64) history.Response {
	var response history.Response
	switch {
	case r.Range != nil:
		response = s.read(r.Range, s.revision)
	case r.Put != nil:
		key, _ := s.span(r.Put.Key, "")
		kv := history.KeyValue{Key: r.Put.Key, Value: r.Put.Value, Lease: r.Put.Lease, ModRevision: before + 1, CreateRevision: before + 1, Version: 1}
		if old, ok := s.at(key, before); ok {
			kv.CreateRevision, kv.Version = old.CreateRevision, old.Version+1
			if r.Put.PrevKV {
				response.KVs = []history.KeyValue{old}
			}
		}
		s.change(key, kv)
	case r.Delete != nil:
		for _, old := range s.list(r.Delete.Key, r.Delete.End, s.revision) {
			key, _ := s.span(old.Key, "")
			s.change(key, history.KeyValue{Key: old.Key, ModRevision: before + 1})
			if response.Count++; r.Delete.PrevKV {
				response.KVs = append(response.KVs, old)
			}
		}
	default:
		var branch []history.Request
		branch, response.Succeeded = s.branch(r.Txn, before)
		for _, part := range branch {
			response.Responses = append(response.Responses, s.run(part, before))
		}
		return response
	}
	response.Revision = s.revision
	return response
}

// read answers a range for a member that has come to a revision.
func (s *store) read(r *history.Range, revision int64) history.Response {
	kvs := s.list(r.Key, r.End, cmp.Or(r.Revision, revision))
	response := history.Response{Revision: revision, Count: int64(len(kvs))}
	if r.CountOnly {
		return response
	}
	kvs = slices.DeleteFunc(kvs, func(kv history.KeyValue) bool { return kv.ModRevision < r.MinModRevision })
	if r.SortBy != "" {
		slices.SortStableFunc(kvs, func(a, b history.KeyValue) int { return cmp.Compare(field(a, r.SortBy), field(b, r.SortBy)) })
	}
	if r.Order == history.Descending {
		slices.Reverse(kvs)
	}
	if response.More = r.Limit > 0 && int64(len(kvs)) > r.Limit; response.More {
		kvs = kvs[:r.Limit]
	}
	for _, kv := range kvs {
		if r.KeysOnly {
			kv.Value, kv.Lease = history.Value{}, 0
		}
		response.KVs = append(response.KVs, kv)
	}
	return response
}

func (s *store) change(key int, kv history.KeyValue) {
	event := history.Event{Delete: kv.Version == 0, KV: kv}
	if old, ok := s.at(key, s.revision); ok {
		event.Prev = &old
	}
	if kv.Lease != 0 {
		s.leases[kv.Lease] = append(s.leases[kv.Lease], key)
	}
	s.past[key], s.log, s.revision = append(s.past[key], kv), append(s.log, event), kv.ModRevision
}

// attached returns the keys that a lease holds.
func (s *store) attached(lease int64) []int {
	keys := slices.Compact(slices.Sorted(slices.Values(s.leases[lease])))
	return slices.DeleteFunc(keys, func(key int) bool {
		kv, _ := s.at(key, s.revision)
		return kv.Lease != lease
	})
}

// revoke ends a lease and deletes some keys, which should be those attached to it.
func (s *store) revoke(lease int64, keys []int) {
	revision := s.revision + 1
	for _, key := range keys {
		s.change(key, history.KeyValue{Key: s.keys[key], ModRevision: revision})
	}
	delete(s.leases, lease)
}

// logFrom finds the first event at or after a revision.
func (s *store) logFrom(revision int64) int {
	return sort.Search(len(s.log), func(i int) bool { return s.log[i].KV.ModRevision >= revision })
}
