package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/units"
)

var eventStormType = Type{
	Name: "event-storm",
	Doc:  "Events that are created and counted up, on shared etcd leases that expire.",
	Defaults: func() Settings {
		return &eventStormSettings{
			Rate: pace.Steady(200), TTL: time.Hour, Size: 650, Bumps: 0.25, SpamRefill: 5 * time.Minute, LeaseObjects: putsPerLease,
		}
	},
}

type eventStormSettings struct {
	Rate    pace.Pace     `yaml:"rate" doc:"Writes a second."`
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
	s.Rate.Validate(s.Clients, report)
	checkWholeSeconds("a", "ttl", s.TTL, report)
	checkWholeSeconds("a", "lease-reuse", s.LeaseReuse, report)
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

func (s *eventStormSettings) shapes() []plan.Shape {
	return []plan.Shape{{
		Resource: plan.Events, Pace: s.Rate, Clients: s.Clients, Withholds: s.SpamBurst > 0,
		Objects: s.Events, Size: int(s.Size), Growth: max(1-float64(s.Bumps), 0.01),
		TTL: s.TTL, LeaseSharing: plan.LeaseSharing{Puts: s.LeaseObjects, Reuse: s.LeaseReuse},
	}}
}

func (s eventStormSettings) shard(d *divider) Settings {
	s.Events = d.count(s.Events)
	s.Sources = d.some("sources", s.Sources)
	s.Rate, s.Clients = d.pace(s.Rate), d.some("clients", s.Clients)
	return &s
}

// recentEvents is how many events can be bumped: as many as the event recorder of
// a Kubernetes component remembers.
const recentEvents = 4096

type eventStorm struct {
	plan.Env
	settings *eventStormSettings
	recent   [recentEvents]*plan.Object
	made     int64
	sources  []eventSource
}

// An eventSource is an object that events are about.
type eventSource struct {
	latest *plan.Object
	// refilled is when the spam filter will allow it a whole burst again.
	refilled time.Duration
}

func (s *eventStormSettings) plan(e plan.Env) plan.Pattern {
	storm := &eventStorm{Env: e, settings: s, sources: make([]eventSource, s.Sources)}
	population := plan.Each(s.Events, func(int) plan.Operation { return storm.emit(storm.pick()) })
	return plan.Pattern{Population: population, Next: storm.next}
}

// next passes through client-go's spam filter: a bucket of tokens for each source.
func (e *eventStorm) next(offset time.Duration) plan.Operation {
	subject := e.pick()
	if burst, refill := e.settings.SpamBurst, e.settings.SpamRefill; burst > 0 {
		source := &e.sources[subject]
		refilled := max(source.refilled, offset) + refill
		if refilled-offset > time.Duration(burst)*refill {
			return plan.Operation{Withheld: true}
		}
		source.refilled = refilled
	}
	first := e.made == 0 || (subject != anyObject && e.sources[subject].latest == nil)
	if first || e.Random.Float64() >= float64(e.settings.Bumps) {
		return e.emit(subject)
	}
	bump := plan.Operation{Kind: "bump", Size: int(e.settings.Size), Do: countUp}
	if subject == anyObject {
		bump.Object = e.recent[e.Random.Int64N(min(e.made, recentEvents))]
	} else {
		bump.Object = e.sources[subject].latest
	}
	return bump
}

// anyObject is the subject of an event in a storm without sources.
const anyObject = -1

func (e *eventStorm) pick() (subject int) {
	if len(e.sources) == 0 {
		return anyObject
	}
	return e.Random.IntN(len(e.sources))
}

func countUp(ctx context.Context, s plan.Store, op plan.Operation) error {
	return s.Patch(ctx, op.Object, op.Size, plan.Bump)
}

// emit plans a new event. Kubernetes ends the name with the time in nanoseconds;
// a count in its place keeps the order and leaves the plan to the seed.
func (e *eventStorm) emit(subject int) plan.Operation {
	const firstStamp = 0x1880_0000_0000_0000
	event := &plan.Object{Number: e.made}
	if subject == anyObject {
		subject = e.Random.IntN(1 << 10)
		e.recent[e.made%recentEvents] = event
	} else {
		e.sources[subject].latest = event
	}
	event.Name = fmt.Sprintf("%s/app-%03x.%016x", e.Name, subject, firstStamp+e.made)
	e.made++
	return plan.Operation{Kind: "create", Object: event, Size: int(e.settings.Size), Do: plan.Create}
}
