package inject

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/sleep"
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

// eventBus hands the occurrences of events to the rounds that are armed.
type eventBus struct {
	mu      sync.Mutex
	waiting map[Event][]chan occurrence
	last    map[Event]occurrence
}

func newEventBus() *eventBus {
	return &eventBus{waiting: map[Event][]chan occurrence{}, last: map[Event]occurrence{}}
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
	b.last[event] = seen
	waiting := b.waiting[event]
	for _, one := range waiting {
		one <- seen
	}
	delete(b.waiting, event)
	return len(waiting) > 0
}

// leaderPoll is how old an armed round's knowledge of the leader may be, if it picks its
// members by that. One that only notes who leads asks a fifth as often.
const leaderPoll = 50 * time.Millisecond

// followLogs passes on the events that only the members' logs tell of.
func (r *runner) followLogs(faults []*Fault) (stop func(), err error) {
	if !slices.ContainsFunc(faults, func(f *Fault) bool { return f.After.Logged() }) {
		return func() {}, nil
	}
	logs, readable := r.target.Cluster.(control.Logs)
	if !readable {
		return nil, errors.New("this cluster's elections and snapshots cannot be followed")
	}
	return logs.Follow(func(event control.LogEvent, member string) {
		r.events.publish(Event(event), occurrence{r.rec.Now(), []string{member}})
	})
}

// follow plays a fault's rounds, one at a time. One that comes due during the last is
// armed when that has ended.
func (r *runner) follow(ctx context.Context, fault *Fault) {
	var free time.Duration
	for number := range fault.Rounds {
		round := newRound(fault, number)
		armed := max(r.plan.Start+round.start, free)
		if !r.sleepUntil(ctx, armed) && r.rec.Now() < armed || !r.playArmed(ctx, round, armed) {
			return
		}
		free = r.rec.Now()
	}
}

// playArmed reports whether there is time for another round.
func (r *runner) playArmed(ctx context.Context, round *Round, armed time.Duration) bool {
	load, cancel := context.WithTimeout(ctx, r.plan.end()-r.rec.Now())
	defer cancel()
	leader, came := r.awaitTrigger(load, round, armed)
	var err error
	if came && leader == "" && round.Fault.needsLeader() {
		leader, err = r.findLeader(load, true)
	}
	switch {
	case round.number > 0 && (!came || load.Err() != nil):
		r.noteFewerRounds(round)
		return false
	case !came:
		event := string(round.Fault.After)
		if round.Fault.After.OfFault() {
			event = fmt.Sprintf("event %q", event)
		}
		r.fail(round, "the load ended before the "+event+" that it follows; add wait to start it anyway")
	case err != nil:
		r.fail(round, noLeader+err.Error())
	case !r.pick(round, r.target.Topology(), leader):
		r.fail(round, tooFewMembers)
	default:
		r.play(ctx, round)
		return true
	}
	return load.Err() == nil
}

// awaitTrigger returns when the round is to start, with the leader if that is known.
func (r *runner) awaitTrigger(ctx context.Context, round *Round, armed time.Duration) (leader string, came bool) {
	fault, source := round.Fault, r.events
	if r.plan.Answers != nil && fault.After.Answered() {
		source = r.plan.Answers.events
	}
	next, disarm := source.await(fault.After, armed)
	defer disarm()
	tracking, stop := context.WithCancel(ctx)
	defer stop()
	var known atomic.Pointer[string]
	known.Store(new(""))
	r.lookups.Go(func() { r.trackLeader(tracking, &known, fault.needsLeader()) })
	var giveUp <-chan time.Time
	if fault.Wait > 0 {
		giveUp = time.After(armed + fault.Wait - r.rec.Now())
	}
	// The members are drawn from a source of their own, as for any fault.
	random := round.random(^r.plan.Seed)
	share := random.Float64()

	cause := &history.Trigger{Event: string(fault.After)}
	round.cause = cause
	select {
	case <-ctx.Done():
		return "", false
	case <-giveUp:
		cause.Missed = true
		return *known.Load(), ctx.Err() == nil
	case event := <-next:
		cause.Time = event.time
		if len(event.members) > 0 {
			cause.Member = event.members[random.IntN(len(event.members))]
		}
	}
	// A late event must not push the round out of the load.
	delay := time.Duration(share * float64(min(fault.Within, (r.plan.end()-cause.Time)/2)))
	came = ctx.Err() == nil && (delay <= 0 || r.sleepUntil(ctx, cause.Time+delay))
	switch {
	case fault.After == Election && delay < 2*leaderPoll:
		return cause.Member, came
	case fault.After.OfFault() && fault.needsLeader():
		// The other fault may just have hit the leader.
		return "", came
	}
	return *known.Load(), came
}

// trackLeader keeps the leader's name at hand, or "" while none is known.
func (r *runner) trackLeader(ctx context.Context, known *atomic.Pointer[string], needed bool) {
	interval := leaderPoll
	if !needed {
		interval *= 5
	}
	for live := true; live; live = sleep.For(ctx, interval) {
		leader, _ := r.target.LeaderWithin(ctx, 4*leaderPoll)
		known.Store(&leader)
	}
}

// Answers finds the events Ack and Compaction among the records of a load.
type Answers struct {
	events *eventBus

	mu    sync.Mutex
	calls map[uint64]openCall
}

// NewAnswers is only worth its cost to the load if a fault follows an event that is Answered.
func NewAnswers() *Answers { return &Answers{events: newEventBus(), calls: map[uint64]openCall{}} }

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
