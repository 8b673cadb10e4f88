package workload

import (
	"fmt"
	"iter"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

var eventStormType = Type{
	Name: "event-storm",
	Doc:  "Events that are created and counted up, on shared etcd leases that expire.",
	Defaults: func() Settings {
		return &eventStormSettings{Rate: steady(200), TTL: time.Hour, Size: 650, Bumps: 0.25}
	},
}

type eventStormSettings struct {
	Rate    Pace          `yaml:"rate" doc:"Writes a second."`
	Clients int           `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	TTL     time.Duration `yaml:"ttl" min:"1s" max:"8760h" doc:"How long an event is kept, as the API server's --event-ttl."`
	Size    units.Size    `yaml:"size" min:"64" max:"3MiB" doc:"The size of an event."`
	Bumps   units.Ratio   `yaml:"bumps" min:"0" max:"100%" doc:"The share of writes that raise the count of a recent event."`
	Events  int           `yaml:"events" min:"0" max:"10000000" doc:"How many events exist at the start."`
}

func (s *eventStormSettings) validate(report func(field, problem string)) {
	s.Rate.validate(s.Clients, report)
	if s.TTL%time.Second != 0 {
		report("ttl", "has a ttl that is not a whole number of seconds, which etcd's leases need; round it")
	}
}

func (s *eventStormSettings) shape() shape {
	return shape{
		resource: events, pace: s.Rate, clients: s.Clients, objects: s.Events, size: int(s.Size),
		ttl: s.TTL, growth: max(1-float64(s.Bumps), 0.01),
	}
}

// recentEvents is how many events can be bumped: as many as the event recorder of
// a Kubernetes component remembers.
const recentEvents = 4096

type eventStorm struct {
	planning
	settings *eventStormSettings
	recent   [recentEvents]*object
	made     int64
}

func (s *eventStormSettings) plan(p planning) pattern {
	return &eventStorm{planning: p, settings: s}
}

func (e *eventStorm) population() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for range e.settings.Events {
			if !yield(e.emit()) {
				return
			}
		}
	}
}

func (e *eventStorm) next() operation {
	if e.made == 0 || e.random.Float64() >= float64(e.settings.Bumps) {
		return e.emit()
	}
	event := e.recent[e.random.Int64N(min(e.made, recentEvents))]
	return operation{kind: "bump", object: event, size: int(e.settings.Size), do: getAndUpdate}
}

// emit plans a new event. Kubernetes ends the name with the time in nanoseconds;
// a count in its place keeps the order and leaves the plan to the seed.
func (e *eventStorm) emit() operation {
	const firstStamp = 0x1880_0000_0000_0000
	event := &object{number: e.made, name: fmt.Sprintf("%s/app-%03x.%016x", e.name, e.random.IntN(1<<10), firstStamp+e.made)}
	e.recent[e.made%recentEvents] = event
	e.made++
	return operation{kind: "create", object: event, size: int(e.settings.Size), do: create}
}
