package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

var killType = Type{
	Name:     "kill",
	Doc:      "Ends the member's process with SIGKILL, and starts it again on the same data afterwards.",
	Defaults: func() Settings { return &kill{} },
}

type kill struct{}

func (*kill) needs() Need { return NeedProcesses }

func (*kill) inject(ctx context.Context, t *target, at site) (effect, error) {
	return silence(ctx, t, at.members, killed)
}

var pauseType = Type{
	Name:     "pause",
	Doc:      "Freezes the member's process with SIGSTOP. Its connections stay open and silent.",
	Traits:   Traits{HangsMember: true},
	Defaults: func() Settings { return &pause{} },
}

type pause struct{}

func (*pause) needs() Need { return NeedProcesses }

func (*pause) inject(ctx context.Context, t *target, at site) (effect, error) {
	return silence(ctx, t, at.members, paused)
}

// state is how far from running a member is. A later state covers an earlier.
type state int

const (
	running state = iota
	paused
	stopped
	killed
)

// silence holds the members in a state. It hits them all at once, so that none
// gets to react to the loss of another.
func silence(ctx context.Context, t *target, members []string, want state) (effect, error) {
	control, ok := t.cluster.(Processes)
	if !ok {
		return effect{}, errors.New("this cluster's members cannot be killed or paused")
	}
	evidence := make([]string, len(members))
	held := make([]bool, len(members))
	err := together(members, func(i int, member string) error {
		seen, err := t.processes[member].hold(ctx, control, want)
		evidence[i], held[i] = member+": "+seen, err == nil
		return err
	})
	undo := func(ctx context.Context) error {
		return together(members, func(i int, member string) error {
			if !held[i] {
				return nil
			}
			return t.processes[member].release(ctx, control)
		})
	}
	return effect{evidence: strings.Join(evidence, "; "), silenced: members, undo: undo}, err
}

// together calls do for all members at once, and joins the errors on one line.
func together(members []string, do func(i int, member string) error) error {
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
	for i, err := range errs {
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", members[i], err))
		}
	}
	if problems == nil {
		return nil
	}
	if !slices.ContainsFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, errCutShort) }) {
		// All say the same, and the caller must be able to tell.
		return cmp.Or(errs...)
	}
	return errors.New(strings.Join(problems, "; "))
}

// process counts the rounds that keep one member from running. The member runs
// again only when the last has let go. So one whose kill ends during a pause
// stays down, since the pause has promised that it does not run.
type process struct {
	member string

	mu       sync.Mutex
	holds    int
	state    state
	evidence string
	// leaving is set while the member shuts down, for which mu is held.
	leaving atomic.Bool
	// expiries counts the rounds that keep its certificate expired.
	expiries atomic.Int32
}

func (p *process) hold(ctx context.Context, control Processes, want state) (string, error) {
	var cutShort string
	if want != stopped && p.leaving.Load() {
		// A shutdown takes seconds, and this fault is due now. The kill fails only if
		// the member has just ended by itself.
		cutShort, _ = control.Kill(ctx, p.member)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holds > 0 && p.state >= min(want, stopped) {
		p.holds++
		return cmp.Or(cutShort, p.evidence+" (since an earlier fault)"), nil
	}
	act := control.Kill
	stopper, stops := control.(Stopper)
	switch {
	case want == paused:
		act = control.Pause
	case want == stopped && !stops:
		return "", errors.New("it cannot be shut down")
	case want == stopped && p.holds == 0:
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
	p.state, p.evidence = want, evidence
	return evidence, nil
}

func (p *process) release(ctx context.Context, control Processes) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.holds--; p.holds > 0 {
		return nil
	}
	act := control.Resume
	if p.state >= stopped {
		act = control.Restart
	}
	p.state = running
	return act(ctx, p.member)
}
