package workload

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

var reportFloodType = Type{
	Name: "crd-report-flood",
	Doc:  "A scanner that creates large custom resources, rewrites them whole and deletes none.",
	Defaults: func() Settings {
		return &reportFloodSettings{Reports: 100, Size: 100 << 10, Rate: steady(5), Creates: 0.1, LargeSize: 1700 << 10}
	},
}

type reportFloodSettings struct {
	Reports int         `yaml:"reports" min:"1" max:"1000000" doc:"How many reports exist at the start, and how many are being rewritten."`
	Size    units.Size  `yaml:"size" min:"64" max:"3MiB" doc:"The size of a report. By default etcd refuses one above about 1.5MiB."`
	Rate    Pace        `yaml:"rate" doc:"Writes a second."`
	Clients int         `yaml:"clients" min:"0" max:"10000" doc:"Operations in flight, with rate: max."`
	Creates units.Ratio `yaml:"creates" min:"0" max:"100%" doc:"The share of writes that add a report. The one that it supersedes stays in etcd."`

	MaxReports int         `yaml:"max-reports" min:"0" max:"100000000" doc:"A circuit breaker: once it has made this many reports, it sends no write that would add one. With 0 there is none."`
	Large      units.Ratio `yaml:"large" min:"0" max:"100%" doc:"The share of the added reports that have large-size. Those at the start never do."`
	LargeSize  units.Size  `yaml:"large-size" min:"64" max:"3MiB" doc:"The size of a large report."`
	Split      units.Size  `yaml:"split" min:"0" max:"3MiB" doc:"A report above this size is kept as several objects of equal size, which one operation writes in turn. With 0 none is."`
}

// smallestSplit bounds the objects of one report.
const smallestSplit = 64 << 10

func (s *reportFloodSettings) validate(report func(field, problem string)) {
	s.Rate.validate(s.Clients, report)
	switch {
	case s.MaxReports == 0:
	case s.MaxReports < s.Reports:
		report("max-reports", fmt.Sprintf("starts with %d reports, which is above its max-reports; raise that, or lower reports", s.Reports))
	case s.Rate.Max:
		report("max-reports", "has a circuit breaker, which could leave rate: max nothing to send; give a rate, such as 100")
	}
	if s.Large > 0 && s.Creates == 0 {
		report("large", "adds no reports, so none would be large; raise creates")
	}
	if s.Split > 0 && s.Split < smallestSplit {
		report("split", "would split its reports into very many objects; write at least 64KiB, or 0 to keep them whole")
	}
}

func (s *reportFloodSettings) shape() shape {
	size := s.Size
	if s.Large > 0 {
		size = max(size, s.LargeSize)
	}
	return shape{resource: reports, pace: s.Rate, clients: s.Clients, objects: s.Reports, size: int(size), growth: float64(s.Creates)}
}

// reportFlood scans its subjects in turn. A subject that has changed gets a new
// report, and the others have theirs rewritten.
type reportFlood struct {
	env
	settings *reportFloodSettings
	current  []scanReport
	turn     int
	made     int64
}

// A scanReport is one object, or several if it was split. The first stands for all.
type scanReport struct {
	parts []*object
	size  int
}

func (s *reportFloodSettings) plan(p env) pattern {
	f := &reportFlood{env: p, settings: s, current: make([]scanReport, s.Reports)}
	for i := range f.current {
		f.current[i] = f.newReport(int(s.Size))
	}
	return f
}

func (f *reportFlood) newReport(size int) scanReport {
	f.made++
	name := fmt.Sprintf("%s/report-%08x-%05x", f.name, f.random.Uint32(), f.made)
	r := scanReport{parts: []*object{{number: f.made - 1, name: name}}, size: size}
	for split := int(f.settings.Split); split > 0 && len(r.parts)*split < size; {
		r.parts = append(r.parts, &object{number: f.made - 1, name: fmt.Sprintf("%s-part-%d", name, len(r.parts)+1)})
	}
	return r
}

// write plans an operation that does the same to each part, up to the first error.
func (r scanReport) write(kind string, do func(context.Context, store, operation) error) operation {
	op := operation{kind: kind, object: r.parts[0], size: (r.size + len(r.parts) - 1) / len(r.parts), do: do}
	if len(r.parts) > 1 {
		op.do = func(ctx context.Context, s store, op operation) error {
			for _, part := range r.parts {
				op.object = part
				if err := do(ctx, s, op); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return op
}

func (f *reportFlood) population() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for _, report := range f.current {
			if !yield(report.write("create", create)) {
				return
			}
		}
	}
}

// next serves a closed loop, which has no circuit breaker.
func (f *reportFlood) next() operation {
	op, _ := f.nextAt(0)
	return op
}

func (f *reportFlood) nextAt(time.Duration) (operation, bool) {
	s, subject := f.settings, f.turn
	f.turn = (f.turn + 1) % len(f.current)
	if f.random.Float64() >= float64(s.Creates) {
		return f.current[subject].write("rewrite", update), true
	}
	if s.MaxReports > 0 && f.made >= int64(s.MaxReports) {
		return operation{}, false
	}
	size := s.Size
	if s.Large > 0 && f.random.Float64() < float64(s.Large) {
		size = s.LargeSize
	}
	f.current[subject] = f.newReport(int(size))
	return f.current[subject].write("create", create), true
}
