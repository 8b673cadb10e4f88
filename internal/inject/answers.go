package inject

import (
	"runtime"
	"slices"
	"sync"

	"github.com/etcdbench/etcdbench/history"
)

// Answers finds the events Ack and Compaction among the records of a load.
type Answers struct {
	events eventBus

	mu    sync.Mutex
	calls map[uint64]openCall
}

// NewAnswers is only worth its cost to the load if a fault follows an event that is Answered.
func NewAnswers() *Answers { return &Answers{calls: map[uint64]openCall{}} }

// openCall is a call whose success would be an event.
type openCall struct {
	event  Event
	member string
	// writesIfTrue and writesIfFalse go by how a transaction's compares come out.
	writesIfTrue, writesIfFalse bool
	// mayMiss is set for a delete, which may find nothing.
	mayMiss bool
}

// Observe must see each call and its answer. It is safe for concurrent use, does not
// keep the record, and does nothing on nil.
func (a *Answers) Observe(record history.Record) {
	if a == nil {
		return
	}
	switch record := record.(type) {
	case *history.Call:
		a.called(record)
	case *history.Answer:
		a.answered(record)
	}
}

func (a *Answers) called(call *history.Call) {
	open := openCall{event: Ack, member: call.Member, writesIfTrue: true, writesIfFalse: true, mayMiss: call.Request.Delete != nil}
	switch r := call.Request; {
	case r.Compact != nil:
		open.event = Compaction
	case !writes(r):
		return
	case r.Txn != nil:
		open.writesIfTrue = slices.ContainsFunc(r.Txn.Then, writes)
		open.writesIfFalse = slices.ContainsFunc(r.Txn.Else, writes)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls[call.ID] = open
}

func writes(r history.Request) bool {
	if r.Txn != nil {
		return slices.ContainsFunc(r.Txn.Then, writes) || slices.ContainsFunc(r.Txn.Else, writes)
	}
	return r.Put != nil || r.Delete != nil || r.Grant != nil || r.Revoke != nil
}

func (a *Answers) answered(answer *history.Answer) {
	a.mu.Lock()
	open, known := a.calls[answer.Call]
	delete(a.calls, answer.Call)
	a.mu.Unlock()
	wrote := open.writesIfFalse
	if answer.Response.Succeeded {
		wrote = open.writesIfTrue
	}
	if !known || answer.Outcome != history.Succeeded || !wrote || open.mayMiss && answer.Response.Count == 0 {
		return
	}
	seen := occurrence{time: answer.Time}
	if open.member != "" {
		seen.members = []string{open.member}
	}
	if a.events.publish(open.event, seen) {
		// The round gets this thread now, and not once the client next blocks.
		runtime.Gosched()
	}
}
