package inject

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/etcdbench/etcdbench/internal/control"
)

// Selector says whom a fault hits. Each word is a member's name, a zone's name,
// or one of leader, follower, minority, majority, all and random. An empty
// selector means the leader. For a fault that follows an event, source is the
// member that the event came from.
//
// The words follower, minority, majority and random each add members that no
// other word has picked, so [follower, follower] is two members.
type Selector []string

// The words of a Selector that are no names.
const (
	Leader   = "leader"
	Follower = "follower"
	Minority = "minority"
	Majority = "majority"
	All      = "all"
	Random   = "random"
	// Source is replaced before a selector is resolved.
	Source = "source"
	// Nobody is the default of a fault that is not about members. No scenario has it.
	Nobody = "(nobody)"
)

// Keywords lists the words that any fault may use, so no zone may have one for its name.
var Keywords = []string{Leader, Follower, Minority, Majority, All, Random}

// Topology is what the words of a Selector refer to.
type Topology struct {
	Members []string
	Zones   []control.Zone
}

// Candidates is what one round picks from.
type Candidates struct {
	Topology
	Leader string
	// Preferred holds all members. Where there is a choice, the first that fits is taken.
	Preferred []string
}

// LedBy gives the candidates under a leader, with no preference among them.
func (t Topology) LedBy(leader string) Candidates { return Candidates{t, leader, t.Members} }

func (s Selector) words() []string {
	if len(s) == 0 {
		return []string{Leader}
	}
	return s
}

func (s Selector) needsLeader() bool {
	return slices.Contains(s.words(), Leader) || slices.Contains(s, Follower)
}

// HasSource is false if the word names a zone.
func (s Selector) HasSource(t Topology) bool {
	return slices.Contains(s, Source) && !slices.ContainsFunc(t.Zones, func(z control.Zone) bool { return z.Name == Source })
}

// WithSource puts another word in the place of source.
func (s Selector) WithSource(t Topology, word string) Selector {
	if !s.HasSource(t) {
		return s
	}
	return append(Without(s, Source), word)
}

// Names says whether it picks a member by its name or its zone.
func (s Selector) Names(t Topology, member string) bool {
	return slices.ContainsFunc(s, func(word string) bool { return slices.Contains(t.LedBy("").named(word), member) })
}

