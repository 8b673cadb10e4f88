package inject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
)

// Target is a cluster, with what the rounds of a run have done to its members.
type Target struct {
	Cluster control.Cluster

	mu        sync.Mutex
	topology  Topology
	processes map[string]*process
}

// NewTarget is for a cluster whose members all run.
func NewTarget(cluster control.Cluster, topology Topology) *Target {
	return &Target{Cluster: cluster, topology: topology, processes: map[string]*process{}}
}

// Topology has the members that the cluster began with, and then those that were admitted.
func (t *Target) Topology() Topology {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.topology
}

// Admit lets later rounds pick a member that has joined.
func (t *Target) Admit(member string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.topology.Members = append(slices.Clip(t.topology.Members), member)
}

func (t *Target) process(member string) *process {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.processes[member] == nil {
		t.processes[member] = &process{member: member}
	}
	return t.processes[member]
}

// LeaderWithin asks once who leads.
func (t *Target) LeaderWithin(ctx context.Context, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return t.Cluster.Leader(ctx)
}

// Leader is empty if none is known.
func (t *Target) Leader(ctx context.Context) string {
	leader, _ := t.LeaderWithin(ctx, 3*LookupTimeout)
	return leader
}

// State is how far from running a member is. A later state covers an earlier.
type State int

// The states. A member is Stopped by a shutdown.
const (
	Running State = iota
	Paused
	Stopped
	Killed
)

// Hold keeps the members in a state. It hits them all at once, so that none
// gets to react to the loss of another.
func (t *Target) Hold(ctx context.Context, members []string, want State) (Effect, error) {
	processes, ok := t.Cluster.(control.Processes)
	if !ok {
		return Effect{}, errors.New("this cluster's members cannot be killed or paused")
	}
	evidence := make([]string, len(members))
	held := make([]bool, len(members))
	err := ForEach(members, func(i int, member string) error {
		seen, err := t.process(member).hold(ctx, processes, want)
		evidence[i] = member + ": " + seen
		held[i] = err == nil
		return err
	})
	undo := func(ctx context.Context) error {
		return ForEach(members, func(i int, member string) error {
			if !held[i] {
				return nil
			}
			return t.process(member).release(ctx, processes)
		})
	}
	return Effect{Evidence: strings.Join(evidence, "; "), Silenced: members, Undo: undo}, err
}

// WhileHeld calls do while the members are held in a state, and then lets them run.
func (t *Target) WhileHeld(ctx context.Context, members []string, want State, do func() error) error {
	// The end of the load must not leave a member in doubt.
	ctx = context.WithoutCancel(ctx)
	holding, cancel := context.WithTimeout(ctx, ActionTimeout)
	defer cancel()
	held, err := t.Hold(holding, members, want)
	if err == nil {
		err = do()
	}
	if held.Undo != nil {
		err = errors.Join(err, held.Undo(ctx))
	}
	return err
}

// process counts the rounds that keep one member from running. The member runs
// again only when the last has let go. So one whose kill ends during a pause
// stays down, since the pause has promised that it does not run.
type process struct {
	member string

	mu       sync.Mutex
	holds    int
	state    State
	evidence string
	// leaving is set while the member shuts down, for which mu is held.
	leaving atomic.Bool
}

func (p *process) hold(ctx context.Context, processes control.Processes, want State) (string, error) {
	var cutShort string
	if want != Stopped && p.leaving.Load() {
		// A shutdown takes seconds, and this fault is due now. The kill fails only if
		// the member has just ended by itself.
		cutShort, _ = processes.Kill(ctx, p.member)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holds > 0 && p.state >= min(want, Stopped) {
		p.holds++
		return cmp.Or(cutShort, p.evidence+" (since an earlier fault)"), nil
	}
	act := processes.Kill
	stopper, stops := processes.(control.Stopper)
	switch {
	case want == Paused:
		act = processes.Pause
	case want == Stopped && !stops:
		return "", errors.New("it cannot be shut down")
	case want == Stopped && p.holds == 0:
		// A paused member is killed instead, since it would have to run to shut down.
		act = stopper.Shutdown
		p.leaving.Store(true)
		defer p.leaving.Store(false)
	}
	evidence, err := act(ctx, p.member)
	if err != nil {
		return "", err
	}
	p.holds++
	p.state = want
	p.evidence = evidence
	return evidence, nil
}

func (p *process) release(ctx context.Context, processes control.Processes) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holds--; p.holds > 0 {
		return nil
	}
	act := processes.Resume
	if p.state >= Stopped {
		act = processes.Restart
	}
	p.state = Running
	return act(ctx, p.member)
}

// ForEach calls do for all members at once, and joins the errors on one line.
func ForEach(members []string, do func(i int, member string) error) error {
	errs := make([]error, len(members))
	var wg sync.WaitGroup
	for i, member := range members {
		if i == len(members)-1 {
			// A goroutine might have to wait for its turn.
			errs[i] = do(i, member)
			break
		}
		wg.Go(func() { errs[i] = do(i, member) })
	}
	wg.Wait()
	var problems []string
	onlyCutShort := true
	for i, err := range errs {
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", members[i], err))
			onlyCutShort = onlyCutShort && errors.Is(err, ErrCutShort)
		}
	}
	if onlyCutShort {
		// There is no error, or all say the same and the caller must be able to tell.
		return cmp.Or(errs...)
	}
	return errors.New(strings.Join(problems, "; "))
}
