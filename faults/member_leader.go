package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

var moveLeaderType = Type{
	Name:     "move-leader",
	Doc:      "Has the leader hand over: to the member that is named, or by default to another.",
	Defaults: func() Settings { return &moveLeader{} },
}

type moveLeader struct{}

func (*moveLeader) profile() profile {
	return profile{needs: control.CanMoveLeader, timing: inject.Timing{Instant: true}}
}

func (*moveLeader) validate(s Spec, env Env, report reporter) {
	if len(env.Members) < 2 {
		report("type", "moves the leader, and a lone member has nobody to hand over to; add members")
	} else if members, ok := s.Member.Resolve(env.topology().LedBy(env.Members[0])); ok && len(members) > 1 {
		report("member", "names several members, and only one can lead; name one")
	}
}

func (*moveLeader) inject(ctx context.Context, t *target, at inject.Round) (e inject.Effect, err error) {
	first := true
	err = at.Retry(ctx, func() (err error) {
		if !first {
			at.Leader = cmp.Or(t.Leader(ctx), at.Leader)
		}
		first = false
		e, err = moveOnce(ctx, t.leadership, at)
		return err
	})
	return e, err
}

func moveOnce(ctx context.Context, leadership control.Leadership, at inject.Round) (inject.Effect, error) {
	if to := at.Members[0]; to != at.Leader {
		evidence, err := leadership.MoveLeader(ctx, at.Leader, to)
		return inject.Effect{Evidence: evidence}, err
	}
	var problems []string
	first := slices.Index(at.Topology.Members, at.Leader)
	for _, other := range slices.Concat(at.Topology.Members[first+1:], at.Topology.Members[:first]) {
		evidence, err := leadership.MoveLeader(ctx, at.Leader, other)
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", other, err))
			continue
		}
		if at.Fault.Member.Names(at.Topology, at.Leader) {
			// The member that is named to lead did so already. It gets its place back, so
			// that the round has an effect and still ends as the scenario says.
			var back string
			back, err = leadership.MoveLeader(ctx, other, at.Leader)
			evidence += "; " + back
		}
		return inject.Effect{Evidence: evidence}, err
	}
	return inject.Effect{}, errors.New(strings.Join(problems, "; "))
}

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
	leaveBehindTimeout = 5 * time.Minute
	// leaveBehindGrace is how long a round may go on once the other faults are undone.
	leaveBehindGrace = 5 * time.Second
	// snapshotWait is how long a member that serves gets to show that it was sent a
	// snapshot. It has had one by then if it needed one.
	snapshotWait = 100 * time.Millisecond
)

func (l *leaveBehind) profile() profile {
	takesOut := control.CanKill
	if l.By == byPartition {
		takesOut = control.CanCutPeerLinks
	}
	return profile{
		needs:  control.CanFillRaftLog | control.CanReadLogs | takesOut,
		timing: inject.Timing{Instant: true, OpenEnded: true, Timeout: leaveBehindTimeout},
		member: inject.Selector{inject.Follower},
	}
}

func (*leaveBehind) validate(s Spec, env Env, report reporter) {
	switch {
	case s.For != 0:
		report("for", `lasts until the member is far enough behind; leave "for" out`)
	case len(env.Members) < 3:
		report("type", "needs a majority without the member that it leaves behind; use 3 members or more")
	case s.selector().Most(env.topology()) > (len(env.Members)-1)/2:
		report("member", "needs a majority without the members that it leaves behind; pick fewer")
	}
}

