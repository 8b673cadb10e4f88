package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

var leaveBehindType = Type{
	Name:     "leave-behind",
	Doc:      "Takes a member, by default a follower, out until the raft log has left it behind, and lets it back to be sent a snapshot.",
	Defaults: func() Settings { return &leaveBehind{By: byPartition} },
}

type leaveBehind struct {
	By absence `yaml:"by" enum:"partition,pause,kill" doc:"How the member is taken out."`
}

type absence string

const (
	byPartition absence = "partition"
	byPause     absence = "pause"
	byKill      absence = "kill"
)

const (
	// overtime is how long a round may go on once the other faults are undone.
	overtime = 5 * time.Second
	// snapshotPatience is how long a member that serves gets to show that it was sent a
	// snapshot. It has had one by then if it needed one.
	snapshotPatience = 100 * time.Millisecond
)

func (l *leaveBehind) needs() Need {
	if l.By == byPartition {
		return NeedRaftLog | NeedLogs | NeedPeerLinks
	}
	return NeedRaftLog | NeedLogs | NeedProcesses
}

func (*leaveBehind) instant() bool           { return true }
func (*leaveBehind) openEnded()              {}
func (*leaveBehind) limit() time.Duration    { return 5 * time.Minute }
func (*leaveBehind) defaultMember() Selector { return Selector{wordFollower} }

func (*leaveBehind) validate(s Spec, env Env, report func(field, problem string)) {
	switch {
	case s.For != 0:
		report("for", `lasts until the member is far enough behind; leave "for" out`)
	case len(env.Members) < 3:
		report("type", "needs a majority without the member that it leaves behind; use 3 members or more")
	case s.selector().most(env) > (len(env.Members)-1)/2:
		report("member", "needs a majority without the members that it leaves behind; pick fewer")
	}
}

func (l *leaveBehind) inject(load context.Context, t *target, at site) (effect, error) {
	log, fills := t.cluster.(RaftLog)
	health, serves := t.cluster.(Health)
	if !fills || !serves {
		return effect{}, errors.New("this cluster's raft log cannot be filled")
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(load))
	defer cancel(nil)
	defer context.AfterFunc(load, func() {
		if errors.Is(load.Err(), context.DeadlineExceeded) {
			cancel(fmt.Errorf("it gave up after %v", l.limit()))
		} else if sleep.For(ctx, overtime) {
			cancel(errCutShort)
		}
	})()
	f := &filling{target: t, log: log, rest: without(at.env.Members, at.members), heard: map[Event][]string{}}
	stop, err := log.Follow(f.note)
	if err != nil {
		return effect{}, err
	}
	defer stop()

	// Other faults can keep a log from being truncated in time.
	for range 3 {
		if err := l.whileOut(ctx, t, at, func() error { return f.outrun(ctx) }); err != nil {
			return effect{}, err
		}
		if sent, err := f.awaitSnapshots(ctx, health, at.members); err != nil || sent {
			return effect{evidence: fmt.Sprintf("sent a snapshot after %d entries that changed nothing", f.entries)}, err
		}
	}
	return effect{}, fmt.Errorf("it caught up without a snapshot, after %d entries in all", f.entries)
}

func (l *leaveBehind) whileOut(ctx context.Context, t *target, at site, do func() error) error {
	switch l.By {
	case byPause:
		return whileSilent(ctx, t, at.members, paused, do)
	case byKill:
		return whileSilent(ctx, t, at.members, killed, do)
	case byPartition:
	}
	links, label := defaultReach().links(at)
	cut, err := hinder(t, links, Hindrance{Cut: true}, label)
	if err != nil {
		return err
	}
	return errors.Join(do(), cut.undo(ctx))
}

// filling is one round of leave-behind.
type filling struct {
	target *target
	log    RaftLog
	// rest are the members that stay.
	rest    []string
	entries int

	mu    sync.Mutex
	heard map[Event][]string
}

func (f *filling) note(event Event, member string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heard[event] = append(f.heard[event], member)
}

// silentOn gives those of the members that have not told of the event.
func (f *filling) silentOn(event Event, members []string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return without(members, f.heard[event])
}

func (f *filling) forget(event Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.heard, event)
}

// outrun returns once a member leads whose log no longer reaches back to its start.
func (f *filling) outrun(ctx context.Context) error {
	// A leader sends up to 512 messages that a silent member has not answered, and they
	// arrive later.
	const inFlight = 700
	for entries := f.log.Reach() + inFlight; ; entries = f.log.Reach() {
		f.forget(LogKept)
		leader, err := f.fill(ctx, entries)
		if err != nil {
			return err
		}
		truncating := f.silentOn(LogKept, f.rest)
		if slices.Contains(truncating, leader) || handOver(ctx, f.target, leader, truncating) != "" {
			return nil
		}
		if !sleep.For(ctx, time.Second) {
			return fmt.Errorf("%w, and each member that has sent a snapshot keeps its log for 30s", context.Cause(ctx))
		}
	}
}

// fill goes on through elections and other faults, and returns the last leader.
func (f *filling) fill(ctx context.Context, entries int) (string, error) {
	for {
		if err := f.log.Death(); err != nil {
			return "", err
		}
		done, err := 0, errors.New("no member that stays leads")
		leader := f.target.leader(ctx)
		if slices.Contains(f.rest, leader) {
			done, err = f.log.Fill(ctx, leader, entries)
		}
		f.entries, entries = f.entries+done, entries-done
		switch {
		case err == nil:
			return leader, nil
		case !sleep.For(ctx, electionPoll):
			return "", fmt.Errorf("%w, %d entries short: %w", context.Cause(ctx), entries, err)
		}
	}
}

// awaitSnapshots returns once each member has been sent one, or has caught up without.
func (f *filling) awaitSnapshots(ctx context.Context, health Health, members []string) (sent bool, err error) {
	serving, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	polling, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	var notServing error
	asking.Go(func() {
		notServing = awaitServing(serving, health, members, 2*actionLimit)
		sleep.For(serving, snapshotPatience)
		giveUp()
	})
	for sleep.For(polling, 2*time.Millisecond) {
		if len(f.silentOn(RaftSnapshot, members)) == 0 {
			return true, nil
		}
	}
	asking.Wait()
	if ctx.Err() != nil {
		return false, fmt.Errorf("%w, and no snapshot had come", context.Cause(ctx))
	}
	return false, notServing
}
