package report

import "github.com/etcdbench/etcdbench/results"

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
