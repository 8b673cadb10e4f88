package report

import (
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

// Answer answers a question from several runs, with the verdict on top. It is written as a page,
// as Markdown and as JUnit, which therefore agree.
type Answer struct {
	Title    string
	Outcome  results.Outcome
	Question Question
	Headline string
	Caveats  []string
	Sections []Section
	// Cases follow the one for the outcome in JUnit. All must pass if the outcome is Pass.
	Cases []render.Case
}

// A Section shows those of its parts that are not empty.
type Section struct {
	Heading string
	// Rows is a table, with its headings in the first row.
	Rows [][]string
	// Numeric says that the table holds figures, and no sentences.
	Numeric    bool
	Paragraphs []string
	Curves     Curves
	Forecast   []results.ProjectedSize

	percentiles []percentileLine
}

// Write writes the page.
func (a *Answer) Write(w io.Writer) error {
	type drawn struct {
		Section
		Table *table
		// Leading stands above the table, and Figures below it.
		Leading, Figures []chart
	}
	page := struct {
		*Answer
		Drawn []drawn
	}{Answer: a}
	for _, s := range a.Sections {
		d := drawn{Section: s}
		if slices.ContainsFunc(s.percentiles, func(l percentileLine) bool { return l.curve != nil }) {
			d.Leading = []chart{percentileChart("Latency by percentile", "Each line ends at its slowest operation.", s.percentiles...)}
		}
		if len(s.Rows) > 0 {
			d.Table = &table{Headings: s.Rows[0], Rows: s.Rows[1:]}
		}
		for _, curve := range s.Curves.Charts {
			d.Figures = append(d.Figures, s.Curves.chart(curve))
		}
		if len(s.Forecast) > 1 {
			d.Figures = append(d.Figures, forecastChart(s.Forecast))
		}
		page.Drawn = append(page.Drawn, d)
	}
	return templates().ExecuteTemplate(w, "answer.html", page)
}

func forecastChart(curve []results.ProjectedSize) chart {
	a := newTimeAxis(0, curve[len(curve)-1].Time, time.Time{}, finestSteps/4)
	var sizes []results.Reading
	for i, p := range curve[1:] {
		// The file grows in a line from one point to the next.
		from := curve[i]
		steps := math.Ceil((p.Time - from.Time) / a.step)
		for n := 0.0; n < steps; n++ {
			start := from.Time + (p.Time-from.Time)*n/steps
			sizes = append(sizes, results.Reading{Start: start, End: start + (p.Time-from.Time)/steps, Value: from.Size + (p.Size-from.Size)*(n+1)/steps})
		}
	}
	return a.plot(timeChart{title: "Size of the file", caption: "As forecast, with no quota.", unit: results.Bytes},
		series{name: "file", class: classOf(0), readings: sizes})
}

// A Question is what a command asks of its runs. It decides what an outcome is called.
type Question int

const (
	// Comparison asks whether the new runs are worse than the old.
	Comparison Question = iota
	// Survey asks how runs fare along a setting, and gates nothing. It never says PASS, since
	// some of them may have failed.
	Survey
	// Sizing asks for figures, which need no word before them if all are there.
	Sizing
)

// Verdict is the word for an outcome, or empty.
func (q Question) Verdict(outcome results.Outcome) string {
	switch {
	case q == Comparison && outcome == results.Fail:
		return "REGRESSION"
	case q == Survey && outcome == results.Pass:
		return "COMPLETE"
	case q == Sizing && outcome == results.Pass:
		return ""
	}
	return strings.ToUpper(string(outcome))
}

// Verdict is the word before the headline, if there is one.
func (a *Answer) Verdict() string { return a.Question.Verdict(a.Outcome) }

// Tone is the style of the verdict. A survey that is complete is not green.
func (a *Answer) Tone() string {
	if a.Question == Survey && a.Outcome == results.Pass {
		return "complete"
	}
	return string(a.Outcome)
}
