package inject

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// This file plays the faults that follow an event.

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

	cause := &history.Cause{Event: string(fault.After)}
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
