package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/internal/words"
)

func awaitServing(ctx context.Context, health control.Health, members []string, limit time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not serve within %v", limit))
	defer cancel()
	return inject.ForEach(members, func(_ int, member string) error { return health.AwaitServing(ctx, member) })
}

// handOver moves the leadership off a member that is about to go, to the first of the
// successors that takes it. It returns that one, or "" if the member did not lead or could
// not hand over, in which case the others will elect a leader.
func handOver(ctx context.Context, t *target, member string, successors []string) string {
	if t.leadership == nil || t.Leader(ctx) != member {
		return ""
	}
	for _, successor := range inject.Without(successors, member) {
		if _, err := t.leadership.MoveLeader(ctx, member, successor); err == nil {
			return successor
		}
	}
	return ""
}

// A stopwatch times the steps of an operation.
type stopwatch struct {
	last    time.Time
	figures []history.Figure
}

func (s *stopwatch) reset() { s.last = time.Now() }

// lap ends a step, and returns its time, rounded for the evidence.
func (s *stopwatch) lap(step string) time.Duration {
	took := time.Since(s.last)
	s.figures = append(s.figures, history.Figure{Metric: "took." + step, Value: took.Seconds()})
	s.reset()
	return took.Round(time.Millisecond)
}

var addMemberType = Type{
	Name:     "add-member",
	Doc:      "Adds new members one at a time, each as a learner that catches up and is promoted. They take the next free names, such as m3.",
	Defaults: func() Settings { return &addMember{Count: 1} },
}

type addMember struct {
	Count int `yaml:"count" min:"1" max:"6" doc:"How many members it adds."`
}

func (s *addMember) profile() profile {
	p := operation(inject.Nobody, control.CanKill|control.CanChangeMembership)
	p.adds = s.Count
	return p
}

func (*addMember) validate(s Spec, env Env, report reporter) {
	if len(s.Member) > 0 {
		report("member", `names its new members itself; remove "member"`)
	}
	if size := env.finalSize(); size > maxMembers {
		report("count", fmt.Sprintf("grows the cluster to %d members, and the limit is %d; add fewer", size, maxMembers))
	}
	all := env.EveryMember()
	for _, other := range env.Faults {
		joined := min(int64(len(env.Members))+env.addedBefore(other.At), int64(len(all)))
		notYet := func(word string) bool { return slices.Contains(all[joined:], word) }
		if i := slices.IndexFunc(other.selector(), notYet); i >= 0 {
			report("at", fmt.Sprintf("has not added %s when the fault %q hits it; start that one later", other.selector()[i], other.name()))
		}
	}
}

func (s *addMember) inject(ctx context.Context, t *target, _ inject.Round) (inject.Effect, error) {
	return reconfigure(t, s.Count, func(_ int, watch *stopwatch) (member, evidence string, err error) {
		member = memberName(len(t.Topology().Members))
		watch.reset()
		if evidence, err = join(ctx, t.membership, member, watch, t.membership.Restart); err == nil {
			t.Admit(member)
		}
		return member, evidence, err
	})
}

// reconfigure changes the list of members in steps, each of which is about one member.
func reconfigure(t *target, steps int, step func(int, *stopwatch) (member, evidence string, err error)) (inject.Effect, error) {
	t.reconfiguring.Lock()
	defer t.reconfiguring.Unlock()
	var watch stopwatch
	var evidence []string
	for i := range steps {
		member, done, err := step(i, &watch)
		if err != nil {
			return inject.Effect{}, fmt.Errorf("%s: %w", member, err)
		}
		evidence = append(evidence, member+": "+done)
	}
	return inject.Effect{Evidence: strings.Join(evidence, "; "), Figures: watch.figures}, nil
}

