package faults

import (
	"runtime"
	"slices"
	"sync"

	"github.com/etcdbench/etcdbench/history"
)

// Answers finds the events Ack and Compaction among the records of a load.
type Answers struct {
	cues cues

	mu    sync.Mutex
	calls map[uint64]openCall
}

// openCall is a call whose success would be an event.
type openCall struct {
	event  trigger
	member string
	// writesIfTrue and writesIfFalse go by how a transaction's compares come out.
	writesIfTrue, writesIfFalse bool
	// mayMiss is set for a delete, which may find nothing.
	mayMiss bool
}

// NewAnswers returns nil if no fault follows an answer.
func NewAnswers(specs []Spec) *Answers {
	if !slices.ContainsFunc(specs, func(s Spec) bool { return s.After == Ack || s.After == Compaction }) {
		return nil
	}
	return &Answers{calls: map[uint64]openCall{}}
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
		open.writesIfTrue, open.writesIfFalse = slices.ContainsFunc(r.Txn.Then, writes), slices.ContainsFunc(r.Txn.Else, writes)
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
	occurrence := cue{time: answer.Time}
	if open.member != "" {
		occurrence.members = []string{open.member}
	}
	if a.cues.give(open.event, occurrence) {
		// The round gets this thread now, and not once the client next blocks.
		runtime.Gosched()
	}
}
