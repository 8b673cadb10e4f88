package workload

import (
	"fmt"

	"github.com/etcdbench/etcdbench/history"
)

// probeSpec stands for a person with kubectl, who reads a ConfigMap and writes it back.
// It has enough of them that a request which hangs for etcd's own 7 s holds up no other.
var probeSpec = Spec{Name: "etcdbench-probe", Via: history.ViaAPI, Settings: probeSettings{}}

const (
	probeRate    = 10
	probeObjects = 100
	probeSize    = 300
)

type probeSettings struct{}

func (s Spec) probes() bool { return s.Settings == probeSettings{} }

func (probeSettings) validate(func(field, problem string)) {}

func (probeSettings) shape() shape {
	return shape{resource: configMaps, pace: steady(probeRate), objects: probeObjects, size: probeSize}
}

type probe struct {
	plainObjects
	turn int
}

func (probeSettings) plan(p env) pattern {
	objects := newPlainObjects(p, probeSize)
	for i := range objects.objects {
		objects.objects[i].name = fmt.Sprintf("%s/probe-%d", p.name, i)
	}
	return &probe{plainObjects: objects}
}

func (p *probe) next() operation {
	p.turn = (p.turn + 1) % len(p.objects)
	return operation{kind: "apply", object: &p.objects[p.turn], size: p.size, do: getAndUpdate}
}
