package crosscheck

import (
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// callMutations change the revision, the timing or the outcome of a call.
var callMutations = []mutation{
	{"revision/read", onCall(func(c *call) bool { return c.succeeded() && c.request.Range != nil }, nudgeHeader)},
	{"revision/write", onCall(answeredWrite, nudgeHeader)},
	{"revision/lease", onCall(func(c *call) bool { return c.succeeded() && c.aboutLease() }, nudgeHeader)},
	{"revision/guard", onCall(func(c *call) bool { return c.request.Txn != nil }, func(m *mutant, c *call) {
		c.request.Txn.If[0].Number = m.nudge(c.request.Txn.If[0].Number)
	})},
	{"revision/pinned", onCall(func(c *call) bool { return c.succeeded() && pinned(c) && !c.closing }, func(m *mutant, c *call) {
		c.request.Range.Revision = m.nudge(c.request.Range.Revision)
	})},
	{"revision/compaction", onCall(func(c *call) bool { return c.request.Compact != nil }, func(m *mutant, c *call) {
		c.request.Compact.Revision = m.nudge(c.request.Compact.Revision)
	})},

	{"timing/earlier", onCall(inLoad, func(m *mutant, c *call) { move(c, -min(m.shift(), c.start-tick/2)) })},
	{"timing/later", onCall(inLoad, func(m *mutant, c *call) { move(c, m.shift()) })},
	{"timing/early-answer", onCall(inLoad, func(_ *mutant, c *call) { c.end = c.start + tick/2 })},
	{"timing/late-call", onCall(inLoad, func(_ *mutant, c *call) { c.start = c.end - tick/2 })},

	{"outcome/compare", onCall(func(c *call) bool { return c.succeeded() && c.request.Txn != nil }, flipCompare)},
	{"outcome/deleted", onCall(func(c *call) bool { return deletion(c) != nil }, func(_ *mutant, c *call) { deletion(c).Count ^= 1 })},
	{"outcome/answer-lost", onCall(func(c *call) bool { return c.succeeded() && c.request.Range == nil && c.request.Grant == nil },
		func(_ *mutant, c *call) { c.fail(history.Unknown, errTimeout) })},
	{"outcome/write-refused", onCall(answeredWrite, refuse)},
	{"outcome/unknown-refused", onCall(unknownWrite, refuse)},
	{"outcome/revoke-refused", onCall(func(c *call) bool { return c.succeeded() && c.request.Revoke != nil }, refuse)},
	{"outcome/unknown-acknowledged", onCall(unknownWrite, acknowledge)},
	{"outcome/refusal-acknowledged", onCall(func(c *call) bool { return c.error == errNoLease && c.writesKeys() }, acknowledge)},
	{"outcome/read-compacted", onCall(func(c *call) bool { return c.succeeded() && pinned(c) && !c.closing },
		func(_ *mutant, c *call) { c.fail(history.Failed, errCompacted) })},
	{"outcome/compacted-read", onCall(func(c *call) bool { return c.error == errCompacted && pinned(c) }, func(m *mutant, c *call) {
		c.outcome, c.error, c.response = history.Succeeded, "", m.states[c.request.Range.Revision].read(c.request.Range)
		c.setRevision(m.revisionBy(c.end))
	})},
	{"outcome/compaction", onCall(func(c *call) bool { return c.request.Compact != nil && c.outcome != history.Unknown }, func(m *mutant, c *call) {
		if c.succeeded() {
			c.fail(history.Failed, errCompacted)
		} else {
			c.outcome, c.error, c.response.Revision = history.Succeeded, "", m.revisionBy(c.end)
		}
	})},
}

func inLoad(c *call) bool        { return !c.closing }
func pinned(c *call) bool        { return c.request.Range != nil && c.request.Range.Revision != 0 }
func answeredWrite(c *call) bool { return c.succeeded() && c.writesKeys() }
func unknownWrite(c *call) bool  { return c.outcome == history.Unknown && c.writesKeys() }

func nudgeHeader(m *mutant, c *call) { c.setRevision(m.nudge(c.response.Revision)) }
func refuse(_ *mutant, c *call)      { c.fail(history.Failed, errBusy) }
func move(c *call, by time.Duration) { c.start, c.end = c.start+by, c.end+by }

// deletion returns the reply to a call's delete, if one ran.
func deletion(c *call) *history.Response {
	switch {
	case c.succeeded() && c.request.Delete != nil:
		return &c.response
	case c.response.Succeeded && c.request.Txn.Then[0].Delete != nil:
		return &c.response.Responses[0]
	}
	return nil
}

// flipCompare gives a transaction the reply of its other branch.
func flipCompare(m *mutant, c *call) {
	revision := c.response.Revision
	if c.response.Succeeded {
		revision = max(1, revision-m.rand.Int64N(2))
		c.response = history.Response{Responses: []history.Response{m.states[revision].read(c.request.Txn.Else[0].Range)}}
		c.setRevision(revision)
	} else {
		claimWrite(c, revision+m.rand.Int64N(2))
	}
}

// acknowledge says that a write took the next revision, whatever became of it.
func acknowledge(m *mutant, c *call) { claimWrite(c, m.revisionBy(c.end)+1) }

func claimWrite(c *call, revision int64) {
	c.outcome, c.error, c.response = history.Succeeded, "", history.Response{}
	if c.request.Txn != nil {
		c.response.Succeeded, c.response.Responses = true, make([]history.Response, 1)
	}
	if reply := deletion(c); reply != nil {
		reply.Count = 1
	}
	c.setRevision(revision)
}

// revisionBy is the highest revision in a reply that had arrived before a time.
func (t *trial) revisionBy(moment time.Duration) int64 {
	revision := int64(1)
	for _, c := range t.calls {
		if c.end < moment {
			revision = max(revision, c.response.Revision)
		}
	}
	return revision
}
