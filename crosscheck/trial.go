package crosscheck

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

const (
	prefix = "/registry/"
	member = "m0"

	errCompacted = "etcdserver: mvcc: required revision has been compacted"
	errNoLease   = "etcdserver: requested lease not found"
	errTimeout   = "etcdserver: request timed out"
	errBusy      = "etcdserver: too many requests"
)

// trial is one history, in a form from which each judge's input is made.
type trial struct {
	calls   []*call
	watches []*watch
	// log holds the calls that went through raft, in the order in which etcd applied
	// them. Only the validator is given it.
	log []*call
	// states holds the true state at each revision, for mutations to draw on.
	states []state
	// closed is set if the run ended with a closing list, and was not cut off.
	closed bool
}

// call is a request with its answer.
type call struct {
	client     int
	start, end time.Duration
	closing    bool
	request    history.Request
	outcome    history.Outcome
	error      string
	response   history.Response
}

// watch is one watch on a stream of its own. Its first answer creates it.
type watch struct {
	start   time.Duration
	request history.Watch
	answers []history.WatchAnswer
}

// fail takes a call's reply away, and gives it an error.
func (c *call) fail(outcome history.Outcome, message string) {
	c.outcome, c.error, c.response = outcome, message, history.Response{}
}

// setRevision changes the header of the reply and of each of its parts.
func (c *call) setRevision(revision int64) {
	c.response.Revision = revision
	for i := range c.response.Responses {
		c.response.Responses[i].Revision = revision
	}
}

func (c *call) succeeded() bool { return c.outcome == history.Succeeded }

// writesKeys reports whether a call asks to put or delete.
func (c *call) writesKeys() bool {
	return c.request.Txn != nil || c.request.Put != nil || c.request.Delete != nil
}

func (c *call) aboutLease() bool { return c.request.Grant != nil || c.request.Revoke != nil }

// intent is a call's request without its guard.
func (c *call) intent() history.Request {
	if c.request.Txn != nil {
		return c.request.Txn.Then[0]
	}
	return c.request
}

// lease is the lease that a call revokes or asks to put a key on, or zero.
func (c *call) lease() int64 {
	switch r := c.intent(); {
	case r.Put != nil:
		return r.Put.Lease
	case r.Revoke != nil:
		return r.Revoke.Lease
	}
	return 0
}

func isProgress(a *history.WatchAnswer) bool { return len(a.Events) == 0 && !a.Created && !a.Canceled }

// prefixEnd is the end of the range of keys that start with p, which ends in a slash.
func prefixEnd(p string) string { return p[:len(p)-1] + "0" }

// records returns the history as etcdbench records it.
func (t *trial) records() []history.Record {
	records := []history.Record{
		&history.Cluster{Prefix: prefix, Members: []history.Member{{Name: member}}},
		&history.Epoch{Revision: 1},
	}
	for i, c := range t.calls {
		id, purpose := uint64(i+1), history.PurposeLoad
		if c.closing {
			purpose = history.PurposeClosing
		}
		records = append(records,
			&history.Call{Time: c.start, ID: id, Client: strconv.Itoa(c.client), Member: member, Purpose: purpose, Request: c.request},
			&history.Answer{Time: c.end, Call: id, Outcome: c.outcome, Error: c.error, Response: c.response})
	}
	for i, w := range t.watches {
		stream := uint64(i + 1)
		records = append(records, &history.WatchCall{Time: w.start, Stream: stream, Member: member, Create: &w.request})
		for _, a := range w.answers {
			a.Stream = stream
			records = append(records, &a)
		}
	}
	slices.SortStableFunc(records, func(a, b history.Record) int { return cmp.Compare(a.When(), b.When()) })
	if t.closed {
		records = append(records, &history.Phase{Time: records[len(records)-1].When(), Name: history.PhaseDone})
	}
	return records
}
