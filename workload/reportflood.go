package workload

import (
	"fmt"
	"iter"

	"github.com/etcdbench/etcdbench/units"
)

var reportFloodType = Type{
	Name: "crd-report-flood",
	Doc:  "A scanner that creates large custom resources, rewrites them whole and deletes none.",
	Defaults: func() Settings {
		return &reportFloodSettings{Reports: 100, Size: 100 << 10, Rate: steady(5), Creates: 0.1}
	},
}

type reportFloodSettings struct {
	Reports int         `yaml:"reports" min:"1" max:"1000000" doc:"How many reports exist at the start, and how many are being rewritten."`
	Size    units.Size  `yaml:"size" min:"64" max:"3MiB" doc:"The size of a report. By default etcd refuses one above about 1.5MiB."`
	Rate    Pace        `yaml:"rate" doc:"Writes a second."`
	Clients int         `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	Creates units.Ratio `yaml:"creates" min:"0" max:"100%" doc:"The share of writes that add a report. The one that it supersedes stays in etcd."`
}

func (s *reportFloodSettings) validate(report func(field, problem string)) {
	s.Rate.validate(s.Clients, report)
}

func (s *reportFloodSettings) shape() shape {
	return shape{resource: reports, pace: s.Rate, clients: s.Clients, objects: s.Reports, size: int(s.Size), growth: float64(s.Creates)}
}

// reportFlood scans its subjects in turn. A subject that has changed gets a new
// report, and the others have theirs rewritten.
type reportFlood struct {
	planning
	settings *reportFloodSettings
	current  []*object
	turn     int
	made     int64
}

func (s *reportFloodSettings) plan(p planning) pattern {
	f := &reportFlood{planning: p, settings: s, current: make([]*object, s.Reports)}
	for i := range f.current {
		f.current[i] = f.newReport()
	}
	return f
}

func (f *reportFlood) newReport() *object {
	f.made++
	return &object{number: f.made - 1, name: fmt.Sprintf("%s/report-%08x-%05x", f.name, f.random.Uint32(), f.made)}
}

func (f *reportFlood) population() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for _, report := range f.current {
			if !yield(operation{kind: "create", object: report, size: int(f.settings.Size), do: create}) {
				return
			}
		}
	}
}

func (f *reportFlood) next() operation {
	subject := f.turn
	f.turn = (f.turn + 1) % len(f.current)
	if f.random.Float64() < float64(f.settings.Creates) {
		f.current[subject] = f.newReport()
		return operation{kind: "create", object: f.current[subject], size: int(f.settings.Size), do: create}
	}
	return operation{kind: "rewrite", object: f.current[subject], size: int(f.settings.Size), do: update}
}
