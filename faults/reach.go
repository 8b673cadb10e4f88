package faults

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/control"
)

// reach says which links a partition or a slow network is on.
type reach struct {
	Groups    []Selector `yaml:"groups" doc:"In place of member: two or more groups, as in [[m0, m1], [m2, m3]]. It hits the links between groups, and the members left out form one more."`
	Between   []Selector `yaml:"between" doc:"Like groups, but the members left out keep all their links. [leader, follower] is one link."`
	Links     linkKind   `yaml:"links" enum:"peers,clients,all" doc:"Which links it hits: those between members, those between API servers and members, or both."`
	Direction direction  `yaml:"direction" enum:"both,in,out" doc:"Whether it hits what member, or the earlier of two groups, receives (in), sends (out), or both."`
}

type (
	linkKind  string
	direction string
)

const (
	peerLinks   linkKind = "peers"
	clientLinks linkKind = "clients"
	allLinks    linkKind = "all"

	bothWays direction = "both"
	inward   direction = "in"
	outward  direction = "out"
)

func defaultReach() reach { return reach{Links: peerLinks, Direction: bothWays} }

func (r reach) needs() (need Need) {
	if r.Links != clientLinks {
		need |= NeedPeerLinks
	}
	if r.Links != peerLinks {
		need |= NeedClientLinks
	}
	if r.Direction != bothWays {
		need |= control.CanSplitDirections
	}
	return need
}

// sides returns Groups or Between, and the name of that field.
func (r reach) sides() (sides []Selector, field string) {
	if len(r.Groups) > 0 {
		return r.Groups, "groups"
	}
	return r.Between, "between"
}

func (r reach) hasSides() bool { return len(r.Groups)+len(r.Between) > 0 }

func (r reach) validate(s Spec, env Env, report func(field, problem string)) {
	sides, field := r.sides()
	switch {
	case len(env.Members) == 1 && r.Links != clientLinks:
		report("links", "is on the links between members, and a lone member has none; add members, or write links: clients")
	case !r.hasSides():
	case len(r.Groups) > 0 && len(r.Between) > 0:
		report("between", `has both "groups" and "between"; remove one of them`)
	case len(s.Member) > 0:
		report("member", fmt.Sprintf(`has both "member" and %q; remove one of them`, field))
	case len(sides) == 1:
		report(field, `has only one group; add another, as in [[m0, m1], [m2]], or use "member" to part these from the rest`)
	case r.Links == clientLinks && !env.AllEndpoints:
		report("links", `is on the client links between groups, and each API server talks only to the member beside it; use "member", or set cluster.endpoints to all`)
	default:
		validateGroups(sides, env, func(problem string) { report(field, problem) })
	}
}

// place replaces the words of the groups by members, and returns all of those.
func (r reach) place(env Env, leader string, preferred []string) (placed reach, members []string, ok bool) {
	sides, _ := r.sides()
	groups, err := resolveGroups(sides, env, leader, preferred)
	if err != nil {
		return r, nil, false
	}
	rest := without(env.Members, slices.Concat(groups...))
	if len(r.Groups) > 0 && len(rest) > 0 {
		groups, rest = append(groups, rest), nil
	}
	r.Groups, r.Between = nil, groups
	return r, without(env.Members, rest), true
}

// links lists the links of a round whose groups, if any, are placed, and describes them.
func (r reach) links(at site) (links []Link, label string) {
	join := func(near, far Node) {
		if r.Direction != inward {
			links = append(links, Link{From: near, To: far})
		}
		if r.Direction != outward {
			links = append(links, Link{From: far, To: near})
		}
	}
	sides, rest := r.Between, without(at.env.Members, at.members)
	switch {
	case r.hasSides():
	case len(rest) > 0:
		sides = []Selector{at.members, rest}
	default:
		for _, member := range at.members {
			sides = append(sides, Selector{member})
		}
	}
	for near, far := range pairsAcross(sides) {
		if r.Links != clientLinks {
			join(Node{Member: near}, Node{Member: far})
		}
		// An API server is in the group of the member beside it.
		if r.Links != peerLinks && r.hasSides() {
			join(Node{Member: near, APIServer: true}, Node{Member: far})
			join(Node{Member: near}, Node{Member: far, APIServer: true})
		}
	}
	if r.Links != peerLinks && !r.hasSides() {
		for _, member := range at.members {
			for _, server := range at.env.Members {
				join(Node{Member: member}, Node{Member: server, APIServer: true})
			}
		}
	}
	return links, r.describe(sides, at.members)
}

// describe gives a text such as "m0 m1 | m2", with an arrow for one direction.
func (r reach) describe(sides []Selector, members []string) string {
	bar := map[direction]string{bothWays: " | ", inward: " <- ", outward: " -> "}[r.Direction]
	var groups []string
	for _, side := range sides {
		groups = append(groups, strings.Join(side, " "))
	}
	peers, clients := strings.Join(groups, bar), strings.Join(members, " ")+bar+"API servers"
	switch {
	case r.Links == peerLinks:
		return peers
	case r.hasSides() && r.Links == clientLinks:
		return "client links of " + peers
	case r.hasSides():
		return "all links of " + peers
	case r.Links == clientLinks:
		return clients
	}
	return peers + ", and " + clients
}
