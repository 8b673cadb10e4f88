package faults

import (
	"context"
	"slices"
	"time"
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

func (p *partition) needs() Need { return p.Reach.needs() }

func (p *partition) groups() []Selector {
	sides, _ := p.Reach.sides()
	return sides
}

func (p *partition) validate(s Spec, env Env, report func(field, problem string)) {
	if p.Mode == modeReset && p.Reach.Direction != bothWays {
		report("direction", "resets connections, which ends both their directions; write mode: hold, or leave direction out")
	}
	most := s.Member.most(env)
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

func (p *partition) place(picked []string, env Env, leader string, preferred []string) (Settings, []string, bool) {
	placed := *p
	if p.Shape == shapeBridge {
		others := without(preferred, picked)
		placed.Reach.Between = slices.Collect(slices.Chunk(Selector(others), (len(others)+1)/2))
	}
	ok := true
	if placed.Reach.hasSides() {
		placed.Reach, picked, ok = placed.Reach.place(env, leader, preferred)
	}
	return &placed, picked, ok
}

func (p *partition) inject(_ context.Context, t *target, at site) (effect, error) {
	links, label := p.Reach.links(at)
	cut := Hindrance{Cut: true, Reset: p.Mode == modeReset}
	if p.HealGap > 0 {
		return hinderUntilHealed(t, links, cut, label, p.HealGap, at.random)
	}
	return hinder(t, links, cut, label)
}
