// Package faults has the faults that a scenario can name: their settings, their checks,
// and what each does to a cluster.
//
// A [Spec] is one entry of a scenario, and its [Settings] come from one of the [Types].
// [Run] hands the specs to internal/inject, which decides when a round strikes and whom.
// A type only acts, through those interfaces of internal/control that its profile asks for,
// and returns an effect that says how the round is confirmed and undone.
//
// A type answers for itself, in its own file:
//
//	Type      its name, its defaults, and the [Traits] that other packages ask about
//	profile   what it needs of a cluster, whom it hits by default, how it takes its time
//	validate  what the tags of its settings cannot express
//	inject    one round
//
// To add one, write those in the file of its family (process, disk, network, maintenance,
// backup, member) or in a new one, and list it in types.go. stall-disk is a short example.
package faults

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// Spec is one entry of a scenario's faults.
type Spec struct {
	Type    string          `yaml:"type" doc:"The kind of fault."`
	Name    string          `yaml:"name" doc:"Names it in expectations, overrides and results. The default is its type."`
	Member  inject.Selector `yaml:"member" doc:"Whom it hits: leader, follower, minority, majority, all, random, a member such as m0, a zone, source (the member that the event in after came from), or a list of these. The default is leader."`
	At      time.Duration   `yaml:"at" doc:"When it starts."`
	For     time.Duration   `yaml:"for" doc:"How long it lasts. The default is to the end of the run."`
	Every   time.Duration   `yaml:"every" doc:"Repeats it at this interval, counted from start to start."`
	After   inject.Event    `yaml:"after" doc:"From at, it waits for an event: ack, compaction, election, snapshot, another fault's name for its start, or NAME.end."`
	Within  time.Duration   `yaml:"within" doc:"It starts a random time after the event, up to this long."`
	Wait    time.Duration   `yaml:"wait" doc:"How long it waits for the event before it starts anyway. By default it never does."`
	Cluster string          `yaml:"cluster" enum:"main,events" doc:"With cluster.events, the cluster that it hits. The default is main."`
	// Settings comes from the Defaults of the Type.
	Settings Settings `yaml:",inline"`
}

func (s Spec) name() string { return cmp.Or(s.Name, s.Type) }

// settings is nil for a spec of no known type.
func (s Spec) settings() Settings {
	if t := typeNamed(s.Type); s.Settings == nil && t.Defaults != nil {
		return t.Defaults()
	}
	return s.Settings
}

func (s Spec) profile() profile {
	if settings := s.settings(); settings != nil {
		return settings.profile()
	}
	return profile{}
}

func (s Spec) instant() bool { return s.profile().timing.Instant }

// selector is all the words of its groups, or else Member, or else the type's default.
func (s Spec) selector() inject.Selector {
	switch profile := s.profile(); {
	case len(profile.groups) > 0:
		return slices.Concat(profile.groups...)
	case len(s.Member) == 0:
		return profile.member
	}
	return s.Member
}

// Traits gives those of the fault's type.
func (s Spec) Traits() Traits { return TraitsOf(s.Type) }

// Needs says what the fault needs of a cluster or of its user.
func (s Spec) Needs() control.Capabilities {
	if s.After.Logged() {
		return s.profile().needs | control.CanReadLogs
	}
	return s.profile().needs
}

// Change says what the fault changes about each member that it restarts, if it can change any.
func (s Spec) Change() (control.Change, bool) {
	change := s.profile().change
	return change, change.Etcd != ""
}

// CopiesAtOnce says whether the fault has all members write a second copy of their
// database at the same time.
func (s Spec) CopiesAtOnce() bool {
	return s.profile().copiesTogether && slices.Contains(s.selector(), inject.All)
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

// Outlasts says whether a round can still be in force when a load of the given
// duration is over.
func (s Spec) Outlasts(duration time.Duration) bool {
	last := s.At + time.Duration(s.Rounds(duration)-1)*s.Every
	// Damage to files is never undone.
	return s.Needs().Has(control.CanAccessFiles) || !s.instant() && (s.For == 0 || s.After != "" || s.For > duration-last)
}

// Specs is all the faults of a run, for a cluster that has to prepare for them.
type Specs []Spec

// Needs says what any of the faults needs.
func (specs Specs) Needs() (all control.Capabilities) {
	for _, spec := range specs {
		all |= spec.Needs()
	}
	return all
}

// DiskRules gives the rules that the faults will apply, so that a cluster can prepare for no more.
func (specs Specs) DiskRules() (rules []control.DiskRule) {
	for _, spec := range specs {
		if rule := spec.profile().diskRule; rule != nil {
			rules = append(rules, *rule)
		}
	}
	return rules
}

// AddedMembers names the members that faults may add to a cluster of the given size.
// The load's duration is not known here, so a fault that repeats may fill the cluster.
func (specs Specs) AddedMembers(size int) []string {
	return Env{Duration: math.MaxInt64, Members: make([]string, size), Faults: specs}.added()
}

// Answers is what has to observe the load, for Plan. It is nil if no fault follows an answer.
func (specs Specs) Answers() *inject.Answers {
	if !slices.ContainsFunc(specs, func(s Spec) bool { return s.After.Answered() }) {
		return nil
	}
	return inject.NewAnswers()
}
