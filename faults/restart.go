package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var rollingRestartType = Type{
	Name:     "rolling-restart",
	Doc:      "Restarts the members, by default all, one at a time with the leader last, and waits for health at each step. It can change their flags or their etcd.",
	Traits:   Traits{MayChangeEtcd: true},
	Defaults: func() Settings { return &rollingRestart{Etcd: SameEtcd, Restart: defaultRestart} },
}

var restartAllType = Type{
	Name:     "restart-all",
	Doc:      "Shuts the members, by default all, down at once, starts them again, and waits until they serve.",
	Defaults: func() Settings { return &restartAll{Restart: defaultRestart} },
}

// Change says what the fault changes, if it is a rolling restart.
func (s Spec) Change() (Change, bool) {
	if roll, is := s.settings().(*rollingRestart); is {
		return Change{Etcd: roll.Etcd, Flags: roll.Flags}, true
	}
	return Change{}, false
}

// restart is the settings that all restarts share.
type restart struct {
	Grace   time.Duration `yaml:"grace" min:"100ms" doc:"How long a member gets to shut down before it is killed."`
	Timeout time.Duration `yaml:"timeout" min:"1s" doc:"How long members get to serve, at each wait for health."`
}

var defaultRestart = restart{Grace: actionLimit, Timeout: 5 * time.Minute}

// bounce shuts members down together, starts them, and waits until they serve. It
// calls between while they are down.
func (r restart) bounce(ctx context.Context, t *target, health Health, members []string, watch *stopwatch, between func() error) (string, error) {
	watch.reset()
	grace, cancel := context.WithTimeout(ctx, r.Grace)
	defer cancel()
	down, err := silence(grace, t, members, stopped)
	watch.lap("stop")
	if err == nil {
		err = between()
	}
	if down.undo != nil {
		err = errors.Join(err, down.undo(context.WithoutCancel(ctx)))
	}
	if err == nil {
		err = awaitServing(ctx, health, members, r.Timeout)
	}
	return fmt.Sprintf("%s, serving again %v later", down.evidence, watch.lap("start")), err
}

type restartAll struct {
	operation
	Restart restart `yaml:",inline"`
}

func (*restartAll) needs() Need             { return NeedProcesses | NeedStopper | NeedRestarts }
func (*restartAll) defaultMember() Selector { return Selector{wordAll} }

func (s *restartAll) inject(ctx context.Context, t *target, at site) (effect, error) {
	health, ok := t.cluster.(Health)
	if !ok {
		return effect{}, errNoRestarts
	}
	var watch stopwatch
	evidence, err := s.Restart.bounce(ctx, t, health, at.members, &watch, func() error { return nil })
	return effect{evidence: evidence, figures: watch.figures}, err
}

var errNoRestarts = errors.New("this cluster's members cannot be restarted")

type rollingRestart struct {
	operation
	Etcd    Etcd    `yaml:"etcd" enum:"same,next,first" doc:"The binary on which members come back: the one they have, that of --next-etcd, or the one that the cluster began with."`
	Flags   []Flag  `yaml:"flags" doc:"etcd flags that members get from then on, over those that they have. None may name an address or a path."`
	Restart restart `yaml:",inline"`
}

func (*rollingRestart) needs() Need             { return NeedProcesses | NeedStopper | NeedRestarts }
func (*rollingRestart) defaultMember() Selector { return Selector{wordAll} }

func (s *rollingRestart) inject(ctx context.Context, t *target, at site) (effect, error) {
	control, ok := t.cluster.(Restarts)
	if !ok {
		return effect{}, errNoRestarts
	}
	r := &roll{restart: s.Restart, change: Change{Etcd: s.Etcd, Flags: s.Flags}, target: t, control: control, everyone: at.env.Members}
	if err := r.run(ctx, at.members); err != nil {
		return effect{}, fmt.Errorf("the roll stopped after %d of %s: %w", len(r.done), countOf(len(at.members), "member"), err)
	}
	return effect{evidence: strings.Join(without(r.evidence, []string{""}), "; "), figures: r.watch.figures}, nil
}

// roll is one round of a rolling restart.
type roll struct {
	restart
	change   Change
	target   *target
	control  Restarts
	everyone []string

	done, evidence []string
	watch          stopwatch
}

func (r *roll) run(ctx context.Context, members []string) error {
	for left := members; len(left) > 0; left = without(members, r.done) {
		if err := awaitServing(ctx, r.control, r.everyone, r.Timeout); err != nil {
			return fmt.Errorf("the cluster is not healthy: %w", err)
		}
		if len(r.done) == 0 {
			if err := r.note(r.control.BeginChange(ctx, r.change)); err != nil {
				return err
			}
		}
		// The leader is asked for at each step, since it may have changed.
		next := slices.Concat(without(left, []string{r.target.leader(ctx)}), left)[0]
		if heir := handOver(ctx, r.target, next, slices.Concat(r.done, without(r.everyone, r.done))); heir != "" {
			r.evidence = append(r.evidence, next+" handed over to "+heir)
		}
		if err := r.step(ctx, next); err != nil {
			return err
		}
		r.done = append(r.done, next)
	}
	return r.note(r.control.ConfirmChange(ctx, r.change))
}

func (r *roll) note(evidence string, err error) error {
	r.evidence = append(r.evidence, evidence)
	return err
}

// step restarts one member. If a change keeps it from coming back, it is put back as it was.
func (r *roll) step(ctx context.Context, member string) error {
	var revert func()
	err := r.note(r.bounce(ctx, r.target, r.control, []string{member}, &r.watch, func() (err error) {
		revert, err = r.control.ChangeMember(member, r.change)
		return err
	}))
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case revert == nil || r.change.Etcd == SameEtcd && len(r.change.Flags) == 0:
		return fmt.Errorf("a member did not come back: %w", err)
	}
	back := whileSilent(ctx, r.target, []string{member}, killed, func() error { revert(); return nil })
	if back == nil {
		back = awaitServing(ctx, r.control, []string{member}, r.Timeout)
	}
	if back != nil {
		return fmt.Errorf("a member did not come back: %w; nor did it without the change: %w", err, back)
	}
	return fmt.Errorf("a member did not come back: %w; it serves again without the change", err)
}
