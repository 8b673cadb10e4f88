package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// This file plays the faults that follow an event.

// leaderPoll is how old an armed round's knowledge of the leader may be, if it picks its
// members by that. One that only notes who leads asks a fifth as often.
const leaderPoll = 50 * time.Millisecond

// followLogs passes on the events that only the members' logs tell of.
func (r *runner) followLogs(specs []Spec) (stop func(), err error) {
	if !slices.ContainsFunc(specs, func(s Spec) bool { return s.After.logged() }) {
		return func() {}, nil
	}
	logs, readable := r.target.cluster.(Logs)
	if !readable {
		return nil, errors.New("this cluster's elections and snapshots cannot be followed")
	}
	return logs.Follow(func(event Event, member string) { r.cues.give(trigger(event), cue{r.rec.Now(), []string{member}}) })
}

// follow plays a fault's rounds, one at a time. One that comes due during the last is
// armed when that has ended.
func (r *runner) follow(ctx context.Context, spec *Spec) {
	var free time.Duration
	for number := range int(spec.Rounds(r.plan.Duration)) {
		a := newAttempt(round{spec: spec, number: number, start: spec.At + time.Duration(number)*spec.Every})
		armed := max(r.plan.Start+a.start, free)
		if !r.sleepUntil(ctx, armed) && r.rec.Now() < armed || !r.playArmed(ctx, a, armed) {
			return
		}
		free = r.rec.Now()
	}
}

// playArmed reports whether there is time for another round.
func (r *runner) playArmed(ctx context.Context, a *attempt, armed time.Duration) bool {
	r = new(*r)
	end := r.plan.Start + r.plan.Duration
	load, cancel := context.WithTimeout(ctx, end-r.rec.Now())
	defer cancel()
	leader, came := r.awaitCue(load, a, armed)
	var err error
	if came && leader == "" && a.spec.needsLeader() {
		leader, err = r.findLeader(load, true)
	}
	r.plan.Members = r.target.members()
	var reason string
	switch {
	case a.number > 0 && (!came || load.Err() != nil):
		r.noteFewerRounds(a)
		return false
	case !came:
		reason = fmt.Sprintf("the load ended before the %s that it follows; add wait to start it anyway", a.spec.After.describe())
	case err != nil:
		reason = "found no leader to choose its members by: " + err.Error()
	case !r.pick(a, leader):
		reason = "found too few members to choose from"
	default:
		r.play(ctx, a.placed(), leader)
		r.finish(a)
		return true
	}
	r.record(a, history.Fault{Stage: history.FaultFailed, Detail: reason})
	return load.Err() == nil
}

func (e trigger) describe() string {
	if e.ofFault() {
		return fmt.Sprintf("event %q", e)
	}
	return string(e)
}

// awaitCue returns when the round is to start, with the leader if that is known.
func (r *runner) awaitCue(ctx context.Context, a *attempt, armed time.Duration) (leader string, came bool) {
	spec, source := a.spec, r.cues
	if answers := r.plan.Answers; answers != nil && (spec.After == Ack || spec.After == Compaction) {
		source = &answers.cues
	}
	next, disarm := source.await(spec.After, armed)
	defer disarm()
	tracking, stop := context.WithCancel(ctx)
	defer stop()
	var known atomic.Pointer[string]
	known.Store(new(""))
	r.helpers.Go(func() { r.trackLeader(tracking, &known, spec.needsLeader()) })
	var giveUp <-chan time.Time
	if spec.Wait > 0 {
		giveUp = time.After(armed + spec.Wait - r.rec.Now())
	}
	// The members are drawn from a source of their own, as for any fault.
	random := a.random(^r.plan.Seed)
	share := random.Float64()

	a.cause = &history.Cause{Event: string(spec.After)}
	select {
	case <-ctx.Done():
		return "", false
	case <-giveUp:
		a.cause.Missed = true
		return *known.Load(), ctx.Err() == nil
	case event := <-next:
		if a.cause.Time = event.time; len(event.members) > 0 {
			a.cause.Member = event.members[random.IntN(len(event.members))]
		}
	}
	// A late event must not push the round out of the load.
	delay := time.Duration(share * float64(min(spec.Within, (r.plan.Start+r.plan.Duration-a.cause.Time)/2)))
	came = ctx.Err() == nil && (delay <= 0 || r.sleepUntil(ctx, a.cause.Time+delay))
	switch {
	case spec.After == election && delay < 2*leaderPoll:
		return a.cause.Member, came
	case spec.After.ofFault() && spec.needsLeader():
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
		lookup, cancel := context.WithTimeout(ctx, 4*leaderPoll)
		leader, _ := r.target.cluster.Leader(lookup)
		cancel()
		known.Store(&leader)
	}
}

// source is the word that stands for source in this round.
func (a *attempt) source() string {
	if a.cause == nil {
		return wordRandom
	}
	return cmp.Or(a.cause.Member, wordRandom)
}
