package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Selector says whom a fault hits. Each word is a member's name, a zone's name,
// or one of leader, follower, minority, majority, all and random. An empty
// selector means the leader. For a fault that follows an event, source is the
// member that the event came from.
//
// The words follower, minority, majority and random each add members that no
// other word has picked, so [follower, follower] is two members.
type Selector []string

const (
	wordLeader   = "leader"
	wordFollower = "follower"
	wordMinority = "minority"
	wordMajority = "majority"
	wordAll      = "all"
	wordRandom   = "random"
	// wordSource is replaced before a selector is resolved.
	wordSource = "source"
	// wordNobody is the default of a fault that is not about members. No scenario has it.
	wordNobody = "(nobody)"
)

var keywords = []string{wordLeader, wordFollower, wordMinority, wordMajority, wordAll, wordRandom}

func (s Selector) words() []string {
	if len(s) == 0 {
		return []string{wordLeader}
	}
	return s
}

func (s Selector) needsLeader() bool {
	return slices.Contains(s.words(), wordLeader) || slices.Contains(s, wordFollower)
}

// validate reports each problem as the rest of a sentence about the fault.
func (s Selector) validate(env Env, report func(problem string)) {
	if all := env.EveryMember(); slices.ContainsFunc(s, func(word string) bool { return slices.Contains(all[len(env.Members):], word) }) {
		// The fault that adds them checks that it comes first.
		env.Members = all
	}
	known := slices.Concat(keywords, env.Members)
	for _, zone := range env.Zones {
		known = append(known, zone.Name)
	}
	sound := true
	for _, word := range s {
		switch {
		case !slices.Contains(known, word):
			report(fmt.Sprintf("names the unknown member %q; %s", word, suggest(word, known)))
		case word == wordFollower && len(env.Members) == 1:
			report("hits a follower, and a lone member has none; write leader or add members")
		case word == wordMinority && len(env.Members) < 3:
			report("hits a minority, and a cluster of fewer than 3 has no member to spare; name a member or add members")
		default:
			continue
		}
		sound = false
	}
	if !sound {
		return
	}
	// Any member may lead when the round starts.
	for _, leader := range env.Members {
		if _, ok := s.resolve(env, leader, env.Members); !ok {
			report(fmt.Sprintf("may need more members than the %d there are; shorten its list or add members", len(env.Members)))
			return
		}
	}
}

func suggest(word string, known []string) string {
	choices := "write one of " + strings.Join(known, ", ")
	word = strings.ToLower(word)
	for _, name := range known {
		// Short names such as m0 are all near each other.
		if levenshtein.ComputeDistance(word, name) <= len(name)/3 {
			return fmt.Sprintf("did you mean %q?", name)
		}
	}
	return choices
}

// resolve picks the members, in the order of env.Members. Where there is a
// choice it takes the first that fits from preferred, which holds all members.
// It returns false if there are too few.
func (s Selector) resolve(env Env, leader string, preferred []string) ([]string, bool) {
	if slices.Contains(s, wordNobody) {
		return nil, true
	}
	picked := map[string]bool{}
	fixed, followers, others := s.demands(len(env.Members))
	for _, word := range fixed {
		for _, member := range named(word, env, leader) {
			if !slices.Contains(env.Members, member) {
				return nil, false
			}
			picked[member] = true
		}
	}
	draw := func(count int, except string) bool {
		for _, member := range preferred {
			if count > 0 && !picked[member] && member != except {
				picked[member] = true
				count--
			}
		}
		return count == 0
	}
	if !draw(followers, leader) || !draw(others, "") {
		return nil, false
	}
	members := slices.DeleteFunc(slices.Clone(env.Members), func(m string) bool { return !picked[m] })
	return members, len(members) > 0
}

// demands returns the words that leave no choice, and counts the followers and the
// other members that the rest ask for in a cluster of the given size.
func (s Selector) demands(size int) (fixed []string, followers, others int) {
	for _, word := range s.words() {
		switch word {
		case wordFollower:
			followers++
		case wordRandom:
			others++
		case wordMinority:
			others += (size - 1) / 2
		case wordMajority:
			others += size/2 + 1
		default:
			fixed = append(fixed, word)
		}
	}
	return fixed, followers, others
}

// most counts the members that it picks under the leader that makes them most.
func (s Selector) most(env Env) (most int) {
	for _, leader := range env.Members {
		members, _ := s.resolve(env, leader, env.Members)
		most = max(most, len(members))
	}
	return most
}

// named gives the members of a word that leaves no choice.
func named(word string, env Env, leader string) []string {
	switch word {
	case wordLeader:
		return []string{leader}
	case wordAll:
		return env.Members
	}
	for _, zone := range env.Zones {
		if zone.Name == word {
			return zone.Members
		}
	}
	return []string{word}
}

// preference shuffles the members, and then moves those that more faults are hurting to
// the back, so that two faults on "follower" take out two followers.
func preference(members []string, hurt map[string]int, random *rand.Rand) []string {
	order := slices.Clone(members)
	random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	slices.SortStableFunc(order, func(a, b string) int { return hurt[a] - hurt[b] })
	return order
}
