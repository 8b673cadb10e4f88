package crosscheck

import (
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// leaseTTL outlasts every history, since the validator has no model of expiry.
const leaseTTL = 3600

// client makes one call at a time.
type client struct {
	call   *call
	served bool
	// nextPage continues the client's list, if that has more.
	nextPage *history.Range
}

func (c client) busy() bool { return c.call != nil }

// stepClient lets a call take effect, or else ends it and at once sends the next.
func (g *generator) stepClient(id int, c *client) {
	if c.busy() && !c.served {
		g.deliver(c.call)
		c.served = true
		return
	}
	if c.busy() {
		c.call.end = g.clock()
		g.learn(c)
		c.call = nil
	}
	if len(g.trial.calls) < g.calls {
		c.call, c.served = &call{client: id, start: g.clock(), request: g.nextRequest(c)}, false
		g.trial.calls = append(g.trial.calls, c.call)
	}
}

// deliver takes a call to the store. An unknown write is lost, late, or only unanswered.
func (g *generator) deliver(c *call) {
	if c.request.Range != nil || g.rand.Float64() >= g.unknown {
		g.serve(c)
		return
	}
	c.fail(history.Unknown, errTimeout)
	switch g.rand.IntN(3) {
	case 0:
		g.serve(c)
	case 1:
		g.late = append(g.late, c)
	}
}

func (g *generator) learn(c *client) {
	request, reply := c.call.request, c.call.response
	g.revision = max(g.revision, reply.Revision)
	if request.Txn != nil && c.call.succeeded() {
		request, reply = branchOf(request.Txn, reply.Succeeded)[0], reply.Responses[0]
	}
	switch {
	case !c.call.succeeded():
	case request.Put != nil:
		g.modRevisions[request.Put.Key] = reply.Revision
	case request.Delete != nil:
		delete(g.modRevisions, request.Delete.Key)
	case request.Grant != nil:
		g.granted = append(g.granted, reply.Lease)
	case request.Revoke != nil:
		g.granted = slices.DeleteFunc(g.granted, func(id int64) bool { return id == request.Revoke.Lease })
	case request.Range != nil:
		delete(g.modRevisions, request.Range.Key)
		for _, kv := range reply.KVs {
			g.modRevisions[kv.Key] = kv.ModRevision
		}
		if reply.More {
			page := *request.Range
			page.Key = reply.KVs[len(reply.KVs)-1].Key + "\x00"
			if page.Revision == 0 {
				page.Revision = reply.Revision
			}
			c.nextPage = &page
		}
	}
}

func branchOf(txn *history.Txn, held bool) []history.Request {
	if held {
		return txn.Then
	}
	return txn.Else
}

func (g *generator) nextRequest(c *client) history.Request {
	if page := c.nextPage; page != nil {
		c.nextPage = nil
		return history.Request{Range: page}
	}
	key := g.anyKey()
	switch n := g.rand.IntN(100); {
	case g.leases && n < 12 && len(g.granted) == 0, g.leases && n < 2:
		return history.Request{Grant: &history.Grant{TTL: leaseTTL}}
	case g.leases && n < 10:
		return history.Request{Revoke: &history.LeaseRef{Lease: pick(g.rand, g.granted)}}
	case g.compactions && n >= 92 && g.revision > 0:
		return history.Request{Compact: &history.AtRevision{Revision: g.pastRevision()}}
	}
	switch n := g.rand.IntN(100); {
	case n < 45:
		return g.guarded(key, g.put(key))
	case n < 52:
		return g.put(key)
	case n < 60:
		return g.guarded(key, history.Request{Delete: &history.Delete{Key: key}})
	case n < 62:
		return history.Request{Delete: &history.Delete{Key: key}}
	case n < 85:
		return history.Request{Range: &history.Range{Key: key}}
	case n < 88:
		return history.Request{Range: &history.Range{Key: key, Revision: g.pastRevision()}}
	case n < 91:
		return history.Request{Range: &history.Range{Key: prefix, End: prefixEnd(prefix), Revision: g.pastRevision()}}
	}
	return history.Request{Range: &history.Range{Key: prefix, End: prefixEnd(prefix), Limit: int64(g.rand.IntN(g.keys))}}
}

// folders lets a watch cover some keys and not others.
var folders = []string{prefix + "a/", prefix + "b/"}

func (g *generator) anyKey() string {
	i := g.rand.IntN(g.keys)
	return fmt.Sprint(folders[i%len(folders)], i)
}

// pastRevision is one of the last few revisions that the clients know of.
func (g *generator) pastRevision() int64 { return max(1, g.revision-g.rand.Int64N(4)) }

// put has a value that no other call sends.
func (g *generator) put(key string) history.Request {
	p := &history.Put{Key: key, Value: history.Value{Hash: uint64(len(g.trial.calls) + 1), Size: 1}}
	if len(g.granted) > 0 && g.rand.IntN(3) > 0 {
		p.Lease = pick(g.rand, g.granted)
	}
	return history.Request{Put: p}
}

// guarded wraps a write as the Kubernetes API server does.
func (g *generator) guarded(key string, write history.Request) history.Request {
	return history.Request{Txn: &history.Txn{
		If:   []history.Compare{{Key: key, Field: history.FieldModRevision, Relation: history.Equal, Number: g.modRevisions[key]}},
		Then: []history.Request{write},
		Else: []history.Request{{Range: &history.Range{Key: key}}},
	}}
}
