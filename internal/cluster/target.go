package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

// Target is what is known of a kind of cluster before one is started.
type Target struct {
	// Name fits into a sentence, and says how a user picks the target.
	Name string
	// Can reports whether its clusters can do a fault. It gets the whole spec, since
	// the answer may depend on the fault's settings.
	Can func(faults.Spec) bool
}

// CheckFaults refuses a scenario with faults that the target cannot do. The error
// names those of all the targets that can, and the overrides that remove the faults.
func (t Target) CheckFaults(s *scenarios.Scenario, all []Target) error {
	var lines, names []string
	for _, fault := range s.Faults {
		if t.Can(fault) {
			continue
		}
		var able []string
		for _, other := range all {
			if other.Can(fault) {
				able = append(able, other.Name)
			}
		}
		where := "no target can do it"
		if len(able) > 0 {
			where = "it works on " + strings.Join(able, " and on ")
		}
		lines = append(lines, fmt.Sprintf("the fault %q (type %s) cannot be done on %s; %s", fault.Name, fault.Type, t.Name, where))
		names = append(names, fault.Name)
	}
	if len(names) == 0 {
		return nil
	}
	remedy := "--set faults=null"
	if len(names) < len(s.Faults) {
		remedy = "--set faults." + strings.Join(names, "=null --set faults.") + "=null"
	}
	switch {
	case slices.ContainsFunc(s.Expect, func(e history.Expectation) bool { return slices.Contains(names, e.During) }):
		remedy += " --set expect=null"
	case len(s.OwnExpectations()) > 0:
		// The defaults count on nothing, so no remedy turns them off.
		remedy += ", and --set expect=null if the expectations count on a fault"
	}
	return errors.New(strings.Join(append(lines, "to go without, add "+remedy), "\n"))
}

// FaultEnv is what a scenario's faults must fit into on the given members, which
// need not be as many as it asks for. A zone loses those that are not there.
func FaultEnv(s *scenarios.Scenario, members []control.Member) faults.Env {
	env := s.FaultEnv()
	env.Members = nil
	for _, member := range members {
		env.Members = append(env.Members, member.Name)
	}
	for i, zone := range env.Zones {
		env.Zones[i].Members = slices.DeleteFunc(slices.Clone(zone.Members), func(name string) bool { return !slices.Contains(env.Members, name) })
	}
	env.Zones = slices.DeleteFunc(env.Zones, func(zone control.Zone) bool { return len(zone.Members) == 0 })
	return env
}

// ZoneOf names the zone that a member is in, if any.
func ZoneOf(settings scenarios.Cluster, member string) string {
	for _, zone := range settings.Zones {
		if slices.Contains(zone.Members, member) {
			return zone.Name
		}
	}
	return ""
}
