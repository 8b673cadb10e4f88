package simulation

import (
	"encoding/binary"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

func (r *run) value() history.Value {
	r.values++
	value := history.Fingerprint(binary.AppendUvarint(nil, r.values))
	value.Size = 1000
	return value
}

// work keeps one request of a client in flight until the load is over.
func (r *run) work(client string) {
	if r.calls >= uint64(r.Calls) {
		if r.busy--; r.busy == 0 {
			r.within(latency, r.close)
		}
		return
	}
	next := func() { r.within(time.Millisecond, func() { r.work(client) }) }
	call := history.Call{Client: client, Purpose: history.PurposeLoad}
	key := r.random.IntN(r.Keys)
	name := r.keys[key]
	guard := []history.Compare{{Key: name, Field: history.FieldModRevision, Relation: history.Equal, Number: r.known[key]}}
	get := history.Request{Range: &history.Range{Key: name}}
	switch pick := r.random.Float64(); {
	case r.General && r.chance(0.5):
		call.Request = r.generalRequest(key)
		r.send(call, func(*history.Answer) { next() })
		return
	case pick < 0.02:
		call.Request.Range = r.folder(key)
		call.Request.Range.Limit = 20
		r.list(call, func(int64) { next() })
		return
	case pick < 0.35:
		call.Request = get
	case r.known[key] == 0:
		call.Request.Txn = &history.Txn{If: guard, Then: []history.Request{r.put(key)}}
	case pick < 0.42:
		call.Request.Txn = &history.Txn{If: guard, Then: []history.Request{{Delete: &history.Delete{Key: name}}}, Else: []history.Request{get}}
	default:
		call.Request.Txn = &history.Txn{If: guard, Then: []history.Request{r.put(key)}, Else: []history.Request{get}}
	}
	r.send(call, func(answer *history.Answer) {
		if answer.Outcome == history.Succeeded {
			r.learn(key, call.Request, answer.Response)
		}
		next()
	})
}

func (r *run) learn(key int, request history.Request, response history.Response) {
	if request.Txn != nil {
		if len(response.Responses) == 0 {
			return
		}
		if response.Succeeded && request.Txn.Then[0].Put != nil {
			r.known[key] = response.Revision
			return
		}
		response = response.Responses[0]
	}
	if r.known[key] = 0; len(response.KVs) > 0 {
		r.known[key] = response.KVs[0].ModRevision
	}
}

func (r *run) put(key int) history.Request {
	put := &history.Put{Key: r.keys[key], Value: r.value()}
	if key%3 == 0 {
		put.Lease = r.lease
	}
	return history.Request{Put: put}
}

func (r *run) folder(key int) *history.Range {
	folder := r.keys[key][:len(Prefix)+5]
	return &history.Range{Key: folder + "/", End: folder + "0"}
}

// generalRequest draws from the parts of etcd's API that Kubernetes leaves alone.
func (r *run) generalRequest(key int) history.Request {
	name, other := r.keys[key], (key+1)%r.Keys
	folder := r.folder(key)
	compare := []history.Compare{{
		Key:      r.keys[r.random.IntN(r.Keys)],
		Field:    []history.Field{history.FieldVersion, history.FieldCreateRevision, history.FieldModRevision, history.FieldLease}[r.random.IntN(4)],
		Relation: []history.Relation{history.Equal, history.NotEqual, history.Less, history.Greater}[r.random.IntN(4)],
		Number:   int64(r.random.IntN(3)),
	}}
	remove := history.Request{Delete: &history.Delete{Key: name, PrevKV: r.chance(0.5)}}
	switch r.random.IntN(12) {
	case 0, 1:
		put := r.put(key)
		put.Put.PrevKV = r.chance(0.5)
		return put
	case 2:
		return remove
	case 3:
		remove.Delete.End = r.keys[min(key+3, r.Keys-1)]
		return remove
	case 4:
		if other == key {
			return remove
		}
		return history.Request{Txn: &history.Txn{
			If: compare, Then: []history.Request{r.put(key), {Range: folder}, r.put(other)}, Else: []history.Request{remove},
		}}
	case 5:
		inner := &history.Txn{If: compare, Then: []history.Request{r.put(key)}, Else: []history.Request{remove}}
		return history.Request{Txn: &history.Txn{Then: []history.Request{{Range: &history.Range{Key: name}}, {Txn: inner}}}}
	case 6:
		compare[0].Key, compare[0].End = folder.Key, folder.End
		return history.Request{Txn: &history.Txn{If: compare, Then: []history.Request{r.put(key)}}}
	case 7:
		folder.CountOnly = true
	case 8:
		folder.KeysOnly, folder.Limit = true, 5
	case 9:
		folder.SortBy, folder.Order, folder.Limit, folder.MinModRevision = history.FieldModRevision, history.Descending, 3, r.known[key]
	case 10:
		folder.Serializable = true
	default:
		if r.lease != 0 && r.chance(0.05) {
			return history.Request{Revoke: &history.LeaseRef{Lease: r.lease}}
		}
		folder.Revision = r.known[key]
	}
	return history.Request{Range: folder}
}

// list reads a range page by page, and passes its revision to then, or zero if it failed.
func (r *run) list(call history.Call, then func(revision int64)) {
	r.send(call, func(answer *history.Answer) {
		next := *call.Request.Range
		if next.Revision == 0 {
			next.Revision = answer.Response.Revision
		}
		switch kvs := answer.Response.KVs; {
		case answer.Outcome != history.Succeeded:
			then(0)
		case !answer.Response.More:
			then(next.Revision)
		default:
			next.Key, call.Request.Range = kvs[len(kvs)-1].Key+"\x00", &next
			r.list(call, then)
		}
	})
}

func (r *run) background(request history.Request, then func(*history.Answer)) {
	r.send(history.Call{Client: "background", Purpose: history.PurposeBackground, Request: request}, then)
}

func (r *run) grant() {
	r.background(history.Request{Grant: &history.Grant{TTL: 2}}, func(answer *history.Answer) {
		if answer.Outcome == history.Succeeded {
			r.lease = answer.Response.Lease
		}
	})
}

// compactor compacts to the revision of its last turn.
func (r *run) compactor() {
	var last int64
	r.every(400*time.Millisecond, func() {
		if last > 0 && r.calls+uint64(20*r.Clients) < uint64(r.Calls) {
			r.background(history.Request{Compact: &history.AtRevision{Revision: last}}, func(*history.Answer) {})
		}
		last = r.revision
	})
}

// close fixes a revision, has every member list and hash at it, and drains the watches.
func (r *run) close() {
	call := history.Call{Client: "closing", Purpose: history.PurposeClosing}
	call.Request.Range = &history.Range{Key: Prefix + "missing"}
	r.send(call, func(answer *history.Answer) {
		r.closedAt = answer.Response.Revision
		for _, member := range members {
			call := call
			call.Member = member
			call.Request.Range = &history.Range{Key: "\x00", End: "\x00", Revision: r.closedAt, Limit: int64(r.Keys/4 + 1), Serializable: true}
			if r.Shared {
				call.Request.Range.Key, call.Request.Range.End = Prefix, prefixEnd
			}
			r.list(call, func(int64) {
				call.Request = history.Request{Hash: &history.AtRevision{Revision: r.closedAt}}
				r.send(call, func(*history.Answer) {})
			})
		}
	})
}
