package workload

import (
	"context"
	"fmt"
	"iter"
	"regexp"
	"strings"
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
	Sizes    []sizeClass `yaml:"sizes" doc:"Classes such as {size: 2KiB, objects: 9, writes: 1}. The weight objects divides the objects among them, and writes the rewrites."`
	KeySize  int         `yaml:"key-size" min:"0" max:"1024" doc:"The length to which shorter keys are filled."`

	Rate    Pace          `yaml:"rate" doc:"Writes a second. With 0 the objects only lie there."`
	Clients int           `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	Creates units.Ratio   `yaml:"creates" min:"0" max:"100%" doc:"The share of writes that add an object."`
	Deletes units.Ratio   `yaml:"deletes" min:"0" max:"100%" doc:"The share of writes that delete an old one. The rest rewrite one."`
	TTL     time.Duration `yaml:"ttl" max:"8760h" doc:"How long an object lasts after its last write, on leases as an event does. With 0s it stays."`

	Compacted int `yaml:"compacted" min:"0" max:"20000000" doc:"How many of the objects are written first, before a compaction of the whole cluster."`
	Rewritten int `yaml:"rewritten" min:"0" max:"100000000" doc:"How many rewrites are in the history at the start."`
	Removed   int `yaml:"removed" min:"0" max:"100000000" doc:"How many more objects are in that history, created and deleted."`
}

type sizeClass struct {
	Size    units.Size `yaml:"size" required:"true" min:"1" max:"3MiB" doc:"The size of its objects, which they keep."`
	Objects int        `yaml:"objects" required:"true" min:"1" max:"1000000000" doc:"Its weight among the objects."`
	Writes  int        `yaml:"writes" min:"0" max:"2000000000" doc:"Its weight among the rewrites. If no class has one, they go by objects."`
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

func (s *objectsSettings) shape() shape {
	r := resource{path: s.Resource, cached: s.Resource != events.path, custom: s.Encoding == "json", sealed: s.Encoding == "encrypted"}
	var bytes, objects float64
	var largest units.Size
	for _, c := range s.classes() {
		bytes, objects, largest = bytes+float64(c.Size)*float64(c.Objects), objects+float64(c.Objects), max(largest, c.Size)
	}
	return shape{
		resource: r, pace: s.Rate, clients: s.Clients, objects: s.Objects, size: max(int(bytes/objects), 1), outlier: int(largest),
		earlier: s.Rewritten + s.Removed, growth: max(float64(s.Creates-s.Deletes), 0), ttl: s.TTL, sharing: leaseSharing{puts: putsPerLease},
	}
}

// A rota gives out turns in proportion to weights, as evenly as whole numbers allow.
type rota struct{ weights, turns []float64 }

func newRota(weights ...float64) *rota { return &rota{weights, make([]float64, len(weights))} }

// next picks among those that are able, and gives -1 if none is.
func (r *rota) next(able func(int) bool) int {
	best := -1
	for i, weight := range r.weights {
		if able(i) && (best < 0 || weight*(2*r.turns[best]+1) > r.weights[best]*(2*r.turns[i]+1)) {
			best = i
		}
	}
	if best >= 0 {
		r.turns[best]++
	}
	return best
}

func anyone(int) bool { return true }

type objectMix struct {
	planning
	settings *objectsSettings
	classes  []sizeClass
	// pools has the objects of each class, the oldest first.
	pools                                [][]*object
	kinds, creating, rewriting, deleting *rota
	made                                 int64
}

func (s *objectsSettings) plan(p planning) pattern { return s.mix(p) }

func (s *objectsSettings) mix(p planning) *objectMix {
	m := &objectMix{planning: p, settings: s, classes: s.classes()}
	var byObjects, byWrites []float64
	var writes float64
	for _, c := range m.classes {
		byObjects, byWrites, writes = append(byObjects, float64(c.Objects)), append(byWrites, float64(c.Writes)), writes+float64(c.Writes)
	}
	if writes == 0 {
		byWrites = byObjects
	}
	m.pools, m.kinds = make([][]*object, len(m.classes)), newRota(float64(s.Creates), float64(s.Deletes), max(float64(1-s.Creates-s.Deletes), 0))
	m.creating, m.rewriting, m.deleting = newRota(byObjects...), newRota(byWrites...), newRota(byObjects...)
	return m
}

func (m *objectMix) newObject() *object {
	name := fmt.Sprintf("%s/o%x", m.name, m.made)
	missing := m.settings.KeySize - len(keyspace("").registry()+m.settings.Resource+"/"+name)
	m.made++
	return &object{number: m.made - 1, name: name + strings.Repeat("x", max(missing, 0))}
}

func (m *objectMix) add() operation {
	class, o := m.creating.next(anyone), m.newObject()
	m.pools[class] = append(m.pools[class], o)
	return operation{kind: "create", object: o, size: int(m.classes[class].Size), do: create}
}

func (m *objectMix) stocked(class int) bool { return len(m.pools[class]) > 0 }

// rewrite and drop add an object if there is none.
func (m *objectMix) rewrite() operation {
	class := m.rewriting.next(m.stocked)
	if class < 0 {
		return m.add()
	}
	pool := m.pools[class]
	return operation{kind: "update", object: pool[m.random.IntN(len(pool))], size: int(m.classes[class].Size), do: update}
}

func (m *objectMix) drop() operation {
	class := m.deleting.next(m.stocked)
	if class < 0 {
		return m.add()
	}
	oldest := m.pools[class][0]
	m.pools[class] = m.pools[class][1:]
	return operation{kind: "delete", object: oldest, do: remove}
}

func (m *objectMix) next() operation {
	return [...]func() operation{m.add, m.drop, m.rewrite}[m.kinds.next(anyone)]()
}

func times(count int, plan func() operation) iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for range count {
			if !yield(plan()) {
				return
			}
		}
	}
}

func (m *objectMix) elders() iter.Seq[operation] { return times(m.settings.Compacted, m.add) }

func (m *objectMix) population() iter.Seq[operation] {
	return times(m.settings.Objects-m.settings.Compacted, m.add)
}

// past mixes rewrites with objects that come and go. Without objects, the rewrites go to
// those that come and go.
func (m *objectMix) past() iter.Seq[operation] {
	s := m.settings
	turns, rewrites := newRota(float64(s.Rewritten), float64(s.Removed)), 0
	return func(yield func(operation) bool) {
		for range s.Rewritten + s.Removed {
			var op operation
			switch passing := turns.next(anyone) == 1; {
			case passing:
				op = operation{kind: "create", object: m.newObject(), size: int(m.classes[m.rewriting.next(anyone)].Size), do: comeAndGo(rewrites)}
				rewrites = 0
			case s.Objects == 0:
				rewrites++
				continue
			default:
				op = m.rewrite()
			}
			if !yield(op) {
				return
			}
		}
	}
}

func comeAndGo(rewrites int) func(context.Context, store, operation) error {
	return func(ctx context.Context, s store, op operation) error {
		for range 1 + rewrites {
			if err := update(ctx, s, op); err != nil {
				return err
			}
		}
		return remove(ctx, s, op)
	}
}
