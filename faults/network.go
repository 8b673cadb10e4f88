package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/units"
)

var partitionType = Type{
	Name:     "partition",
	Doc:      "Cuts links, by default those between the member and the rest. Several members stay connected among themselves.",
	Defaults: func() Settings { return &partition{Shape: shapeSplit, Mode: modeHold, Reach: defaultReach()} },
}

type partition struct {
	Shape   partitionShape `yaml:"shape" enum:"split,bridge" doc:"With bridge, the other members form two halves that reach the member but not each other."`
	Reach   reach          `yaml:",inline"`
	Mode    partitionMode  `yaml:"mode" enum:"hold,reset" doc:"Whether bytes wait in silence until the cut heals, or connections are reset and refused."`
	HealGap time.Duration  `yaml:"heal-gap" max:"1h" doc:"Heals the links one at a time, in a random order, this far apart. By default all heal at once."`
}

type (
	partitionShape string
	partitionMode  string
)

const (
	shapeSplit  partitionShape = "split"
	shapeBridge partitionShape = "bridge"

	modeHold  partitionMode = "hold"
	modeReset partitionMode = "reset"
)

func (p *partition) profile() profile {
	return profile{needs: p.Reach.needs(), groups: p.Reach.sides(), place: p.place}
}

func (p *partition) validate(s Spec, env Env, report reporter) {
	if p.Mode == modeReset && p.Reach.Direction != bothWays {
		report("direction", "resets connections, which ends both their directions; write mode: hold, or leave direction out")
	}
	most := s.Member.Most(env.topology())
	switch {
	case p.Shape == shapeBridge && len(env.Members) < 3:
		report("shape", "is a bridge, which takes 3 members: one on each side and one between; add members")
	case p.Shape == shapeBridge && p.Reach.hasSides():
		report("shape", `is a bridge with groups; to choose its sides write them under "between", and leave shape out`)
	case p.Shape == shapeBridge && len(env.Members)-most < 2:
		report("member", "is a bridge that leaves fewer than 2 members for its sides; pick fewer members as the bridge")
	case p.Shape == shapeBridge && p.Reach.Direction != bothWays:
		report("direction", `is a bridge, whose sides have no order; for one direction write them under "between", and leave shape out`)
	case p.Shape == shapeBridge && p.Reach.Links == clientLinks:
		report("links", "is a bridge on client links alone; write links: peers or links: all")
	case len(env.Members) > 1 && most == len(env.Members) && !p.Reach.hasSides() && p.Reach.Links != clientLinks:
		report("member", "parts all members from the rest, and there is no rest; pick fewer, or part each from each with groups: [m0, m1, ...]")
	default:
		p.Reach.validate(s, env, report)
	}
}

func (p *partition) place(picked []string, from inject.Candidates) (inject.Placement, bool) {
	reach := p.Reach
	if p.Shape == shapeBridge {
		others := inject.Without(from.Preferred, picked...)
		reach.Between = slices.Collect(slices.Chunk(inject.Selector(others), (len(others)+1)/2))
	}
	return reach.place(picked, from)
}

func (p *partition) inject(_ context.Context, t *target, at inject.Round) (inject.Effect, error) {
	cut := p.Reach.round(at, control.LinkRule{Cut: true, Reset: p.Mode == modeReset})
	if p.HealGap > 0 {
		return cut.applyToHealInTurn(t, p.HealGap, at.Random)
	}
	return cut.apply(t)
}

var slowNetworkType = Type{
	Name:     "slow-network",
	Doc:      "Delays or throttles links, by default those between the member and the rest. With member: all it is on every link.",
	Defaults: func() Settings { return &slowNetwork{Reach: defaultReach()} },
}

type slowNetwork struct {
	Delay     time.Duration   `yaml:"delay" max:"1m" doc:"What it adds each way, so a round trip gains twice this."`
	Jitter    time.Duration   `yaml:"jitter" max:"1m" doc:"Varies the delay evenly, by up to this much above and below."`
	Bandwidth units.Bandwidth `yaml:"bandwidth" zero:"off" min:"1kB/s" doc:"The most that each link carries each way, or off."`
	Reach     reach           `yaml:",inline"`
}

