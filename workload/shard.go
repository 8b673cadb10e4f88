package workload

import (
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// Shard gives the share of the workload that one of several runs sends, each below a
// prefix of its own. The shares add up to the whole. Lists and watchers are not
// divided, since each then sees only a share of the objects.
func (s Spec) Shard(of history.Shard) (Spec, error) {
	d := divider{Shard: of}
	switch whole := s.Settings.(type) {
	case *podChurnSettings:
		own := *whole
		own.Pods, own.Rate, own.Clients = d.some("pods", own.Pods), d.pace(own.Rate), d.some("clients", own.Clients)
		s.Settings = &own
	case *eventStormSettings:
		own := *whole
		own.Events, own.Sources = d.count(own.Events), d.some("sources", own.Sources)
		own.Rate, own.Clients = d.pace(own.Rate), d.some("clients", own.Clients)
		s.Settings = &own
	case *heartbeatSettings:
		own := *whole
		own.Nodes, own.Rate, own.Clients = d.some("nodes", own.Nodes), d.pace(own.Rate), d.some("clients", own.Clients)
		s.Settings = &own
	case *reportFloodSettings:
		own := *whole
		own.Reports, own.MaxReports = d.some("reports", own.Reports), d.count(own.MaxReports)
		own.Rate, own.Clients = d.pace(own.Rate), d.some("clients", own.Clients)
		s.Settings = &own
	case *listStormSettings:
		own := *whole
		own.Objects = d.some("objects", own.Objects)
		s.Settings = &own
	case *watchFanoutSettings:
		own := *whole
		own.Objects, own.Rate, own.Clients = d.some("objects", own.Objects), d.pace(own.Rate), d.some("clients", own.Clients)
		s.Settings = &own
	case *electionSettings:
		own := *whole
		own.Locks = d.some("locks", own.Locks)
		s.Settings = &own
	case *contentionSettings:
		own := *whole
		own.Keys, own.Rate, own.Clients = d.some("keys", own.Keys), d.pace(own.Rate), d.some("clients", own.Clients)
		s.Settings = &own
	case *kubernetesSettings:
		own := *whole
		own.Nodes, own.Pods, own.Churn = d.some("nodes", own.Nodes), d.some("pods", own.Pods), d.pace(own.Churn)
		own.Events, own.Locks = d.count(own.Events), d.count(own.Locks)
		s.Settings = &own
	case *objectsSettings:
		own := *whole
		own.Objects, own.Compacted, own.Rewritten, own.Removed = d.count(own.Objects), d.count(own.Compacted), d.count(own.Rewritten), d.count(own.Removed)
		own.Purged = d.count(own.Purged)
		own.Rate, own.Clients = d.pace(own.Rate), d.some("clients", own.Clients)
		s.Settings = objectsShare{&own, of.Index*(whole.Objects/of.Count) + min(of.Index, whole.Objects%of.Count)}
	case *apiMixSettings:
		own := *whole
		own.Keys, own.Leases = d.some("keys", own.Keys), d.some("leases", own.Leases)
		own.Rate, own.Clients = d.pace(own.Rate), d.some("clients", own.Clients)
		s.Settings = &own
	default:
		return s, fmt.Errorf("%s cannot be divided among shards", s.title())
	}
	if d.scarce != "" {
		return s, fmt.Errorf("%s has too few %s for %d shards to have one each; raise that, or use fewer shards", s.title(), d.scarce, of.Count)
	}
	return s, nil
}

// An objectsShare follows on from the objects of the shards before it. Otherwise each
// would begin with the commonest sizes, and none come to the rare ones.
type objectsShare struct {
	*objectsSettings
	before int
}

func (s objectsShare) plan(p env) pattern {
	m := s.mix(p)
	for range s.before {
		m.creating.next(anyone)
	}
	return m
}

type divider struct {
	history.Shard
	// scarce names a setting that does not go round.
	scarce string
}

// count gives the remainder to the first shards.
func (d *divider) count(whole int) int { return (whole + d.Count - 1 - d.Index) / d.Count }

// some is count for a setting of which each shard needs a part, if there is any.
func (d *divider) some(setting string, whole int) int {
	if 0 < whole && whole < d.Count {
		d.scarce = setting
	}
	return d.count(whole)
}

func (d *divider) pace(whole Pace) Pace {
	if whole.Max {
		return whole
	}
	return whole.times(1 / float64(d.Count))
}

// stagger gives the part of an operation by which a shard's schedule is late, so that
// shards take turns where they would otherwise all send at the same moments.
func (c Config) stagger() float64 {
	return float64(c.Shard.Index) / float64(max(c.Shard.Count, 1))
}

// ShardsRepeatReads says whether every shard of a recorded workload runs all of its
// lists or watchers, as Spec.Shard has it.
func ShardsRepeatReads(w history.Workload) bool {
	return w.Watchers > 0 || slices.ContainsFunc(Types(), func(t Type) bool {
		return t.Name == w.Type && slices.ContainsFunc(Spec{Settings: t.Defaults()}.parts(), func(p part) bool { return p.shape().lists })
	})
}
