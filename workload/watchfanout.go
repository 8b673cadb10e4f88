package workload

import (
	"math"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

var watchFanoutType = Type{
	Name: "watch-fanout",
	Doc:  "Many watchers of one resource, some of them slow, which list again when a compaction overtakes them.",
	Defaults: func() Settings {
		return &watchFanoutSettings{
			Resource: "pods", Watchers: 50, Slow: 0.1, Stall: 10 * time.Second, Objects: 100, Size: 2943, Rate: steady(50),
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
	Rate     Pace          `yaml:"rate" doc:"Updates a second. With 0, the watchers see only other workloads' writes."`
	Clients  int           `yaml:"clients" min:"0" max:"10000" doc:"Updates in flight, with rate: max."`
}

func (s *watchFanoutSettings) validate(report func(field, problem string)) {
	if !s.Rate.idle() || s.Clients > 0 {
		s.Rate.validate(s.Clients, report)
	}
}

func (s *watchFanoutSettings) shape() shape {
	// The margin keeps 10% of 30 from being rounded up to 4.
	slow := int(math.Ceil(float64(s.Slow)*float64(s.Watchers) - 1e-9))
	return shape{
		resource: resourceNamed[s.Resource], pace: s.Rate, clients: s.Clients, objects: s.Objects, size: int(s.Size),
		watchers: s.Watchers, slow: slow, stall: s.Stall,
	}
}

// watchFanout gives its watchers something to see.
type watchFanout struct {
	plainObjects
	order []int
	turn  int
}

func (s *watchFanoutSettings) plan(p env) pattern {
	return &watchFanout{plainObjects: newPlainObjects(p, int(s.Size)), order: p.random.Perm(p.objects)}
}

func (f *watchFanout) next() operation {
	f.turn = (f.turn + 1) % len(f.order)
	return operation{kind: "update", object: &f.objects[f.order[f.turn]], size: f.size, do: update}
}
