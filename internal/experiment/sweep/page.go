package sweep

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

// question is a survey without a baseline, since such a sweep exits 0 whatever expectations broke.
func (a *Answer) question() report.Question {
	if a.Comparisons == nil {
		return report.Survey
	}
	return report.Comparison
}

func (a *Answer) headline() string {
	counts := map[results.Outcome]int{}
	var made, limited int
	var failing []string
	for _, row := range a.Rows {
		for _, run := range row.Runs {
			made++
			counts[run.Outcome]++
			if run.OwnLimit != "" {
				limited++
			}
		}
		if slices.ContainsFunc(row.Runs, func(r Run) bool { return r.Outcome == results.Fail }) {
			failing = append(failing, row.Values.label(a.Axes))
		}
	}
	planned := a.Repeat * len(a.Rows)
	var sentences []string
	say := func(n int, format string) {
		if n > 0 {
			sentences = append(sentences, fmt.Sprintf(format, words.Count(n, "run")))
		}
	}
	say(counts[results.Violation], "etcd broke a guarantee in %s.")
	if a.Comparisons != nil {
		sentences = append(sentences, a.againstBaseline())
	}
	sentences = append(sentences, fmt.Sprintf("%d of %s passed.", counts[results.Pass], words.Count(planned, "run")))
	const mostNamed = 3
	if len(failing) > mostNamed {
		failing = append(failing[:mostNamed], fmt.Sprintf("%d more", len(failing)-mostNamed))
	}
	say(counts[results.Fail], "%s failed, at "+strings.ReplaceAll(words.List(failing, "and"), "%", "%%")+".")
	say(counts[results.Inconclusive], "%s could not be judged.")
	say(planned-made, "The sweep is %s short.")
	say(limited, "In %s the limit was not etcd.")
	return strings.Join(sentences, " ")
}

func (a *Answer) againstBaseline() string {
	with := func(outcome results.Outcome) (names []string) {
		for _, c := range a.Comparisons {
			if c.Outcome == outcome {
				names = append(names, c.New)
			}
		}
		return names
	}
	switch worse, open := with(results.Fail), with(results.Inconclusive); {
	case worse != nil:
		return "Worse than the baseline: " + words.List(worse, "and") + "."
	case open != nil:
		return "The runs cannot tell the baseline from " + words.List(open, "or") + "."
	case with(results.Violation) != nil:
		return "That decides the comparison."
	}
	return "No gating metric is clearly worse than at the baseline by over " +
		results.Ratio.Format(a.Comparisons[0].Options.Threshold) + "."
}

// reasons has what decides or limits each comparison.
func (a *Answer) reasons() (reasons []string) {
	for _, c := range a.Comparisons {
		for _, caveat := range c.Caveats() {
			if len(a.Comparisons) > 1 {
				caveat = c.New + ": " + caveat
			}
			reasons = append(reasons, caveat)
		}
	}
	return reasons
}

func (c baselineComparison) name() string { return c.New + " against " + c.Old }

func (a *Answer) report() *report.Answer {
	page := &report.Answer{
		Title: "Sweep of " + a.Scenario, Question: a.question(), Outcome: a.Outcome, Headline: a.headline(),
		Caveats: slices.Concat(a.reasons(), a.caveats()),
	}
	var sides []report.Side
	for _, row := range a.Rows {
		side := report.Side{Name: row.Values.label(a.Axes)}
		for _, run := range row.Runs {
			if run.result.RanAsPlanned() {
				side.Runs = append(side.Runs, report.SavedRun{Result: run.result, Dir: run.Dir})
			}
		}
		sides = append(sides, side)
		// With a baseline, the comparisons say which of the inconclusive runs matter.
		if outcome := row.measured(a.Repeat); a.Comparisons == nil || outcome == results.Violation {
			page.Cases = append(page.Cases, render.Case{
				Class: "measured", Name: side.Name, Outcome: outcome, Message: row.outcomes(a.Repeat),
			})
		}
	}
	page.Sections = []report.Section{
		{Heading: "Figures", Rows: a.grid(Column.title), Numeric: true, Paragraphs: a.legend()},
		a.tested(),
		report.LatencySection("Latency", sides),
	}
	for _, c := range a.Comparisons {
		page.Sections = append(page.Sections, c.Sections(c.name())...)
		page.Cases = append(page.Cases, render.Case{
			Class: c.name(), Name: "outcome", Outcome: c.Outcome, Message: strings.Join(c.Caveats(), "\n"),
		})
		page.Cases = append(page.Cases, c.Cases(c.name())...)
	}
	if curves := a.curves(); len(curves.Charts) > 0 {
		page.Sections = append(page.Sections, report.Section{Heading: "Figures by " + a.Axes[0].Path, Curves: curves})
	}
	return page
}

// tested says what each row ran, for a reader who has only the page.
func (a *Answer) tested() report.Section {
	section := report.Section{Heading: "What was tested", Rows: [][]string{{"Set-up", "Ran"}}}
	for _, row := range a.Rows {
		i := slices.IndexFunc(row.Runs, func(r Run) bool { return r.result.Cluster != nil })
		if i < 0 {
			continue
		}
		r, name := row.Runs[i].result, row.Values.label(a.Axes)
		if slices.ContainsFunc(a.Comparisons, func(c baselineComparison) bool { return c.Old == name }) {
			name += " (the baseline)"
		}
		ran := fmt.Sprintf("%s of etcd %s. %s",
			words.Count(len(r.Cluster.Members), "member"), r.Cluster.Version, r.Description)
		section.Rows = append(section.Rows, []string{name, strings.TrimSpace(ran)})
	}
	return section
}

// measured is to a row what sweep.outcome is to all of them.
func (r Row) measured(planned int) results.Outcome {
	outcome := results.Pass
	if len(r.Runs) < planned {
		outcome = results.Inconclusive
	}
	for _, run := range r.Runs {
		if run.Outcome != results.Fail {
			outcome = outcome.Graver(run.Outcome)
		}
	}
	return outcome
}

// curves runs along the first axis, with a line for each combination of the others. A figure that
// is always zero gets no chart.
func (t Table) curves() report.Curves {
	curves := report.Curves{Setting: t.Axes[0].Path, Values: t.Axes[0].Values, Unordered: !t.Axes[0].ordered()}
	others := combine(t.Axes[1:])
	for i, c := range t.Columns {
		notZero := func(value float64) bool { return value != 0 }
		if !slices.ContainsFunc(t.Rows, func(r Row) bool { return slices.ContainsFunc(r.Cells[i].Samples, notZero) }) {
			continue
		}
		chart := report.Curve{Title: c.title(), Unit: c.Unit}
		for j, other := range others {
			line := report.Line{Name: other.label(t.Axes[1:])}
			if len(others) == 1 {
				line.Name = "each run, and the median"
			}
			for step := range curves.Values {
				line.Runs = append(line.Runs, t.Rows[step*len(others)+j].Cells[i].Samples)
			}
			chart.Lines = append(chart.Lines, line)
		}
		curves.Charts = append(curves.Charts, chart)
	}
	return curves
}
