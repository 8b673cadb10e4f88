package faults

import (
	"fmt"
	"slices"
	"strings"
)

// This file checks the fields that tie a fault to an event.

// validateAfter reports each problem as the rest of a sentence about the fault.
func (s Spec) validateAfter(env Env, report func(field, problem string)) {
	if s.After == "" {
		if s.Within != 0 {
			report("within", `has "within" and follows no event; add one, such as after: ack`)
		}
		if s.Wait != 0 {
			report("wait", `has "wait" and follows no event; add one, such as after: election`)
		}
		if s.Member.hasSource(env) {
			report("member", `hits the source of an event, and follows none; add one, such as after: ack`)
		}
		return
	}
	if s.Within < 0 {
		report("within", fmt.Sprintf("starts within %v of its event; write 0s or more", s.Within))
	}
	if s.Wait < 0 {
		report("wait", fmt.Sprintf("waits %v for its event; write a time above zero, or leave it out to wait to the end", s.Wait))
	} else if s.At < env.Duration && s.Wait >= env.Duration-s.At {
		report("wait", fmt.Sprintf("would wait for its event until the run ends at %v; wait less, or leave it out", env.Duration))
	}
	if s.Type == addMemberType.Name {
		report("after", "adds a member, whose name follows from the order of the starts; give it a time with at, and leave after out")
	}
	if problem := s.eventProblem(env); problem != "" {
		report("after", problem)
	}
}

func (s Spec) eventProblem(env Env) string {
	name, atEnd := strings.CutSuffix(string(s.After), endSuffix)
	other, known := env.fault(name)
	switch {
	case !s.After.ofFault() && known:
		return fmt.Sprintf("follows %q, which is both an event and a fault's name; give that fault another name", name)
	case s.After == raftSnapshot && len(env.EveryMember()) == 1:
		return "follows a snapshot from the leader, and a lone member gets none; add members"
	case !s.After.ofFault():
		return ""
	case !known:
		var choices []string
		for _, event := range clusterEvents {
			choices = append(choices, string(event))
		}
		for _, f := range env.Faults {
			if f.name() != s.name() {
				choices = append(choices, f.name(), f.name()+endSuffix)
			}
		}
		return fmt.Sprintf("follows %q, which is no event and no fault on its cluster; %s", s.After, suggest(string(s.After), choices))
	case atEnd && other.For == 0 && !other.instant():
		return fmt.Sprintf(`follows the end of %q, which lasts to the end of the run; give that fault a "for"`, name)
	}
	chain := []string{s.name()}
	for known && !slices.Contains(chain, other.name()) {
		if chain = append(chain, other.name()); !other.After.ofFault() {
			return ""
		}
		other, known = env.fault(strings.TrimSuffix(string(other.After), endSuffix))
	}
	if known && other.name() == s.name() {
		return fmt.Sprintf(`waits for itself (%s after %s); remove "after" from one fault`, strings.Join(chain, " after "), s.name())
	}
	return ""
}

func (e Env) fault(name string) (Spec, bool) {
	if i := slices.IndexFunc(e.Faults, func(s Spec) bool { return s.name() == name }); i >= 0 {
		return e.Faults[i], true
	}
	return Spec{}, false
}

// hasSource is false if the word names a zone.
func (s Selector) hasSource(env Env) bool {
	return slices.Contains(s, wordSource) && !slices.ContainsFunc(env.Zones, func(z Zone) bool { return z.Name == wordSource })
}

// withSource puts another word in the place of source.
func (s Selector) withSource(env Env, word string) Selector {
	if !s.hasSource(env) {
		return s
	}
	return append(without(s, []string{wordSource}), word)
}
