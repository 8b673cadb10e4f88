package faults

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

var replaceMemberType = Type{
	Name:     "replace-member",
	Doc:      "Removes the member, by default a follower, adds it again as a learner with no data, lets it catch up and promotes it.",
	Defaults: func() Settings { return &replaceMember{} },
}

var addMemberType = Type{
	Name:     "add-member",
	Doc:      "Adds new members one at a time, each as a learner that catches up and is promoted. They take the next free names, such as m3.",
	Defaults: func() Settings { return &addMember{Count: 1} },
}

var errNoMembership = errors.New("this cluster's list of members cannot be changed")

// maxMembers is the most that etcd advises, and that a scenario may begin with.
const maxMembers = 7

// EveryMember lists the members that the cluster begins with, and then those that its
// faults add, up to the limit for a cluster.
func (e Env) EveryMember() []string {
	all := slices.Clone(e.Members)
	for n, most := len(all), min(e.finalSize(), maxMembers); n < int(most); n++ {
		all = append(all, memberName(n))
	}
	return all
}

func (e Env) finalSize() int64 {
	return int64(len(e.Members)) + e.addedBefore(e.Duration)
}

// addedBefore counts the members whose addition is planned to start before a time.
func (e Env) addedBefore(t time.Duration) (count int64) {
	for _, spec := range e.Faults {
		if add, is := spec.settings().(*addMember); is {
			count += int64(add.Count) * min(spec.Rounds(t), maxRounds)
		}
	}
	return count
}

// AddedMembers names the members that faults may add to a cluster of the given size.
// The load's duration is not known here, so a fault that repeats may fill the cluster.
func (specs Specs) AddedMembers(size int) []string {
	return Env{Duration: math.MaxInt64, Members: make([]string, size), Faults: specs}.EveryMember()[size:]
}

func memberName(n int) string { return "m" + strconv.Itoa(n) }

type addMember struct {
	operation
	Count int `yaml:"count" min:"1" max:"6" doc:"How many members it adds."`
}

func (*addMember) needs() Need             { return NeedProcesses | NeedMembership }
func (*addMember) defaultMember() Selector { return Selector{wordNobody} }

func (*addMember) validate(s Spec, env Env, report func(field, problem string)) {
	if len(s.Member) > 0 {
		report("member", `names its new members itself; remove "member"`)
	}
	if size := env.finalSize(); size > maxMembers {
		report("count", fmt.Sprintf("grows the cluster to %d members, and the limit is %d; add fewer", size, maxMembers))
	}
	all := env.EveryMember()
	for _, other := range env.Faults {
		joined := min(int64(len(env.Members))+env.addedBefore(other.At), int64(len(all)))
		if i := slices.IndexFunc(other.selector(), func(word string) bool { return slices.Contains(all[joined:], word) }); i >= 0 {
			report("at", fmt.Sprintf("has not added %s when the fault %q hits it; start that one later", other.selector()[i], other.name()))
		}
	}
}

func (s *addMember) inject(ctx context.Context, t *target, _ site) (effect, error) {
	control, ok := t.cluster.(Membership)
	processes, starts := t.cluster.(Processes)
	if !ok || !starts {
		return effect{}, errNoMembership
	}
	t.reconfiguring.Lock()
	defer t.reconfiguring.Unlock()
	var (
		watch    stopwatch
		evidence []string
	)
	for range s.Count {
		member := memberName(len(t.members()))
		watch.reset()
		joined, err := join(ctx, control, member, &watch, processes.Restart)
		if err != nil {
			return effect{}, fmt.Errorf("%s: %w", member, err)
		}
		t.admit(member)
		evidence = append(evidence, member+": "+joined)
	}
	return effect{evidence: strings.Join(evidence, "; "), figures: watch.figures}, nil
}

// join takes a member from outside the cluster to serving as a voter.
func join(ctx context.Context, control Membership, member string, watch *stopwatch, start func(context.Context, string) error) (string, error) {
	if err := control.AddLearner(ctx, member); err != nil {
		return "", fmt.Errorf("it was not added: %w", err)
	}
	added := watch.lap("add")
	if err := start(ctx, member); err != nil {
		return "", fmt.Errorf("it did not start: %w", err)
	}
	index, err := control.AwaitCatchUp(ctx, member)
	if err != nil {
		return "", fmt.Errorf("it did not catch up: %w", err)
	}
	caughtUp := watch.lap("catch-up")
	if err := control.Promote(ctx, member); err != nil {
		return "", fmt.Errorf("it was not promoted: %w", err)
	}
	if err := control.AwaitServing(ctx, member); err != nil {
		return "", fmt.Errorf("it was promoted, and does not serve: %w", err)
	}
	return fmt.Sprintf("added as a learner in %v, caught up to index %d in %v, promoted in %v", added, index, caughtUp, watch.lap("promote")), nil
}

type replaceMember struct{ operation }

func (*replaceMember) needs() Need             { return NeedProcesses | NeedMembership }
func (*replaceMember) defaultMember() Selector { return Selector{wordFollower} }

func (*replaceMember) validate(s Spec, env Env, report func(field, problem string)) {
	if int64(len(env.Members))+env.addedBefore(s.At) < 3 {
		report("type", "stops a member to remove it, and a cluster of fewer than 3 has none to spare; add members")
	}
}

func (*replaceMember) inject(ctx context.Context, t *target, at site) (effect, error) {
	control, ok := t.cluster.(Membership)
	if !ok {
		return effect{}, errNoMembership
	}
	t.reconfiguring.Lock()
	defer t.reconfiguring.Unlock()
	var (
		watch    stopwatch
		evidence []string
	)
	for _, member := range at.members {
		replaced, err := replace(ctx, t, control, member, &watch)
		if err != nil {
			return effect{}, fmt.Errorf("%s: %w", member, err)
		}
		evidence = append(evidence, member+": "+replaced)
	}
	return effect{evidence: strings.Join(evidence, "; "), figures: watch.figures}, nil
}

func replace(ctx context.Context, t *target, control Membership, member string, watch *stopwatch) (string, error) {
	all := t.members()
	if err := control.AwaitQuorumWithout(ctx, member); err != nil {
		return "", fmt.Errorf("the cluster cannot spare it: %w", err)
	}
	watch.reset()
	handOver(ctx, t, member, all)
	killing, cancel := context.WithTimeout(context.WithoutCancel(ctx), actionLimit)
	defer cancel()
	down, err := silence(killing, t, []string{member}, killed)
	if err != nil {
		return "", err
	}
	if err := control.RemoveMember(ctx, member); err != nil {
		return "", errors.Join(fmt.Errorf("it was not removed: %w", err), down.undo(context.WithoutCancel(ctx)))
	}
	removed := watch.lap("remove")
	// If it cannot be added, it stays down: it has no cluster to go back to.
	joined, err := join(ctx, control, member, watch, func(ctx context.Context, _ string) error { return down.undo(ctx) })
	return fmt.Sprintf("removed in %v, %s", removed, joined), err
}