// Validate reports each problem as the rest of a sentence about the fault. It may name
// members that are yet to be added; the fault that adds them checks that it comes first.
func (s Selector) Validate(t Topology, added []string, report func(problem string)) {
	if slices.ContainsFunc(s, func(word string) bool { return slices.Contains(added, word) }) {
		t.Members = slices.Concat(t.Members, added)
	}
	known := slices.Concat(Keywords, t.Members)
	for _, zone := range t.Zones {
		known = append(known, zone.Name)
	}
	sound := true
	for _, word := range s {
		switch {
		case !slices.Contains(known, word):
			report(fmt.Sprintf("names the unknown member %q; %s", word, Suggest(word, known)))
		case word == Follower && len(t.Members) == 1:
			report("hits a follower, and a lone member has none; write leader or add members")
		case word == Minority && len(t.Members) < 3:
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
	for _, leader := range t.Members {
		if _, ok := s.Resolve(t.LedBy(leader)); !ok {
			report(fmt.Sprintf("may need more members than the %d there are; shorten its list or add members", len(t.Members)))
			return
		}
	}
}

// Suggest is the remedy for a word that is not known. It guesses less than words.Suggest,
// since short names such as m0 are all near each other.
func Suggest(word string, known []string) string {
	word = strings.ToLower(word)
	for _, name := range known {
		if levenshtein.ComputeDistance(word, name) <= len(name)/3 {
			return fmt.Sprintf("did you mean %q?", name)
		}
	}
	return "write one of " + strings.Join(known, ", ")
}

// Resolve picks the members, in the topology's order. It returns false if there are too few.
func (s Selector) Resolve(from Candidates) ([]string, bool) {
	if slices.Contains(s, Nobody) {
		return nil, true
	}
	fixed, _, _ := s.demands(len(from.Members))
	for _, word := range fixed {
		if len(Without(from.named(word), from.Members...)) > 0 {
			return nil, false
		}
	}
	groups, err := ResolveGroups([]Selector{s}, from)
	if err != nil {
		return nil, false
	}
	return groups[0], len(groups[0]) > 0
}

// demands returns the words that leave no choice, and counts the followers and the
// other members that the rest ask for in a cluster of the given size.
func (s Selector) demands(size int) (fixed []string, followers, others int) {
	for _, word := range s.words() {
		switch word {
		case Follower:
			followers++
		case Random:
			others++
		case Minority:
			others += (size - 1) / 2
		case Majority:
			others += size/2 + 1
		default:
			fixed = append(fixed, word)
		}
	}
	return fixed, followers, others
}

// Most counts the members that it picks under the leader that makes them most.
func (s Selector) Most(t Topology) (most int) {
	for _, leader := range t.Members {
		members, _ := s.Resolve(t.LedBy(leader))
		most = max(most, len(members))
	}
	return most
}

// named gives the members of a word that leaves no choice.
func (c Candidates) named(word string) []string {
	switch word {
	case Leader:
		return []string{c.Leader}
	case All:
		return c.Members
	}
	for _, zone := range c.Zones {
		if zone.Name == word {
			return zone.Members
		}
	}
	return []string{word}
}

// preference shuffles the members, and then moves those that more faults are active on to
// the back, so that two faults on "follower" take out two followers.
func preference(members []string, activeOn map[string]int, random *rand.Rand) []string {
	order := slices.Clone(members)
	random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	slices.SortStableFunc(order, func(a, b string) int { return activeOn[a] - activeOn[b] })
	return order
}

// ValidateGroups reports each problem as the rest of a sentence about the fault.
func ValidateGroups(groups []Selector, t Topology, added []string, report func(problem string)) {
	sound := true
	for _, group := range groups {
		group.Validate(t, added, func(problem string) {
			sound = false
			report(problem)
		})
	}
	// Any member may lead when the round starts.
	for _, leader := range t.Members {
		if _, err := ResolveGroups(groups, t.LedBy(leader)); sound && err != nil {
			report(err.Error())
			return
		}
	}
}

// ResolveGroups gives each group its members, in the topology's order, and no member
// to two. Its error is the rest of a sentence about the fault.
func ResolveGroups(groups []Selector, from Candidates) ([]Selector, error) {
	home, namedBy := map[string]int{}, map[string]string{}
	followers, others := make([]int, len(groups)), make([]int, len(groups))
	for i, group := range groups {
		var fixed []string
		fixed, followers[i], others[i] = group.demands(len(from.Members))
		for _, word := range fixed {
			for _, member := range from.named(word) {
				if earlier, taken := home[member]; taken && earlier != i {
					return nil, overlap(member, namedBy[member], word)
				}
				home[member] = i
				namedBy[member] = word
			}
		}
	}
	draw := func(counts []int, except string) bool {
		for i := range counts {
			for _, member := range from.Preferred {
				if _, taken := home[member]; counts[i] > 0 && !taken && member != except {
					home[member] = i
					counts[i]--
				}
			}
		}
		return slices.Max(counts) == 0
	}
	if !draw(followers, from.Leader) || !draw(others, "") {
		return nil, fmt.Errorf("may need more members than the %d there are; shorten its groups or add members", len(from.Members))
	}
	resolved := make([]Selector, len(groups))
	for _, member := range from.Members {
		if i, taken := home[member]; taken {
			resolved[i] = append(resolved[i], member)
		}
	}
	return resolved, nil
}

func overlap(member, first, second string) error {
	switch {
	case first == Leader && second == Leader:
		return errors.New("has overlapping groups, with the leader in two; name each member once")
	case first == Leader || second == Leader:
		return fmt.Errorf("has groups that overlap when %s leads; beside leader write follower, and no member or zone", member)
	}
	return fmt.Errorf("has overlapping groups, with %s in two; name each member once", member)
}

// Without gives a copy of the members, less some.
func Without(members []string, some ...string) []string {
	return slices.DeleteFunc(slices.Clone(members), func(m string) bool { return slices.Contains(some, m) })
}
