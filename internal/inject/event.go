package inject

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
)

// Event is something that a fault can follow: one of the constants, another fault's
// name for its start, or that name and ".end".
type Event string

// The events that are not faults. Ack is the acknowledgement of a write, and Compaction
// that of a compaction.
const (
	Ack          Event = "ack"
	Compaction   Event = "compaction"
	Election           = Event(control.Election)
	RaftSnapshot       = Event(control.RaftSnapshot)
)

// EndSuffix after a fault's name is the event of its end.
const EndSuffix = ".end"

// ClusterEvents lists those that are not faults.
var ClusterEvents = []Event{Ack, Compaction, Election, RaftSnapshot}

// OfFault reports whether it is the start or the end of a fault.
func (e Event) OfFault() bool { return e != "" && !slices.Contains(ClusterEvents, e) }

// Answered reports whether it takes Answers to find it.
func (e Event) Answered() bool { return e == Ack || e == Compaction }

// Logged reports whether it takes the members' logs to find it.
func (e Event) Logged() bool { return e == Election || e == RaftSnapshot }

// An occurrence is one time that an event came.
type occurrence struct {
	time time.Duration
	// members are those that it came from. There are none if that is not known.
	members []string
}

// eventBus hands the occurrences of events to the rounds that are armed. The zero value is ready.
type eventBus struct {
	mu      sync.Mutex
	waiting map[Event][]chan occurrence
	last    map[Event]occurrence
}

// await gives the next occurrence, or the latest if that came at since or later.
func (b *eventBus) await(event Event, since time.Duration) (next <-chan occurrence, cancel func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	one := make(chan occurrence, 1)
	if last, came := b.last[event]; came && last.time >= since {
		one <- last
		return one, func() {}
	}
	if b.waiting == nil {
		b.waiting = map[Event][]chan occurrence{}
	}
	b.waiting[event] = append(b.waiting[event], one)
	return one, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.waiting[event] = slices.DeleteFunc(b.waiting[event], func(other chan occurrence) bool { return other == one })
	}
}

// publish reports whether a round was waiting.
func (b *eventBus) publish(event Event, seen occurrence) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.last == nil {
		b.last = map[Event]occurrence{}
	}
	b.last[event] = seen
	waiting := b.waiting[event]
	for _, one := range waiting {
		one <- seen
	}
	delete(b.waiting, event)
	return len(waiting) > 0
}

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
	seen := occurrence{time: answer.Time}
	if open.member != "" {
		seen.members = []string{open.member}
	}
	if a.events.publish(open.event, seen) {
		// The round gets this thread now, and not once the client next blocks.
		runtime.Gosched()
	}
}
