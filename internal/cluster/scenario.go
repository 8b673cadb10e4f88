package cluster

import (
	"slices"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

// FaultEnv is what a scenario's faults must fit into on the given members, which
// need not be as many as it asks for. A zone loses those that are not there.
func FaultEnv(s *scenarios.Scenario, members []control.Member) faults.Env {
	env := s.FaultEnv()
	env.Members = nil
	for _, member := range members {
		env.Members = append(env.Members, member.Name)
	}
	absent := func(name string) bool { return !slices.Contains(env.Members, name) }
	for i, zone := range env.Zones {
		env.Zones[i].Members = slices.DeleteFunc(slices.Clone(zone.Members), absent)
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
