package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/units"
)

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

func (s *slowNetwork) needs() Need { return s.Reach.needs() | control.CanSlowLinks }

func (s *slowNetwork) groups() []Selector {
	sides, _ := s.Reach.sides()
	return sides
}

func (s *slowNetwork) validate(spec Spec, env Env, report func(field, problem string)) {
	switch {
	case s.Jitter > s.Delay:
		report("jitter", fmt.Sprintf("varies a delay of %v by %v, which would take it below zero; write a delay of at least the jitter", s.Delay, s.Jitter))
	case s.Delay == 0 && s.Bandwidth == 0:
		report("delay", "slows nothing; give it a delay, such as 25ms, or a bandwidth, such as 100Mbit")
	}
	everyLink := len(env.Members) > 1 && !s.Reach.hasSides() && spec.Member.most(env) == len(env.Members)
	if everyLink && s.Reach.Links != clientLinks && s.Reach.Direction != bothWays {
		report("direction", "is on all members, so what goes out of one comes in to another; pick fewer members, or leave direction out")
	}
	s.Reach.validate(spec, env, report)
}

func (s *slowNetwork) place(picked []string, env Env, leader string, preferred []string) (Settings, []string, bool) {
	placed, ok := *s, true
	if s.Reach.hasSides() {
		placed.Reach, picked, ok = s.Reach.place(env, leader, preferred)
	}
	return &placed, picked, ok
}

func (s *slowNetwork) inject(_ context.Context, t *target, at site) (effect, error) {
	links, label := s.Reach.links(at)
	return hinder(t, links, Hindrance{Delay: s.Delay, Jitter: s.Jitter, Bandwidth: s.Bandwidth}, label)
}
