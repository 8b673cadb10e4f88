package workload

import (
	"math"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/units"
)

var watchFanoutType = Type{
	Name: "watch-fanout",
	Doc:  "Many watchers of one resource, some of them slow, which list again when a compaction overtakes them.",
	Defaults: func() Settings {
		return &watchFanoutSettings{
			Resource: "pods", Watchers: 50, Slow: 0.1, Stall: 10 * time.Second, Objects: 100, Size: 2943, Rate: pace.Steady(50),
		}
	},
}

type watchFanoutSettings struct {
	Resource string        `yaml:"resource" enum:"pods,events,leases,configmaps,reports" doc:"What they watch, with the objects of every workload."`
	Watchers int           `yaml:"watchers" min:"1" max:"10000" doc:"How many watch."`
	Slow     units.Ratio   `yaml:"slow" min:"0" max:"100%" doc:"The share of them that are slow, rounded up."`
	Stall    time.Duration `yaml:"stall" min:"1ms" max:"1h" doc:"How long a slow one stops reading. Then it reads for as long, and so on."`
	Objects  int           `yaml:"objects" min:"1" max:"1000000" doc:"Objects that it adds at the start, and updates."`
	Size     units.Size    `yaml:"size" min:"64" max:"3MiB" doc:"The size of those objects."`
	Rate     pace.Pace     `yaml:"rate" doc:"Updates a second. With 0, the watchers see only other workloads' writes."`
	Clients  int           `yaml:"clients" min:"0" max:"10000" doc:"Updates in flight, with rate: max."`
}

func (s *watchFanoutSettings) validate(report func(field, problem string)) {
	if !s.Rate.Idle() || s.Clients > 0 {
		s.Rate.Validate(s.Clients, report)
	}
}

func (s *watchFanoutSettings) shapes() []plan.Shape {
	// The margin keeps 10% of 30 from being rounded up to 4.
	slow := int(math.Ceil(float64(s.Slow)*float64(s.Watchers) - 1e-9))
	return []plan.Shape{{
		Resource: resourceNamed[s.Resource], Pace: s.Rate, Clients: s.Clients, Objects: s.Objects, Size: int(s.Size),
		Watchers: s.Watchers, Slow: slow, Stall: s.Stall,
	}}
}

func (s watchFanoutSettings) shard(d *divider) Settings {
	s.Objects = d.some("objects", s.Objects)
	s.Rate, s.Clients = d.pace(s.Rate), d.some("clients", s.Clients)
	return &s
}

// plan gives the watchers something to see.
func (s *watchFanoutSettings) plan(e plan.Env) plan.Pattern {
	objects := plan.NewObjects(e.Name+"/object-", e.Objects)
	order, turn := e.Random.Perm(e.Objects), 0
	next := func(time.Duration) plan.Operation {
		turn = (turn + 1) % len(order)
		return plan.Operation{Kind: "update", Object: &objects[order[turn]], Size: int(s.Size), Do: plan.Update}
	}
	return plan.Pattern{Population: plan.Creates(objects, int(s.Size)), Next: next}
}