func (l *leaveBehind) inject(load context.Context, t *target, at inject.Round) (inject.Effect, error) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(load))
	defer cancel(nil)
	defer context.AfterFunc(load, func() {
		if errors.Is(load.Err(), context.DeadlineExceeded) {
			cancel(fmt.Errorf("it gave up after %v", leaveBehindTimeout))
		} else if sleep.For(ctx, leaveBehindGrace) {
			cancel(inject.ErrCutShort)
		}
	})()
	f := &logFiller{target: t, rest: inject.Without(at.Topology.Members, at.Members...), heard: map[control.LogEvent][]string{}}
	stop, err := t.raftLog.Follow(f.note)
	if err != nil {
		return inject.Effect{}, err
	}
	defer stop()

	// Other faults can keep a log from being truncated in time.
	for range 3 {
		if err := l.whileOut(ctx, t, at, func() error { return f.outrun(ctx) }); err != nil {
			return inject.Effect{}, err
		}
		if sent, err := f.awaitSnapshots(ctx, at.Members); err != nil || sent {
			return inject.Effect{Evidence: fmt.Sprintf("sent a snapshot after %d entries that changed nothing", f.entries)}, err
		}
	}
	return inject.Effect{}, fmt.Errorf("it caught up without a snapshot, after %d entries in all", f.entries)
}

func (l *leaveBehind) whileOut(ctx context.Context, t *target, at inject.Round, do func() error) error {
	switch l.By {
	case byPause:
		return t.WhileHeld(ctx, at.Members, inject.Paused, do)
	case byKill:
		return t.WhileHeld(ctx, at.Members, inject.Killed, do)
	}
	cut, err := defaultLinks().round(at, control.LinkRule{Cut: true}).apply(t)
	if err != nil {
		return err
	}
	return errors.Join(do(), cut.Undo(ctx))
}

// logFiller is one round of leave-behind.
type logFiller struct {
	target *target
	// rest are the members that stay.
	rest    []string
	entries int

	mu    sync.Mutex
	heard map[control.LogEvent][]string
}

func (f *logFiller) note(event control.LogEvent, member string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heard[event] = append(f.heard[event], member)
}

// silentOn gives those of the members that have not told of the event.
func (f *logFiller) silentOn(event control.LogEvent, members []string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return inject.Without(members, f.heard[event]...)
}

func (f *logFiller) forget(event control.LogEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.heard, event)
}

// outrun returns once a member leads whose log no longer reaches back to its start.
func (f *logFiller) outrun(ctx context.Context) error {
	// A leader sends up to 512 messages that a silent member has not answered, and they
	// arrive later.
	const inFlight = 700
	for entries := f.target.raftLog.Reach() + inFlight; ; entries = f.target.raftLog.Reach() {
		f.forget(control.LogKept)
		leader, err := f.fill(ctx, entries)
		if err != nil {
			return err
		}
		truncating := f.silentOn(control.LogKept, f.rest)
		if slices.Contains(truncating, leader) || handOver(ctx, f.target, leader, truncating) != "" {
			return nil
		}
		if !sleep.For(ctx, time.Second) {
			return fmt.Errorf("%w, and each member that has sent a snapshot keeps its log for 30s", context.Cause(ctx))
		}
	}
}

// fill goes on through elections and other faults, and returns the last leader.
func (f *logFiller) fill(ctx context.Context, entries int) (string, error) {
	for {
		if err := f.target.raftLog.Death(); err != nil {
			return "", err
		}
		done, err := 0, errors.New("no member that stays leads")
		leader := f.target.Leader(ctx)
		if slices.Contains(f.rest, leader) {
			done, err = f.target.raftLog.Fill(ctx, leader, entries)
		}
		f.entries += done
		entries -= done
		switch {
		case err == nil:
			return leader, nil
		case !sleep.For(ctx, inject.ElectionPoll):
			return "", fmt.Errorf("%w, %d entries short: %w", context.Cause(ctx), entries, err)
		}
	}
}

// awaitSnapshots returns once each member has been sent one, or has caught up without.
func (f *logFiller) awaitSnapshots(ctx context.Context, members []string) (sent bool, err error) {
	serving, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	polling, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	var notServing error
	asking.Go(func() {
		notServing = awaitServing(serving, f.target.raftLog, members, 2*inject.ActionTimeout)
		sleep.For(serving, snapshotWait)
		giveUp()
	})
	for sleep.For(polling, 2*time.Millisecond) {
		if len(f.silentOn(control.RaftSnapshot, members)) == 0 {
			return true, nil
		}
	}
	asking.Wait()
	if ctx.Err() != nil {
		return false, fmt.Errorf("%w, and no snapshot had come", context.Cause(ctx))
	}
	return false, notServing
}
