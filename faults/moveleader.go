package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var moveLeaderType = Type{
	Name:     "move-leader",
	Doc:      "Has the leader hand over: to the member that is named, or by default to another.",
	Defaults: func() Settings { return &moveLeader{} },
}

type moveLeader struct{}

func (*moveLeader) needs() Need   { return NeedLeadership }
func (*moveLeader) instant() bool { return true }

func (*moveLeader) validate(s Spec, env Env, report func(field, problem string)) {
	if len(env.Members) < 2 {
		report("type", "moves the leader, and a lone member has nobody to hand over to; add members")
	} else if members, ok := s.Member.resolve(env, env.Members[0], env.Members); ok && len(members) > 1 {
		report("member", "names several members, and only one can lead; name one")
	}
}

func (*moveLeader) inject(ctx context.Context, t *target, at site) (e effect, err error) {
	control, ok := t.cluster.(Leadership)
	if !ok {
		return effect{}, errors.New("this cluster's leader cannot be moved")
	}
	first := true
	err = at.insist(ctx, func() (err error) {
		if !first {
			at.leader = cmp.Or(t.leader(ctx), at.leader)
		}
		first = false
		e, err = moveOnce(ctx, control, at)
		return err
	})
	return e, err
}

func moveOnce(ctx context.Context, control Leadership, at site) (effect, error) {
	if to := at.members[0]; to != at.leader {
		evidence, err := control.MoveLeader(ctx, at.leader, to)
		return effect{evidence: evidence}, err
	}
	var problems []string
	first := slices.Index(at.env.Members, at.leader)
	for _, other := range slices.Concat(at.env.Members[first+1:], at.env.Members[:first]) {
		evidence, err := control.MoveLeader(ctx, at.leader, other)
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", other, err))
			continue
		}
		if namesMember(at.spec.Member, at.env, at.leader) {
			// The member that is named to lead did so already. It gets its place back, so
			// that the round has an effect and still ends as the scenario says.
			var back string
			back, err = control.MoveLeader(ctx, other, at.leader)
			evidence += "; " + back
		}
		return effect{evidence: evidence}, err
	}
	return effect{}, errors.New(strings.Join(problems, "; "))
}

// namesMember says whether a selector picks a member by its name or its zone.
func namesMember(s Selector, env Env, member string) bool {
	return slices.ContainsFunc(s, func(word string) bool { return slices.Contains(named(word, env, ""), member) })
}
