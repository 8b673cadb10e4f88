package report

import (
	"io"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

// FileName is the name of the report in a result directory.
const FileName = "report.html"

// runPage is what the report's template shows.
type runPage struct {
	*results.Result
	Title, SetUp, Verdict, Exercised string
	Tiles                            []tile
	// From and To are the ends of the time axis, and Thinned says that seconds share its columns.
	From, To         string
	Thinned          bool
	Main, OfEvents   *clusterPart
	FaultTable       *table
	API, ProbeErrors *table
	Components       *table
	ComponentLines   []string
	Rounds           []string
	Checked          string
	Counterexamples  []counterexample
	// Picture is the file that holds porcupine's picture, if there is one.
	Picture string
	Command string
	Advice  []string
}

type tile struct{ Name, Value string }

// clusterPart is the charts and figures of one cluster.
type clusterPart struct {
	Charts                            []chart
	Percentiles                       chart
	Workloads, Kinds, Members, Errors *table
}

type counterexample struct {
	checker.Violation
	Excused bool
	Steps   []step
}

type step struct{ When, Text string }

// Write writes the report of a run. Only a result from results.Evaluate has the members'
// charts and the percentile curve. picture names the file beside the report that holds
// porcupine's picture of a violation, if there is one.
func Write(w io.Writer, r *results.Result, picture string) error {
	p := runPage{
		Result: r, Title: r.Scenario, SetUp: describeSetUp(r), Verdict: render.Headline(r), Picture: picture,
		FaultTable: faultTable(r.Faults), Rounds: describeRounds(r.Faults), Checked: words.Count(r.Consistency.Operations, "operation"),
		Counterexamples: append(counterexamples(r.Consistency.Violations, false), counterexamples(r.Consistency.Excused, true)...),
	}
	if r.Variant != "" {
		p.Title += " (variant " + r.Variant + ")"
	}
	p.Command, p.Advice = rerun(r)
	if measured(r) {
		axis := newTimeAxis(r)
		p.From, p.To = axis.utc(axis.start).Format(time.DateTime), axis.utc(axis.end).Format(time.DateTime)
		p.Main = newClusterPart(r, axis)
		p.Thinned = len(r.Series) > gridWidth
		p.Exercised = render.Exercised(r.Metrics)
		p.API, p.ProbeErrors = apiTables(r)
		p.Components, p.ComponentLines = componentPart(r)
		if len(r.Faults) > 0 {
			p.Main.Charts = append([]chart{axis.faultChart(r.Faults)}, p.Main.Charts...)
		}
		for _, c := range headlines {
			p.Tiles = append(p.Tiles, tile{c.heading, c.cell(r.Metrics)})
		}
		if r.Events != nil && measured(r.Events) {
			p.OfEvents = newClusterPart(r.Events, axis)
		}
	}
	return templates().ExecuteTemplate(w, "report.html", p)
}

func measured(r *results.Result) bool { return r.Window != nil && len(r.Series) > 0 }

func newClusterPart(r *results.Result, axis *timeAxis) *clusterPart {
	part := &clusterPart{
		Charts: slices.Concat(axis.loadCharts(r), axis.apiCharts(r), axis.memberCharts(r)), Percentiles: percentileChart(r),
		Members: memberTable(r.Cluster), Errors: errorTable(r.Errors),
	}
	part.Workloads, part.Kinds = workloadTables(r)
	return part
}

func counterexamples(violations []checker.Violation, excused bool) (all []counterexample) {
	for _, v := range violations {
		c := counterexample{Violation: v, Excused: excused}
		for _, e := range v.Evidence {
			c.Steps = append(c.Steps, step{render.Step(e), e.Text})
		}
		all = append(all, c)
	}
	return all
}
