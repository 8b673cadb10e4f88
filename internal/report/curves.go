package report

import "github.com/etcdbench/etcdbench/results"

// Curves shows how metrics follow a setting.
type Curves struct {
	// Setting names the horizontal axis, and Values are its evenly spaced steps.
	Setting string
	Values  []string
	// Unordered values are names, say, with nothing between them for a line to show.
	Unordered bool
	Charts    []Curve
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

func (c Curves) chart(curve Curve) chart {
	var lines []stepLine
	for _, line := range curve.Lines {
		lines = append(lines, stepLine{name: line.Name, runs: line.Runs})
	}
	drawn := stepChart(curve.Title, curve.Unit, c.Setting, c.Values, lines...)
	if drawn.Plot != nil {
		drawn.Plot.Steps.Unordered = c.Unordered
	}
	return drawn
}
