package workload

import (
	"github.com/etcdbench/etcdbench/units"
)

var contentionType = Type{
	Name: "contention",
	Doc:  "Many writers that compare and swap a few keys, and try again until they win.",
	Defaults: func() Settings {
		return &contentionSettings{Keys: 4, Writers: 16, Rate: steady(100), Size: 512}
	},
}

type contentionSettings struct {
	Keys    int        `yaml:"keys" min:"1" max:"1000" doc:"How many ConfigMaps they fight over."`
	Writers int        `yaml:"writers" min:"2" max:"1000" doc:"How many writers there are, each with its own view of the keys."`
	Rate    Pace       `yaml:"rate" doc:"Writes a second, not counting the attempts that lose."`
	Clients int        `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	Size    units.Size `yaml:"size" min:"64" max:"3MiB" doc:"The size of a ConfigMap."`
}

func (s *contentionSettings) validate(report func(field, problem string)) {
	s.Rate.validate(s.Clients, report)
}

func (s *contentionSettings) shape() shape {
	return shape{resource: configMaps, pace: s.Rate, clients: s.Clients, objects: s.Keys, size: int(s.Size)}
}

type contention struct {
	env
	plainObjects
	// views holds each writer's own idea of each key.
	views [][]object
	turn  int
}

func (s *contentionSettings) plan(p env) pattern {
	c := &contention{env: p, plainObjects: newPlainObjects(p, int(s.Size)), views: make([][]object, s.Writers)}
	for writer := range c.views {
		c.views[writer] = make([]object, s.Keys)
		for key := range c.views[writer] {
			c.views[writer][key].number, c.views[writer][key].name = int64(writer), c.plainObjects.objects[key].name
		}
	}
	return c
}

// next has a writer change a key: after reading it, or from the copy that it last
// saw, as a controller does from a cache that has fallen behind.
func (c *contention) next() operation {
	views := c.views[c.turn]
	c.turn = (c.turn + 1) % len(c.views)
	op := operation{kind: "swap", object: &views[c.random.IntN(len(views))], size: c.size, do: update}
	if c.random.IntN(2) == 0 {
		op.kind, op.do = "read-swap", getAndUpdate
	}
	return op
}
