package workload

import (
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/workload/internal/apimix"
)

var apiMixType = Type{
	Name: "api-mix",
	Doc:  "Random calls of etcd's whole key-value, watch and lease API, valid or not. It is made to find bugs, and imitates nothing.",
	Defaults: func() Settings {
		return &apiMixSettings{
			Rate: pace.Steady(300), Keys: 16, Size: 64, Edges: 0.3, Timeout: 5 * time.Second,
			Leases: 8, TTL: 2 * time.Second, Streams: 3, Watches: 4, Churn: 10,
		}
	},
}

type apiMixSettings apimix.Settings

func (s *apiMixSettings) validate(report func(field, problem string)) {
	s.Rate.Validate(s.Clients, report)
	if s.TTL%time.Second != 0 {
		report("ttl", "has a ttl that etcd cannot grant; write whole seconds")
	}
	if len(s.Options) > 1 && slices.Contains(s.Options, "none") {
		report("options", "has none among other options; remove it, or the others")
	}
	if len(s.Invalid) > 1 && slices.Contains(s.Invalid, "none") {
		report("invalid", "has none among other ways to be invalid; remove it, or the others")
	}
}

func (s *apiMixSettings) shapes() []plan.Shape {
	return []plan.Shape{{
		Resource: plan.Resource{Path: "mix"}, Pace: s.Rate, Clients: s.Clients, Objects: s.Keys, Size: int(s.Size),
		EtcdOnly:         true,
		BeyondKubernetes: "sends requests that kube-apiserver never does, some of which crash or split releases of etcd",
	}}
}

func (s apiMixSettings) shard(d *divider) Settings {
	s.Keys = d.some("keys", s.Keys)
	s.Leases = d.some("leases", s.Leases)
	s.Rate, s.Clients = d.pace(s.Rate), d.some("clients", s.Clients)
	return &s
}

func (s *apiMixSettings) plan(e plan.Env) plan.Pattern {
	return apimix.Plan((*apimix.Settings)(s), e)
}
