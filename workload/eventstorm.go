package workload

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
	"github.com/etcdbench/etcdbench/units"
)

var eventStormType = Type{
	Name: "event-storm",
	Doc:  "Events that are created and counted up, on shared etcd leases that expire.",
	Defaults: func() Settings {
		return &eventStormSettings{
			Rate: steady(200), TTL: time.Hour, Size: 650, Bumps: 0.25, SpamRefill: 5 * time.Minute, LeaseObjects: putsPerLease,
		}
	},
}

type eventStormSettings struct {
	Rate    Pace          `yaml:"rate" doc:"Writes a second."`
	Clients int           `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	TTL     time.Duration `yaml:"ttl" min:"1s" max:"8760h" doc:"How long an event is kept, as the API server's --event-ttl."`
	Size    units.Size    `yaml:"size" min:"64" max:"3MiB" doc:"The size of an event."`
	Bumps   units.Ratio   `yaml:"bumps" min:"0" max:"100%" doc:"The share of writes that raise the count of a recent event."`
	Events  int           `yaml:"events" min:"0" max:"10000000" doc:"How many events exist at the start."`

	Sources    int           `yaml:"sources" min:"0" max:"1000000" doc:"How many objects the events are about. A bump then raises an object's latest event. With 0, each event is about another."`
	SpamBurst  int           `yaml:"spam-burst" min:"0" max:"10000" doc:"How many writes about one source the client's spam filter lets through at once. Kubernetes has 25. With 0 there is no filter."`
	SpamRefill time.Duration `yaml:"spam-refill" min:"1ms" max:"24h" doc:"How long the filter takes to allow a source one more write."`

	LeaseObjects int           `yaml:"lease-objects" min:"0" max:"10000000" doc:"How many writes share an etcd lease at most. With 1 each has its own, and with 0 there is no limit."`
	LeaseReuse   time.Duration `yaml:"lease-reuse" max:"24h" doc:"How long a lease is shared, as the API server's --lease-reuse-duration-seconds. With 0s it is 5% of ttl, from 1s to 1m."`
}

func (s *eventStormSettings) validate(report func(field, problem string)) {
	s.Rate.validate(s.Clients, report)
	if s.TTL%time.Second != 0 {
		report("ttl", "has a ttl that is not a whole number of seconds, which etcd's leases need; round it")
	}
	if s.LeaseReuse%time.Second != 0 {
		report("lease-reuse", "has a lease-reuse that is not a whole number of seconds, which etcd's leases need; round it")
	}
	if s.LeaseReuse > 0 && s.LeaseObjects == 1 {
		report("lease-reuse", "has a lease-reuse, but with lease-objects: 1 it shares no lease; remove one of them")
	}
	if s.SpamBurst > 0 && s.Sources == 0 {
		report("spam-burst", "has a spam filter, which counts the events of each source; set sources, such as 100")
	}
	if s.SpamBurst > 0 && s.Rate.Max {
		report("spam-burst", "has a spam filter, which would leave rate: max nothing to send; give a rate, such as 1000")
	}
}

func (s *eventStormSettings) shape() shape {
	return shape{
		resource: events, pace: s.Rate, clients: s.Clients, objects: s.Events, size: int(s.Size),
		ttl: s.TTL, growth: max(1-float64(s.Bumps), 0.01),
		leaseSharing: leaseSharing{puts: s.LeaseObjects, reuse: s.LeaseReuse},
	}
}

// recentEvents is how many events can be bumped: as many as the event recorder of
// a Kubernetes component remembers.
const recentEvents = 4096

type eventStorm struct {
	env
	settings *eventStormSettings
	recent   [recentEvents]*object
	made     int64
	sources  []eventSource
}

// An eventSource is an object that events are about.
type eventSource struct {
	latest *object
	// refilled is when the spam filter will allow it a whole burst again.
	refilled time.Duration
}

func (s *eventStormSettings) plan(p env) pattern {
	return &eventStorm{env: p, settings: s, sources: make([]eventSource, s.Sources)}
}

func (e *eventStorm) population() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for range e.settings.Events {
			if !yield(e.emit(e.pick())) {
				return
			}
		}
	}
}

func (e *eventStorm) next() operation { return e.about(e.pick()) }

// nextAt is client-go's spam filter: a bucket of tokens for each source.
func (e *eventStorm) nextAt(offset time.Duration) (operation, bool) {
	subject := e.pick()
	if burst, refill := e.settings.SpamBurst, e.settings.SpamRefill; burst > 0 {
		source := &e.sources[subject]
		refilled := max(source.refilled, offset) + refill
		if refilled-offset > time.Duration(burst)*refill {
			return operation{}, false
		}
		source.refilled = refilled
	}
	return e.about(subject), true
}

// anyObject is the subject of an event in a storm without sources.
const anyObject = -1

func (e *eventStorm) pick() (subject int) {
	if len(e.sources) == 0 {
		return anyObject
	}
	return e.random.IntN(len(e.sources))
}

func (e *eventStorm) about(subject int) operation {
	first := e.made == 0 || (subject != anyObject && e.sources[subject].latest == nil)
	if first || e.random.Float64() >= float64(e.settings.Bumps) {
		return e.emit(subject)
	}
	bump := operation{kind: "bump", size: int(e.settings.Size), do: countUp}
	if subject == anyObject {
		bump.object = e.recent[e.random.Int64N(min(e.made, recentEvents))]
	} else {
		bump.object = e.sources[subject].latest
	}
	return bump
}

func countUp(ctx context.Context, s store, op operation) error {
	return s.patch(ctx, op.object, op.size, kubeclient.Bump)
}

// emit plans a new event. Kubernetes ends the name with the time in nanoseconds;
// a count in its place keeps the order and leaves the plan to the seed.
func (e *eventStorm) emit(subject int) operation {
	const firstStamp = 0x1880_0000_0000_0000
	event := &object{number: e.made}
	if subject == anyObject {
		subject, e.recent[e.made%recentEvents] = e.random.IntN(1<<10), event
	} else {
		e.sources[subject].latest = event
	}
	event.name = fmt.Sprintf("%s/app-%03x.%016x", e.name, subject, firstStamp+e.made)
	e.made++
	return operation{kind: "create", object: event, size: int(e.settings.Size), do: create}
}
