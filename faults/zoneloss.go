package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

var zoneLossType = Type{
	Name:     "zone-loss",
	Doc:      "The members of the zone that member names, and the API servers beside them, go silent. No connection is reset.",
	Defaults: func() Settings { return &zoneLoss{} },
}

type zoneLoss struct{}

func (*zoneLoss) needs() Need { return NeedPeerLinks | NeedClientLinks }

func (*zoneLoss) groups() []Selector { return nil }

func (*zoneLoss) validate(s Spec, env Env, report func(field, problem string)) {
	if len(env.Zones) == 0 {
		report("member", "has no zone to lose; add cluster.zones, as in {a: [m0], b: [m1], c: [m2]}, and write member: a")
		return
	}
	var names, zoned []string
	for _, zone := range env.Zones {
		names, zoned = append(names, zone.Name), append(zoned, zone.Members...)
	}
	if len(s.Member) == 0 {
		report("member", fmt.Sprintf(`names no zone; set "member" to one of %s, or to leader for the leader's zone`, strings.Join(names, ", ")))
		return
	}
	for _, member := range without(env.Members, zoned) {
		if slices.ContainsFunc(s.Member, func(word string) bool { return word == member || slices.Contains(keywords, word) }) {
			report("member", fmt.Sprintf("may pick %s, which is in no zone; put it in one, or write one of %s", member, strings.Join(names, ", ")))
			return
		}
	}
}

// place takes in the whole zone of each member that was picked.
func (z *zoneLoss) place(picked []string, env Env, _ string, _ []string) (Settings, []string, bool) {
	spared := env.Members
	for _, zone := range env.Zones {
		if len(without(zone.Members, picked)) < len(zone.Members) {
			spared = without(spared, zone.Members)
		}
	}
	return z, without(env.Members, spared), true
}

// inject also cuts the links inside the zone. Otherwise a zone that holds a majority
// would go on serving its own API servers.
func (*zoneLoss) inject(_ context.Context, t *target, at site) (effect, error) {
	var links []Link
	for _, a := range at.env.Members {
		for _, b := range at.env.Members {
			if !slices.Contains(at.members, a) && !slices.Contains(at.members, b) {
				continue
			}
			server, member := Node{Member: a, APIServer: true}, Node{Member: b}
			links = append(links, Link{From: server, To: member}, Link{From: member, To: server})
			if a != b {
				links = append(links, Link{From: Node{Member: a}, To: member})
			}
		}
	}
	return hinder(t, links, Hindrance{Cut: true}, "all links of "+strings.Join(at.members, " "))
}
