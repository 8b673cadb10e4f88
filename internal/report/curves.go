package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/etcdbench/etcdbench/results"
)

// Curves is a page that shows how metrics follow a setting.
type Curves struct {
	Title string
	// Notes are paragraphs above the charts.
	Notes []string
	// Setting names the horizontal axis, and Values are its evenly spaced steps.
	Setting string
	Values  []string
	Charts  []Curve
	// Table has its headings in the first row.
	Table [][]string
}

// Curve is the chart of one metric.
type Curve struct {
	Title string
	Unit  results.Unit
	Lines []Line
}

// Line is one combination of the other settings. Runs[i] holds the metric in each run
// at Values[i], and may be empty.
type Line struct {
	Name string
	Runs [][]float64
}

// Write writes the page. Each run is a dot, and a line joins the medians. It breaks at
// a value that has no run.
func (c Curves) Write(w io.Writer) error {
	page := struct {
		Curves
		Figures []chart
		Rows    *table
	}{Curves: c}
	for _, curve := range c.Charts {
		page.Figures = append(page.Figures, c.chart(curve))
	}
	if len(c.Table) > 0 {
		page.Rows = &table{Headings: c.Table[0], Rows: c.Table[1:]}
	}
	return templates().ExecuteTemplate(w, "curves.html", page)
}

func (c Curves) chart(curve Curve) chart {
	var values extent
	for _, line := range curve.Lines {
		for _, value := range slices.Concat(line.Runs...) {
			values.add(value)
		}
	}
	if !values.filled || len(c.Values) == 0 {
		return chart{Title: curve.Title, Caption: "No run measured this."}
	}
	out := chart{Title: curve.Title, XTitle: c.Setting}
	out.Steps, out.Crowded = stepLabels(c.Values)
	y := linearScale(values, curve.Unit)
	// Beyond this ratio, a linear axis would flatten the low end, where a knee begins.
	const wide = 30
	if values.least > 0 && values.most > wide*values.least {
		y = logScale(values, curve.Unit)
		out.Caption = "Log scale."
	}
	out.Y = y.ticks
	for n, line := range curve.Lines {
		var medians pen
		s := stroke{Class: classOf(n)}
		// Lines stand a little apart, so that one's dots do not hide another's.
		offset := 0.2 * ((float64(n)+0.5)/float64(len(curve.Lines)) - 0.5)
		for i, runs := range line.Runs[:min(len(line.Runs), len(c.Values))] {
			runs = slices.DeleteFunc(slices.Sorted(slices.Values(runs)), func(v float64) bool { return !finite(v) })
			if len(runs) == 0 {
				medians.lift()
				continue
			}
			x := (float64(i) + 0.5 + offset) / float64(len(c.Values))
			medians.to(x, y.depth((runs[(len(runs)-1)/2]+runs[len(runs)/2])/2))
			for _, value := range runs {
				s.Dots = append(s.Dots, dot{percent(100 * x), percent(100 * y.depth(value)), fmt.Sprintf("%s: %s", c.Values[i], curve.Unit.Format(value))})
			}
		}
		s.Path = medians.path.String()
		out.draw(line.Name, s)
	}
	return out
}

// stepLabels keeps as many labels as a narrow screen has room for.
func stepLabels(values []string) (labels []string, crowded bool) {
	const room = 7
	every := (len(values) + room - 1) / room
	labels = make([]string, len(values))
	for i := 0; i < len(values); i += every {
		labels[i] = values[i]
		if every > 1 {
			labels[i] = shortened(values[i], 8)
		}
	}
	return labels, every > 1
}

func shortened(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}
