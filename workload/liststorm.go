package workload

import (
	"context"

	"github.com/etcdbench/etcdbench/units"
)

var listStormType = Type{
	Name: "list-storm",
	Doc:  "Clients whose lists of a whole resource reach etcd, paged or in one piece.",
	Defaults: func() Settings {
		return &listStormSettings{Resource: "pods", Rate: steady(5), Limit: 500, Size: 2943}
	},
}

type listStormSettings struct {
	Resource  string     `yaml:"resource" enum:"pods,events,leases,configmaps,reports" doc:"What it lists, with the objects of every workload."`
	Rate      Pace       `yaml:"rate" doc:"Lists a second."`
	Clients   int        `yaml:"clients" min:"0" max:"1000" doc:"Lists in flight, with rate: max."`
	Limit     int        `yaml:"limit" min:"0" max:"1000000" doc:"Objects on a page. With 0, a list comes in one piece."`
	Objects   int        `yaml:"objects" min:"0" max:"1000000" doc:"Objects that it adds at the start. With 0 it adds none, or 1000 if no workload writes the resource."`
	Size      units.Size `yaml:"size" min:"64" max:"3MiB" doc:"The size of those objects."`
	Preloaded string     `yaml:"preloaded" doc:"Lists the keys of cluster.preload that start with this, such as /registry/ or /registry/pods/, in place of the resource."`
}

func (s *listStormSettings) validate(report func(field, problem string)) {
	s.Rate.validate(s.Clients, report)
	if s.Preloaded != "" && s.Objects > 0 {
		report("objects", "lists preloaded keys, so it would never see objects of its own; remove objects or preloaded")
	}
}

func (s *listStormSettings) beyondKubernetes() string {
	if s.Preloaded != "" {
		return "lists keys outside the run's prefix"
	}
	return ""
}

func (s *listStormSettings) shape() shape {
	return shape{
		resource: resourceNamed[s.Resource], pace: s.Rate, clients: s.Clients, objects: s.Objects, size: int(s.Size), lists: true,
	}
}

type listStorm struct {
	plainObjects
	limit int64
	made  int64
}

func (s *listStormSettings) plan(p env) pattern {
	if s.Preloaded != "" {
		return newPreloadLists(s)
	}
	return &listStorm{plainObjects: newPlainObjects(p, int(s.Size)), limit: int64(s.Limit)}
}

// next gives each list a client of its own, so that none waits for another.
func (l *listStorm) next() operation {
	l.made++
	return operation{kind: "list", object: &object{number: l.made - 1}, read: true, do: l.list}
}

func (l *listStorm) list(ctx context.Context, s store, _ operation) error {
	return s.list(ctx, l.limit)
}
