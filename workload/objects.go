package workload

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

var objectsType = Type{
	Name: "objects",
	Doc:  "Any resource, by its counts, sizes and mix of writes. The twins that inspect writes are made of these.",
	Defaults: func() Settings {
		return &objectsSettings{Resource: "configmaps", Encoding: "protobuf", Objects: 1000, Size: units.KiB, Rate: steady(50)}
	},
}

type objectsSettings struct {
	Resource string      `yaml:"resource" doc:"Its folder below /registry/, such as secrets or example.com/widgets."`
	Encoding string      `yaml:"encoding" enum:"protobuf,json,encrypted" doc:"How its values start. It does not change their size."`
	Objects  int         `yaml:"objects" min:"0" max:"20000000" doc:"How many exist at the start."`
	Size     units.Size  `yaml:"size" min:"1" max:"3MiB" doc:"The size of each, unless sizes is given."`
	Sizes    []sizeClass `yaml:"sizes" doc:"Classes such as {size: 2KiB, objects: 9, writes: 1}. The weights objects, writes and deletes divide the objects, the rewrites and the deletes among them."`
	KeySize  int         `yaml:"key-size" min:"0" max:"1024" doc:"The length to which shorter keys are filled."`

	Rate    Pace          `yaml:"rate" doc:"Writes a second. With 0 the objects only lie there."`
	Clients int           `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	Creates units.Ratio   `yaml:"creates" min:"0" max:"100%" doc:"The share of writes that add an object."`
	Deletes units.Ratio   `yaml:"deletes" min:"0" max:"100%" doc:"The share of writes that delete an old one. The rest rewrite one."`
	TTL     time.Duration `yaml:"ttl" max:"8760h" doc:"How long an object lasts after its last write, on leases as an event does. With 0s it stays."`

	Compacted int `yaml:"compacted" min:"0" max:"20000000" doc:"How many of the objects are written first, before a compaction of the whole cluster."`
	Rewritten int `yaml:"rewritten" min:"0" max:"100000000" doc:"How many rewrites are in the history at the start."`
	Removed   int `yaml:"removed" min:"0" max:"100000000" doc:"How many more objects are in that history, created and deleted."`
	Purged    int `yaml:"purged" min:"0" max:"20000000" doc:"How many more are written before the compaction, and deleted in that history."`
}

type sizeClass struct {
	Size    units.Size `yaml:"size" required:"true" min:"1" max:"3MiB" doc:"The size of its objects, which they keep."`
	Objects int        `yaml:"objects" min:"0" max:"1000000000" doc:"Its weight among the objects. If no class has one, all are equal."`
	Writes  int        `yaml:"writes" min:"0" max:"2000000000" doc:"Its weight among the rewrites. If no class has one, they go by objects."`
	Deletes int        `yaml:"deletes" min:"0" max:"2000000000" doc:"Its weight among the deletes, and the creates that make up for them. If no class has one, they go by objects."`
}

var resourcePath = regexp.MustCompile(`^[a-z0-9][-.a-z0-9]{0,252}(/[a-z0-9][-.a-z0-9]{0,252})?$`)

const mostClasses = 100

func (s *objectsSettings) validate(report func(field, problem string)) {
	if !s.Rate.idle() || s.Clients > 0 {
		s.Rate.validate(s.Clients, report)
	}
	if !resourcePath.MatchString(s.Resource) {
		report("resource", "has a resource that is no folder of Kubernetes'; write one such as secrets or example.com/widgets, in small letters")
	}
	if s.Creates+s.Deletes > 1+1e-9 {
		report("deletes", "has creates and deletes that are more than all its writes; lower one")
	}
	if s.Compacted > s.Objects {
		report("compacted", "has more compacted objects than objects; lower compacted")
	}
	if s.TTL%time.Second != 0 {
		report("ttl", "has a ttl that is not a whole number of seconds, which etcd's leases need; round it")
	}
	if len(s.Sizes) > mostClasses {
		report("sizes", fmt.Sprintf("has more than %d sizes; join those that are near one another", mostClasses))
	}
}

func (s *objectsSettings) classes() []sizeClass {
	if len(s.Sizes) == 0 {
		return []sizeClass{{Size: s.Size, Objects: 1}}
	}
	return s.Sizes
}

// weights gives one of the classes' weights, or what stands in for it.
func (s *objectsSettings) weights(of func(sizeClass) int) []float64 {
	for _, weight := range []func(sizeClass) int{of, byObjects, func(sizeClass) int { return 1 }} {
		var all []float64
		for _, c := range s.classes() {
			all = append(all, float64(weight(c)))
		}
		if slices.Max(all) > 0 {
			return all
		}
	}
	return nil
}

func byObjects(c sizeClass) int { return c.Objects }
func byWrites(c sizeClass) int  { return c.Writes }
func byDeletes(c sizeClass) int { return c.Deletes }

func (s *objectsSettings) shape() shape {
	r := resource{path: s.Resource, cached: s.Resource != events.path, custom: s.Encoding == "json", encrypted: s.Encoding == "encrypted"}
	var bytes, objects float64
	var largest units.Size
	for i, weight := range s.weights(byObjects) {
		size := s.classes()[i].Size
		bytes, objects, largest = bytes+float64(size)*weight, objects+weight, max(largest, size)
	}
	return shape{
		resource: r, pace: s.Rate, clients: s.Clients, objects: s.Objects, size: max(int(bytes/objects), 1), largest: int(largest),
		historyValues: s.Rewritten + s.Removed + s.Purged, growth: max(float64(s.Creates-s.Deletes), 0), ttl: s.TTL, leaseSharing: leaseSharing{puts: putsPerLease},
	}
}

func (s *objectsSettings) plan(p env) pattern { return s.mix(p) }
