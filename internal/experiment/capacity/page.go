package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// PageFile is the name of a search's page.
const PageFile = "capacity.html"

// Report is the answer for its page, its summary and JUnit. A value that broke is what the search
// looks for, so the only case in JUnit is the outcome.
func (a *Answer) Report(scenario string) *report.Answer {
	headline, more, _ := strings.Cut(a.Headline(), "\n")
	page := &report.Answer{
		Title: "Capacity of " + scenario + " in " + a.Path, Question: question, Outcome: a.Outcome,
		Headline: headline,
		Caveats:  slices.Collect(strings.FieldsFuncSeq(more, func(r rune) bool { return r == '\n' })),
	}
	if a.Limit != "" {
		page.Caveats = append(page.Caveats, "The search could go no further: "+a.Limit)
	}
	if a.Conclusion == Bracketed && len(a.Held.Runs) == 1 {
		page.Caveats = append(page.Caveats, "Each value had one run, and near the limit a value can both pass and fail. "+
			"Use --repeat for more.")
	}
	trials := slices.Clone(a.Trials)
	slices.SortStableFunc(trials, func(a, b Trial) int { return cmp.Compare(a.number, b.number) })
	search := report.Section{Heading: "Values tried", Rows: [][]string{{"Value", "Why"}}}
	var sides []report.Side
	for _, t := range trials {
		name := fmt.Sprintf("%s (%s)", t.Value, t.Outcome)
		search.Rows = append(search.Rows, []string{name, strings.Join(t.evidence(), "; ")})
		isEnd := func(end *Trial) bool { return end != nil && end.Value == t.Value }
		if isEnd(a.Held) || isEnd(a.Broke) {
			sides = append(sides, report.Side{Name: name, Runs: t.saved})
		}
	}
	if sides != nil {
		page.Sections = append(page.Sections, report.LatencySection("Latency at the limit", sides))
	}
	if len(trials) > 1 {
		search.Curves = limitCurves(a.Path, trials)
	}
	page.Sections = append(page.Sections, search)
	return page
}

// limitCurves has a chart for each of the scenario's own expectations, from the last run at each value.
func limitCurves(path string, trials []Trial) report.Curves {
	var values []string
	var expectations [][]results.Expectation
	for _, t := range trials {
		values = append(values, t.Value)
		own := slices.DeleteFunc(slices.Clone(t.Expectations), func(e results.Expectation) bool { return e.Default })
		expectations = append(expectations, own)
	}
	return LimitCurves(path, values, expectations, func(e results.Expectation) string {
		scope := []string{e.Workload, e.Member, e.During, e.Cluster}
		scope = slices.DeleteFunc(scope, func(s string) bool { return s == "" })
		if len(scope) == 0 {
			return e.Metric
		}
		return e.Metric + " (" + words.List(scope, "and") + ")"
	})
}

// LimitCurves charts each expectation and its bounds along the values of a setting. at has the
// expectations of the run at each value, in one order. A run that was cut short may have none.
func LimitCurves(
	setting string, values []string, at [][]results.Expectation, title func(results.Expectation) string,
) report.Curves {
	curves := report.Curves{Setting: setting, Values: values}
	if len(at) == 0 {
		return curves
	}
	limits := slices.MaxFunc(at, func(a, b []results.Expectation) int { return cmp.Compare(len(a), len(b)) })
	for i, limit := range limits {
		metric, _ := results.FindMetric(limit.Metric)
		chart := report.Curve{Title: title(limit), Unit: metric.Unit}
		add := func(name string, read func(results.Expectation) *float64) {
			line := report.Line{Name: name, Runs: make([][]float64, len(at))}
			for step, run := range at {
				if len(run) == len(limits) && read(run[i]) != nil {
					line.Runs[step] = []float64{*read(run[i])}
				}
			}
			chart.Lines = append(chart.Lines, line)
		}
		add("measured", func(e results.Expectation) *float64 { return e.Value })
		if limit.Max != nil {
			add("upper limit", func(e results.Expectation) *float64 { return e.Max })
		}
		if limit.Min != nil {
			add("lower limit", func(e results.Expectation) *float64 { return e.Min })
		}
		curves.Charts = append(curves.Charts, chart)
	}
	return curves
}