// join takes a member from outside the cluster to serving as a voter.
func join(ctx context.Context, membership control.Membership, member string, watch *stopwatch, start func(context.Context, string) error) (string, error) {
	if err := membership.AddLearner(ctx, member); err != nil {
		return "", fmt.Errorf("it was not added: %w", err)
	}
	added := watch.lap("add")
	if err := start(ctx, member); err != nil {
		return "", fmt.Errorf("it did not start: %w", err)
	}
	index, err := membership.AwaitCatchUp(ctx, member)
	if err != nil {
		return "", fmt.Errorf("it did not catch up: %w", err)
	}
	caughtUp := watch.lap("catch-up")
	if err := membership.Promote(ctx, member); err != nil {
		return "", fmt.Errorf("it was not promoted: %w", err)
	}
	if err := membership.AwaitServing(ctx, member); err != nil {
		return "", fmt.Errorf("it was promoted, and does not serve: %w", err)
	}
	promoted := watch.lap("promote")
	return fmt.Sprintf("added as a learner in %v, caught up to index %d in %v, promoted in %v", added, index, caughtUp, promoted), nil
}

var replaceMemberType = Type{
	Name:     "replace-member",
	Doc:      "Removes the member, by default a follower, adds it again as a learner with no data, lets it catch up and promotes it.",
	Defaults: func() Settings { return &replaceMember{} },
}

type replaceMember struct{}

func (*replaceMember) profile() profile {
	return operation(inject.Follower, control.CanKill|control.CanChangeMembership)
}

func (*replaceMember) validate(s Spec, env Env, report reporter) {
	if int64(len(env.Members))+env.addedBefore(s.At) < 3 {
		report("type", "stops a member to remove it, and a cluster of fewer than 3 has none to spare; add members")
	}
}

func (*replaceMember) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	return reconfigure(t, len(at.Members), func(i int, watch *stopwatch) (member, evidence string, err error) {
		evidence, err = replace(ctx, t, at.Members[i], watch)
		return at.Members[i], evidence, err
	})
}

func replace(ctx context.Context, t *target, member string, watch *stopwatch) (string, error) {
	all := t.Topology().Members
	if err := t.membership.AwaitQuorumWithout(ctx, member); err != nil {
		return "", fmt.Errorf("the cluster cannot spare it: %w", err)
	}
	watch.reset()
	handOver(ctx, t, member, all)
	down, err := t.kill(member)
	if err != nil {
		return "", err
	}
	if err := t.membership.RemoveMember(ctx, member); err != nil {
		return "", errors.Join(fmt.Errorf("it was not removed: %w", err), down.Undo(context.WithoutCancel(ctx)))
	}
	removed := watch.lap("remove")
	// If it cannot be added, it stays down: it has no cluster to go back to.
	joined, err := join(ctx, t.membership, member, watch, func(ctx context.Context, _ string) error { return down.Undo(ctx) })
	return fmt.Sprintf("removed in %v, %s", removed, joined), err
}

// restartLimits is the settings that all restarts share.
type restartLimits struct {
	Grace   time.Duration `yaml:"grace" min:"100ms" doc:"How long a member gets to shut down before it is killed."`
	Timeout time.Duration `yaml:"timeout" min:"1s" doc:"How long members get to serve, at each wait for health."`
}

var defaultRestartLimits = restartLimits{Grace: inject.ActionTimeout, Timeout: 5 * time.Minute}

// bounce shuts members down together, starts them, and waits until they serve. It
// calls between while they are down.
func (r restartLimits) bounce(ctx context.Context, t *target, members []string, watch *stopwatch, between func() error) (string, error) {
	watch.reset()
	grace, cancel := context.WithTimeout(ctx, r.Grace)
	defer cancel()
	down, err := t.Hold(grace, members, inject.Stopped)
	watch.lap("stop")
	if err == nil {
		err = between()
	}
	if down.Undo != nil {
		err = errors.Join(err, down.Undo(context.WithoutCancel(ctx)))
	}
	if err == nil {
		err = awaitServing(ctx, t.restarts, members, r.Timeout)
	}
	return fmt.Sprintf("%s, serving again %v later", down.Evidence, watch.lap("start")), err
}

var restartAllType = Type{
	Name:     "restart-all",
	Doc:      "Shuts the members, by default all, down at once, starts them again, and waits until they serve.",
	Defaults: func() Settings { return &restartAll{Restart: defaultRestartLimits} },
}

type restartAll struct {
	alwaysValid
	Restart restartLimits `yaml:",inline"`
}

func (*restartAll) profile() profile {
	return operation(inject.All, control.CanKill|control.CanShutDown|control.CanRestart)
}

