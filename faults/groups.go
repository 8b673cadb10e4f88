package faults

import (
	"errors"
	"fmt"
	"iter"
	"slices"
)

// validateGroups reports each problem as the rest of a sentence about the fault.
func validateGroups(groups []Selector, env Env, report func(problem string)) {
	sound := true
	for _, group := range groups {
		group.validate(env, func(problem string) {
			sound = false
			report(problem)
		})
	}
	// Any member may lead when the round starts.
	for _, leader := range env.Members {
		if _, err := resolveGroups(groups, env, leader, env.Members); sound && err != nil {
			report(err.Error())
			return
		}
	}
}

// resolveGroups gives each group its members, as Selector.resolve does, and no member
// to two. Its error is the rest of a sentence about the fault.
func resolveGroups(groups []Selector, env Env, leader string, preferred []string) ([]Selector, error) {
	home, namedBy := map[string]int{}, map[string]string{}
	followers, others := make([]int, len(groups)), make([]int, len(groups))
	for i, group := range groups {
		var fixed []string
		fixed, followers[i], others[i] = group.demands(len(env.Members))
		for _, word := range fixed {
			for _, member := range named(word, env, leader) {
				if earlier, taken := home[member]; taken && earlier != i {
					return nil, overlap(member, namedBy[member], word)
				}
				home[member], namedBy[member] = i, word
			}
		}
	}
	draw := func(counts []int, except string) bool {
		for i := range counts {
			for _, member := range preferred {
				if _, taken := home[member]; counts[i] > 0 && !taken && member != except {
					home[member] = i
					counts[i]--
				}
			}
		}
		return slices.Max(counts) == 0
	}
	if !draw(followers, leader) || !draw(others, "") {
		return nil, fmt.Errorf("may need more members than the %d there are; shorten its groups or add members", len(env.Members))
	}
	resolved := make([]Selector, len(groups))
	for _, member := range env.Members {
		if i, taken := home[member]; taken {
			resolved[i] = append(resolved[i], member)
		}
	}
	return resolved, nil
}

func overlap(member, first, second string) error {
	switch {
	case first == wordLeader && second == wordLeader:
		return errors.New("has overlapping groups, with the leader in two; name each member once")
	case first == wordLeader || second == wordLeader:
		return fmt.Errorf("has groups that overlap when %s leads; beside leader write follower, and no member or zone", member)
	}
	return fmt.Errorf("has overlapping groups, with %s in two; name each member once", member)
}

// pairsAcross yields each two members of different groups, that of the earlier first.
func pairsAcross(groups []Selector) iter.Seq2[string, string] {
	return func(yield func(near, far string) bool) {
		for i, group := range groups {
			for _, near := range group {
				for _, far := range slices.Concat(groups[i+1:]...) {
					if !yield(near, far) {
						return
					}
				}
			}
		}
	}
}

func without(members, some []string) []string {
	return slices.DeleteFunc(slices.Clone(members), func(m string) bool { return slices.Contains(some, m) })
}