func (s *slowNetwork) profile() profile {
	return profile{needs: s.Reach.needs() | control.CanSlowLinks, groups: s.Reach.sides(), place: s.Reach.place}
}

func (s *slowNetwork) validate(spec Spec, env Env, report reporter) {
	switch {
	case s.Jitter > s.Delay:
		report("jitter", fmt.Sprintf("varies a delay of %v by %v, which would take it below zero; write a delay of at least the jitter", s.Delay, s.Jitter))
	case s.Delay == 0 && s.Bandwidth == 0:
		report("delay", "slows nothing; give it a delay, such as 25ms, or a bandwidth, such as 100Mbit")
	}
	everyLink := len(env.Members) > 1 && !s.Reach.hasSides() && spec.Member.Most(env.topology()) == len(env.Members)
	if everyLink && s.Reach.Links != clientLinks && s.Reach.Direction != bothWays {
		report("direction", "is on all members, so what goes out of one comes in to another; pick fewer members, or leave direction out")
	}
	s.Reach.validate(spec, env, report)
}

func (s *slowNetwork) inject(_ context.Context, t *target, at inject.Round) (inject.Effect, error) {
	return s.Reach.round(at, control.LinkRule{Delay: s.Delay, Jitter: s.Jitter, Bandwidth: s.Bandwidth}).apply(t)
}

var zoneLossType = Type{
	Name:     "zone-loss",
	Doc:      "The members of the zone that member names, and the API servers beside them, go silent. No connection is reset.",
	Defaults: func() Settings { return &zoneLoss{} },
}

type zoneLoss struct{}

func (*zoneLoss) profile() profile {
	return profile{needs: control.CanCutPeerLinks | control.CanCutClientLinks, place: wholeZones}
}

func (*zoneLoss) validate(s Spec, env Env, report reporter) {
	if len(env.Zones) == 0 {
		report("member", "has no zone to lose; add cluster.zones, as in {a: [m0], b: [m1], c: [m2]}, and write member: a")
		return
	}
	var names, zoned []string
	for _, zone := range env.Zones {
		names = append(names, zone.Name)
		zoned = append(zoned, zone.Members...)
	}
	if len(s.Member) == 0 {
		report("member", fmt.Sprintf(`names no zone; set "member" to one of %s, or to leader for the leader's zone`, strings.Join(names, ", ")))
		return
	}
	for _, member := range inject.Without(env.Members, zoned...) {
		if slices.ContainsFunc(s.Member, func(word string) bool { return word == member || slices.Contains(inject.Keywords, word) }) {
			report("member", fmt.Sprintf("may pick %s, which is in no zone; put it in one, or write one of %s", member, strings.Join(names, ", ")))
			return
		}
	}
}

// wholeZones takes in the whole zone of each member that was picked.
func wholeZones(picked []string, from inject.Candidates) (inject.Placement, bool) {
	spared := from.Members
	for _, zone := range from.Zones {
		if len(inject.Without(zone.Members, picked...)) < len(zone.Members) {
			spared = inject.Without(spared, zone.Members...)
		}
	}
	return inject.Placement{Members: inject.Without(from.Members, spared...)}, true
}

// inject also cuts the links inside the zone. Otherwise a zone that holds a majority
// would go on serving its own API servers.
func (*zoneLoss) inject(_ context.Context, t *target, at inject.Round) (inject.Effect, error) {
	var links []control.Link
	for _, a := range at.Topology.Members {
		for _, b := range at.Topology.Members {
			if !slices.Contains(at.Members, a) && !slices.Contains(at.Members, b) {
				continue
			}
			server, member := control.Node{Member: a, APIServer: true}, control.Node{Member: b}
			links = append(links, control.Link{From: server, To: member}, control.Link{From: member, To: server})
			if a != b {
				links = append(links, control.Link{From: control.Node{Member: a}, To: member})
			}
		}
	}
	cut := &linkRound{links: links, rule: control.LinkRule{Cut: true}, label: "all links of " + strings.Join(at.Members, " ")}
	return cut.apply(t)
}