func (s *restartAll) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	var watch stopwatch
	evidence, err := s.Restart.bounce(ctx, t, at.Members, &watch, func() error { return nil })
	return inject.Effect{Evidence: evidence, Figures: watch.figures}, err
}

var rollingRestartType = Type{
	Name:     "rolling-restart",
	Doc:      "Restarts the members, by default all, one at a time with the leader last, and waits for health at each step. It can change their flags or their etcd.",
	Traits:   Traits{MayChangeEtcd: true},
	Defaults: func() Settings { return &rollingRestart{Etcd: control.SameEtcd, Restart: defaultRestartLimits} },
}

type rollingRestart struct {
	alwaysValid
	Etcd    control.Etcd   `yaml:"etcd" enum:"same,next,first" doc:"The binary on which members come back: the one they have, that of --next-etcd, or the one that the cluster began with."`
	Flags   []control.Flag `yaml:"flags" doc:"etcd flags that members get from then on, over those that they have. None may name an address or a path."`
	Restart restartLimits  `yaml:",inline"`
}

func (s *rollingRestart) profile() profile {
	p := operation(inject.All, control.CanKill|control.CanShutDown|control.CanRestart)
	p.change = control.Change{Etcd: s.Etcd, Flags: s.Flags}
	return p
}

func (s *rollingRestart) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	r := &roll{restart: s.Restart, change: s.profile().change, target: t, everyone: at.Topology.Members}
	if err := r.run(ctx, at.Members); err != nil {
		return inject.Effect{}, fmt.Errorf("the roll stopped after %d of %s: %w", len(r.done), words.Count(len(at.Members), "member"), err)
	}
	return inject.Effect{Evidence: strings.Join(inject.Without(r.evidence, ""), "; "), Figures: r.watch.figures}, nil
}

// roll is one round of a rolling restart.
type roll struct {
	restart  restartLimits
	change   control.Change
	target   *target
	everyone []string

	done, evidence []string
	watch          stopwatch
}

func (r *roll) run(ctx context.Context, members []string) error {
	for left := members; len(left) > 0; left = inject.Without(members, r.done...) {
		if err := awaitServing(ctx, r.target.restarts, r.everyone, r.restart.Timeout); err != nil {
			return fmt.Errorf("the cluster is not healthy: %w", err)
		}
		if len(r.done) == 0 {
			if err := r.note(r.target.restarts.BeginChange(ctx, r.change)); err != nil {
				return err
			}
		}
		// The leader is asked for at each step, since it may have changed.
		next := slices.Concat(inject.Without(left, r.target.Leader(ctx)), left)[0]
		doneFirst := slices.Concat(r.done, inject.Without(r.everyone, r.done...))
		if successor := handOver(ctx, r.target, next, doneFirst); successor != "" {
			r.evidence = append(r.evidence, next+" handed over to "+successor)
		}
		if err := r.step(ctx, next); err != nil {
			return err
		}
		r.done = append(r.done, next)
	}
	return r.note(r.target.restarts.ConfirmChange(ctx, r.change))
}

func (r *roll) note(evidence string, err error) error {
	r.evidence = append(r.evidence, evidence)
	return err
}

// step restarts one member. If a change keeps it from coming back, it is put back as it was.
func (r *roll) step(ctx context.Context, member string) error {
	var revert func()
	err := r.note(r.restart.bounce(ctx, r.target, []string{member}, &r.watch, func() (err error) {
		revert, err = r.target.restarts.ChangeMember(member, r.change)
		return err
	}))
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case revert == nil || r.change.Etcd == control.SameEtcd && len(r.change.Flags) == 0:
		return fmt.Errorf("a member did not come back: %w", err)
	}
	back := r.target.WhileHeld(ctx, []string{member}, inject.Killed, func() error { revert(); return nil })
	if back == nil {
		back = awaitServing(ctx, r.target.restarts, []string{member}, r.restart.Timeout)
	}
	if back != nil {
		return fmt.Errorf("a member did not come back: %w; nor did it without the change: %w", err, back)
	}
	return fmt.Errorf("a member did not come back: %w; it serves again without the change", err)
}
