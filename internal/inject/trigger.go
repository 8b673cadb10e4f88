package inject

import (
	"context"
	"errors"
	"fmt"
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
	fault, source := round.Fault, &r.events
	if r.plan.Answers != nil && fault.After.Answered() {
		source = &r.plan.Answers.events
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
