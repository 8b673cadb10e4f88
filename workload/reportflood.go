package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/units"
)

var reportFloodType = Type{
	Name: "crd-report-flood",
	Doc:  "A scanner that creates large custom resources, rewrites them whole and deletes none.",
	Defaults: func() Settings {
		return &reportFloodSettings{Reports: 100, Size: 100 << 10, Rate: pace.Steady(5), Creates: 0.1, LargeSize: 1700 << 10}
	},
}

type reportFloodSettings struct {
	Reports int         `yaml:"reports" min:"1" max:"1000000" doc:"How many reports exist at the start, and how many are being rewritten."`
	Size    units.Size  `yaml:"size" min:"64" max:"3MiB" doc:"The size of a report. By default etcd refuses one above about 1.5MiB."`
	Rate    pace.Pace   `yaml:"rate" doc:"Writes a second."`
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
	s.Rate.Validate(s.Clients, report)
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

func (s *reportFloodSettings) shapes() []plan.Shape {
	size := s.Size
	if s.Large > 0 {
		size = max(size, s.LargeSize)
	}
	return []plan.Shape{{
		Resource: plan.Reports, Pace: s.Rate, Clients: s.Clients, Withholds: s.MaxReports > 0,
		Objects: s.Reports, Size: int(size), MeanWrite: float64(s.Size), Growth: float64(s.Creates),
	}}
}

func (s reportFloodSettings) shard(d *divider) Settings {
	s.Reports = d.some("reports", s.Reports)
	s.MaxReports = d.count(s.MaxReports)
	s.Rate, s.Clients = d.pace(s.Rate), d.some("clients", s.Clients)
	return &s
}

// reportFlood scans its subjects in turn. A subject that has changed gets a new
// report, and the others have theirs rewritten.
type reportFlood struct {
	plan.Env
	settings *reportFloodSettings
	current  []scanReport
	turn     int
	made     int64
}

// A scanReport is one object, or several if it was split. The first stands for all.
type scanReport struct {
	parts []*plan.Object
	size  int
}

func (s *reportFloodSettings) plan(e plan.Env) plan.Pattern {
	f := &reportFlood{Env: e, settings: s, current: make([]scanReport, s.Reports)}
	for i := range f.current {
		f.current[i] = f.newReport(int(s.Size))
	}
	population := plan.Each(s.Reports, func(i int) plan.Operation { return f.current[i].write("create", plan.Create) })
	return plan.Pattern{Population: population, Next: f.next}
}

func (f *reportFlood) newReport(size int) scanReport {
	f.made++
	name := fmt.Sprintf("%s/report-%08x-%05x", f.Name, f.Random.Uint32(), f.made)
	r := scanReport{parts: []*plan.Object{{Number: f.made - 1, Name: name}}, size: size}
	for split := int(f.settings.Split); split > 0 && len(r.parts)*split < size; {
		r.parts = append(r.parts, &plan.Object{Number: f.made - 1, Name: fmt.Sprintf("%s-part-%d", name, len(r.parts)+1)})
	}
	return r
}

// write plans an operation that does the same to each part, up to the first error.
func (r scanReport) write(kind string, do func(context.Context, plan.Store, plan.Operation) error) plan.Operation {
	op := plan.Operation{Kind: kind, Object: r.parts[0], Size: (r.size + len(r.parts) - 1) / len(r.parts), Do: do}
	if len(r.parts) > 1 {
		op.Do = func(ctx context.Context, s plan.Store, op plan.Operation) error {
			for _, part := range r.parts {
				op.Object = part
				if err := do(ctx, s, op); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return op
}

func (f *reportFlood) next(time.Duration) plan.Operation {
	s, subject := f.settings, f.turn
	f.turn = (f.turn + 1) % len(f.current)
	if f.Random.Float64() >= float64(s.Creates) {
		return f.current[subject].write("rewrite", plan.Update)
	}
	if s.MaxReports > 0 && f.made >= int64(s.MaxReports) {
		return plan.Operation{Withheld: true}
	}
	size := s.Size
	if s.Large > 0 && f.Random.Float64() < float64(s.Large) {
		size = s.LargeSize
	}
	f.current[subject] = f.newReport(int(size))
	return f.current[subject].write("create", plan.Create)
}
