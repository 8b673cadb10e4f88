package crosscheck

import (
	"cmp"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// readMutations change what a get, a list, a page or a failed compare found.
var readMutations = []mutation{
	{"value/other", onEntry(func(m *mutant, kv *history.KeyValue) { kv.Value = m.otherValue(kv.Value) })},
	{"value/mod-revision", onEntry(func(m *mutant, kv *history.KeyValue) { kv.ModRevision = m.nudge(kv.ModRevision) })},
	{"value/version", onEntry(func(m *mutant, kv *history.KeyValue) { kv.Version = m.nudge(kv.Version) })},
	{"value/create-revision", onEntry(func(m *mutant, kv *history.KeyValue) { kv.CreateRevision = m.nudge(kv.CreateRevision) })},
	{"value/lease", onEntry(func(m *mutant, kv *history.KeyValue) { kv.Lease = m.nudge(kv.Lease) })},
	{"value/missing", onRead(func(r *history.Range, got *history.Response) bool { return r.End == "" && got.Count == 1 },
		func(_ *mutant, _ *history.Range, got *history.Response) { got.KVs, got.Count = nil, 0 })},
	{"value/other-state", onRead(anyRead, func(m *mutant, r *history.Range, got *history.Response) {
		header := got.Revision
		*got = m.states[m.nearRevision(cmp.Or(r.Revision, header))].read(r)
		got.Revision = header
	})},
	{"value/other-state-and-header", onRead(func(r *history.Range, _ *history.Response) bool { return r.Revision == 0 },
		func(m *mutant, r *history.Range, got *history.Response) {
			revision := m.nearRevision(got.Revision)
			*got = m.states[revision].read(r)
			m.call.setRevision(revision)
		})},

	{"list/drop", onRead(listOf(1), func(m *mutant, _ *history.Range, got *history.Response) { dropEntry(m, got) })},
	{"list/drop-and-count", onRead(listOf(1), func(m *mutant, _ *history.Range, got *history.Response) {
		dropEntry(m, got)
		got.Count--
	})},
	{"list/repeat", onRead(listOf(1), func(m *mutant, _ *history.Range, got *history.Response) {
		i := m.rand.IntN(len(got.KVs))
		got.KVs, got.Count = slices.Insert(got.KVs, i, got.KVs[i]), got.Count+1
	})},
	{"list/swap", onRead(listOf(2), func(m *mutant, _ *history.Range, got *history.Response) {
		i := m.rand.IntN(len(got.KVs) - 1)
		got.KVs[i], got.KVs[i+1] = got.KVs[i+1], got.KVs[i]
	})},
	{"list/one-key-of-other-state", onRead(listOf(0), mixStates)},
	{"list/count", onRead(listOf(0), func(m *mutant, _ *history.Range, got *history.Response) { got.Count = m.nudge(got.Count) })},
	{"list/more", onRead(listOf(0), func(_ *mutant, _ *history.Range, got *history.Response) { got.More = !got.More })},
}

// read returns the range that a call ran with its reply, or nil.
func (c *call) read() (*history.Range, *history.Response) {
	switch {
	case c.succeeded() && c.request.Range != nil:
		return c.request.Range, &c.response
	case c.succeeded() && c.request.Txn != nil && !c.response.Succeeded:
		return c.request.Txn.Else[0].Range, &c.response.Responses[0]
	}
	return nil, nil
}

type readFilter func(*history.Range, *history.Response) bool

func anyRead(*history.Range, *history.Response) bool { return true }

func listOf(atLeast int) readFilter {
	return func(r *history.Range, got *history.Response) bool { return r.End != "" && len(got.KVs) >= atLeast }
}

func onRead(fits readFilter, change func(*mutant, *history.Range, *history.Response)) func(*mutant) bool {
	return onCall(func(c *call) bool {
		r, got := c.read()
		return r != nil && fits(r, got)
	}, func(m *mutant, c *call) {
		r, got := c.read()
		change(m, r, got)
	})
}

func onEntry(change func(*mutant, *history.KeyValue)) func(*mutant) bool {
	return onRead(func(_ *history.Range, got *history.Response) bool { return len(got.KVs) > 0 },
		func(m *mutant, _ *history.Range, got *history.Response) {
			change(m, &got.KVs[m.rand.IntN(len(got.KVs))])
		})
}

func dropEntry(m *mutant, got *history.Response) {
	i := m.rand.IntN(len(got.KVs))
	got.KVs = slices.Delete(got.KVs, i, i+1)
}

// nearRevision is a revision that the store had, close to the one given.
func (m *mutant) nearRevision(revision int64) int64 {
	return min(m.nudge(revision), int64(len(m.states)-1))
}

// mixStates tears a list: one key shows what it held at another revision.
func mixStates(m *mutant, r *history.Range, got *history.Response) {
	header := got.Revision
	revision := cmp.Or(r.Revision, header)
	other := m.states[m.nearRevision(revision)].sorted()
	if len(other) == 0 {
		return
	}
	mixed := state{}
	for _, kv := range append(m.states[revision].sorted(), pick(m.rand, other)) {
		mixed[kv.Key] = kv
	}
	*got = mixed.read(r)
	got.Revision = header
}
