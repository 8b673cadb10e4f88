package workload

import (
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// This file divides a workload among shards, and between a main cluster and one for events.

// Shard gives the share of the workload that one of several runs sends, each below a
// prefix of its own. The shares add up to the whole. Lists and watchers are not
// divided, since each then sees only a share of the objects.
func (s Spec) Shard(of history.Shard) (Spec, error) {
	d := divider{Shard: of}
	s.Settings = s.Settings.shard(&d)
	if d.scarce != "" {
		return s, fmt.Errorf("workload %q has too few %s for %d shards to have one each; raise that, or use fewer shards",
			s.Name, d.scarce, of.Count)
	}
	return s, nil
}

// ShardsRepeatReads says whether every shard of a recorded workload runs all of its
// lists or watchers, as Spec.Shard has it.
func ShardsRepeatReads(w history.Workload) bool {
	return w.Watchers > 0 || slices.ContainsFunc(Types(), func(t Type) bool {
		return t.Name == w.Type && slices.ContainsFunc(t.Defaults().shapes(), func(s plan.Shape) bool { return s.Lists })
	})
}

// A divider gives one shard its part of each setting.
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

func (d *divider) pace(whole pace.Pace) pace.Pace {
	if whole.Max {
		return whole
	}
	return whole.Times(1 / float64(d.Count))
}

// OnEvents says whether all the workload's traffic would go to a cluster for events.
func (s Spec) OnEvents() bool {
	shapes := s.shapes()
	return len(shapes) == 1 && shapes[0].Resource.Path == plan.Events.Path
}

// Share gives the workload's share of a run whose events have a cluster of their own:
// that of the events' cluster, or that of the main one. It reports false if there is none.
func (s Spec) Share(ofEvents bool) (Spec, bool) {
	if shapes := s.shapes(); len(shapes) == 0 || shapes[0].Label == "" {
		return s, s.OnEvents() == ofEvents
	}
	s.Settings = share{s.Settings, ofEvents}
	return s, len(s.shapes()) > 0
}

// A share is those parts of a workload that run on one of two clusters.
type share struct {
	Settings
	ofEvents bool
}

func (s share) shapes() []plan.Shape {
	return slices.DeleteFunc(s.Settings.shapes(), func(part plan.Shape) bool { return (part.Resource == plan.Events) != s.ofEvents })
}

func (s share) shard(d *divider) Settings { return share{s.Settings.shard(d), s.ofEvents} }
