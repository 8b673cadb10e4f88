package crosscheck

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// tick parts any two moments of a generated history. Mutations use the gaps, so that
// no verdict turns on how a judge breaks a tie.
const tick = 10 * time.Microsecond

// shape says what kind of history to generate.
type shape struct {
	// calls counts every call but the closing ones.
	calls, clients, keys int
	// unknown is the share of writes whose client gets no reply.
	unknown float64
	// fullWatch adds a watch of every key from the start, and partWatches counts those
	// of some keys or for some of the time.
	fullWatch           bool
	partWatches         int
	leases, compactions bool
	closed              bool
}

// smallShape draws the shape of a history that both judges finish at once.
func smallShape(r *rand.Rand) shape {
	return shape{
		calls: 4 + r.IntN(47), clients: 1 + r.IntN(4), keys: 1 + r.IntN(6),
		unknown: pick(r, []float64{0, 0.1, 0.25}), fullWatch: r.IntN(3) > 0, partWatches: r.IntN(3),
		leases: r.IntN(2) == 0, compactions: r.IntN(2) == 0, closed: r.IntN(4) > 0,
	}
}

// generator interleaves clients, watchers and a store, one step at a time.
type generator struct {
	shape
	rand  *rand.Rand
	store *store
	trial *trial
	now   time.Duration
	// late holds the writes that are still on their way, though their clients gave up.
	late []*call
	// What follows is what the clients have learnt from replies.
	modRevisions map[string]int64
	revision     int64
	granted      []int64
}

// generate returns a history that a correct etcd can have produced.
func generate(r *rand.Rand, s shape) *trial {
	g := &generator{shape: s, rand: r, store: newStore(), trial: &trial{closed: s.closed}, modRevisions: map[string]int64{}}
	// The validator demands a read that shows the store empty.
	g.alone(history.Range{Key: prefix, End: prefixEnd(prefix)}, false)
	clients := make([]client, s.clients)
	watchers := g.watchers()
	for len(g.trial.calls) < s.calls || slices.ContainsFunc(clients, client.busy) {
		switch i := r.IntN(len(clients) + len(watchers) + 1); {
		case i < len(clients):
			g.stepClient(i, &clients[i])
		case i < len(clients)+len(watchers):
			g.stepWatcher(watchers[i-len(clients)])
		case len(g.late) > 0 && r.IntN(3) == 0:
			g.serve(g.late[0])
			g.late = g.late[1:]
		}
	}
	if s.closed {
		fence := g.alone(history.Range{Key: prefix}, true)
		g.alone(history.Range{Key: prefix, End: prefixEnd(prefix), Revision: fence.response.Revision}, true)
		for _, w := range watchers {
			g.drain(w)
		}
	}
	g.trial.states = g.store.states
	return g.trial
}

func (g *generator) clock() time.Duration {
	g.now += tick
	return g.now
}

// alone makes a read that overlaps no other call.
func (g *generator) alone(r history.Range, closing bool) *call {
	c := &call{start: g.clock(), closing: closing, request: history.Request{Range: &r}}
	g.trial.calls = append(g.trial.calls, c)
	g.serve(c)
	c.end = g.clock()
	return c
}

// serve lets a call take effect, and answers it unless its client has given up.
func (g *generator) serve(c *call) {
	reply, refusal := g.store.apply(c.request)
	if c.request.Range == nil {
		g.trial.log = append(g.trial.log, c)
	}
	switch {
	case c.outcome == history.Unknown:
	case refusal != "":
		c.fail(history.Failed, refusal)
	default:
		c.outcome, c.response = history.Succeeded, reply
	}
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }
