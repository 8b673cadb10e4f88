// Package faults hurts the members of a cluster on a schedule, and records what
// it did and the evidence that it bit.
//
// A fault has one round, or several if it repeats. A round picks its members
// when it starts, and undoes only what it did itself, so rounds may overlap.
package faults

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Spec is one entry of a scenario's faults.
type Spec struct {
	Type    string        `yaml:"type" doc:"The kind of fault."`
	Name    string        `yaml:"name" doc:"Names it in expectations, overrides and results. The default is its type."`
	Member  Selector      `yaml:"member" doc:"Whom it hits: leader, follower, minority, majority, all, random, a member such as m0, a zone, source (the member that the event in after came from), or a list of these. The default is leader."`
	At      time.Duration `yaml:"at" doc:"When it starts."`
	For     time.Duration `yaml:"for" doc:"How long it lasts. The default is to the end of the run."`
	Every   time.Duration `yaml:"every" doc:"Repeats it at this interval, counted from start to start."`
	After   trigger       `yaml:"after" doc:"From at, it waits for an event: ack, compaction, election, snapshot, another fault's name for its start, or NAME.end."`
	Within  time.Duration `yaml:"within" doc:"It starts a random time after the event, up to this long."`
	Wait    time.Duration `yaml:"wait" doc:"How long it waits for the event before it starts anyway. By default it never does."`
	Cluster string        `yaml:"cluster" enum:"main,events" doc:"With cluster.events, the cluster that it hits. The default is main."`
	// Settings comes from the Defaults of the Type.
	Settings Settings `yaml:",inline"`
}

// Type is a kind of fault.
type Type struct {
	Name   string
	Doc    string
	Traits Traits
	// Defaults returns new settings with their default values.
	Defaults func() Settings
}

// Types lists the kinds of fault.
func Types() []Type {
	return slices.Concat(
		[]Type{killType, stopType, pauseType, moveLeaderType, leaveBehindType, slowCPUType, memoryLimitType},
		diskTypes, networkTypes, maintenanceTypes, backupTypes, memberTypes, []Type{externalType},
	)
}

// Env is what a fault must fit into.
type Env struct {
	// Duration is the length of the load.
	Duration time.Duration
	Members  []string
	Zones    []Zone
	// AllEndpoints is set if each API server talks to every member.
	AllEndpoints bool
	// TLS is set if the members use certificates that the run made.
	TLS bool
	// Workloads names those whose objects can be deleted, and Faults holds all the faults.
	Workloads []string
	Faults    []Spec
}

const (
	// minEvery leaves a round the time to gather its evidence.
	minEvery = 100 * time.Millisecond
	// maxRounds bounds the schedule's memory and the size of a result.
	maxRounds = 10_000
)

// Validate reports each problem of a spec whose fields are within the limits of
// their tags. The field is a name from a yaml tag. The problem is a sentence
// that names the fault and gives the remedy.
func (s Spec) Validate(env Env, report func(field, problem string)) {
	say := func(field, problem string) {
		report(field, fmt.Sprintf("fault %q %s", s.name(), problem))
	}
	switch {
	case s.At < 0:
		say("at", fmt.Sprintf("starts at %v, before the run does; write 0s or more", s.At))
	case s.At > env.Duration:
		say("at", fmt.Sprintf("starts at %v, after the run ends at %v; start it earlier or raise duration", s.At, env.Duration))
	case s.At == env.Duration:
		say("at", fmt.Sprintf("starts at %v, just as the run ends; start it earlier or raise duration", s.At))
	}
	if s.For < 0 {
		say("for", fmt.Sprintf("lasts %v; write a time above zero, or leave it out to last to the end", s.For))
	}
	switch {
	case s.Every == 0:
	case s.Every < minEvery:
		say("every", fmt.Sprintf("repeats every %v; write %v or more", s.Every, minEvery))
	case s.For == 0 && !s.instant():
		say("every", `repeats but never ends; add "for" with a time shorter than "every"`)
	case s.For >= s.Every:
		say("every", fmt.Sprintf(`lasts %v and repeats every %v, which leaves no gap; make "every" longer than "for"`, s.For, s.Every))
	case s.At >= 0 && s.Rounds(env.Duration) > maxRounds:
		say("every", fmt.Sprintf("would run %d times, and the limit is %d; repeat it less often", s.Rounds(env.Duration), maxRounds))
	}
	s.validateAfter(env, say)
	// The event may come from any member.
	s.Member = s.Member.withSource(env, wordRandom)
	s.Member.validate(env, func(problem string) { say("member", problem) })
	if v, validates := s.settings().(validator); validates {
		v.validate(s, env, say)
	}
}

// settings is nil for a spec of no known type.
func (s Spec) settings() Settings {
	if s.Settings != nil {
		return s.Settings
	}
	for _, t := range Types() {
		if t.Name == s.Type {
			return t.Defaults()
		}
	}
	return nil
}

func (s Spec) instant() bool {
	i, may := s.settings().(instant)
	return may && i.instant()
}

// selector is Member, or else the type's default, or all the words of its groups.
func (s Spec) selector() Selector {
	if p, places := s.settings().(placer); places && len(p.groups()) > 0 {
		return slices.Concat(p.groups()...)
	}
	if a, aims := s.settings().(aimer); aims && len(s.Member) == 0 {
		return a.defaultMember()
	}
	return s.Member
}

// needsLeader says whether a round has to wait out an election.
func (s Spec) needsLeader() bool {
	return s.selector().needsLeader() || s.Needs()&NeedLeadership != 0
}

// limit bounds the injection of a round, and its undoing.
func (s Spec) limit() time.Duration {
	if p, isPatient := s.settings().(patient); isPatient {
		return p.limit()
	}
	return actionLimit
}

// Outlasts says whether a round can still be in force when a load of the given
// duration is over.
func (s Spec) Outlasts(duration time.Duration) bool {
	last := s.At + time.Duration(s.Rounds(duration)-1)*s.Every
	// Damage to files is never undone.
	return s.Needs()&NeedFiles != 0 || !s.instant() && (s.For == 0 || s.After != "" || s.For > duration-last)
}

func (s Spec) name() string {
	return cmp.Or(s.Name, s.Type)
}

// Rounds counts the rounds that start within the duration.
func (s Spec) Rounds(duration time.Duration) int64 {
	switch {
	case s.At >= duration:
		return 0
	case s.Every <= 0:
		return 1
	}
	return int64((duration-s.At-1)/s.Every) + 1
}
