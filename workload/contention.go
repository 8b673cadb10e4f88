package workload

import (
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/units"
)

var contentionType = Type{
	Name: "contention",
	Doc:  "Many writers that compare and swap a few keys, and try again until they win.",
	Defaults: func() Settings {
		return &contentionSettings{Keys: 4, Writers: 16, Rate: pace.Steady(100), Size: 512}
	},
}

type contentionSettings struct {
	Keys    int        `yaml:"keys" min:"1" max:"1000" doc:"How many ConfigMaps they fight over."`
	Writers int        `yaml:"writers" min:"2" max:"1000" doc:"How many writers there are, each with its own view of the keys."`
	Rate    pace.Pace  `yaml:"rate" doc:"Writes a second, not counting the attempts that lose."`
	Clients int        `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	Size    units.Size `yaml:"size" min:"64" max:"3MiB" doc:"The size of a ConfigMap."`
}

func (s *contentionSettings) validate(report func(field, problem string)) {
	s.Rate.Validate(s.Clients, report)
}

func (s *contentionSettings) shapes() []plan.Shape {
	return []plan.Shape{{Resource: plan.ConfigMaps, Pace: s.Rate, Clients: s.Clients, Objects: s.Keys, Size: int(s.Size)}}
}

func (s contentionSettings) shard(d *divider) Settings {
	s.Keys = d.some("keys", s.Keys)
	s.Rate, s.Clients = d.pace(s.Rate), d.some("clients", s.Clients)
	return &s
}

// plan has each writer in turn change a key: after reading it, or from the copy that it
// last saw, as a controller does from a cache that has fallen behind.
func (s *contentionSettings) plan(e plan.Env) plan.Pattern {
	keys := plan.NewObjects(e.Name+"/object-", e.Objects)
	// views holds each writer's own idea of each key.
	views := make([][]plan.Object, s.Writers)
	for writer := range views {
		views[writer] = make([]plan.Object, s.Keys)
		for key := range s.Keys {
			views[writer][key] = plan.Object{Number: int64(writer), Name: keys[key].Name}
		}
	}
	turn := -1
	next := func(time.Duration) plan.Operation {
		turn = (turn + 1) % s.Writers
		op := plan.Operation{Kind: "swap", Object: &views[turn][e.Random.IntN(s.Keys)], Size: int(s.Size), Do: plan.Update}
		if e.Random.IntN(2) == 0 {
			op.Kind, op.Do = "read-swap", plan.GetAndUpdate
		}
		return op
	}
	return plan.Pattern{Population: plan.Creates(keys, int(s.Size)), Next: next}
}
