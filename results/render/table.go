package render

import (
	"strconv"
	"strings"

	"github.com/etcdbench/etcdbench/results"
)

var loadColumns = []struct {
	title, metric string
	unit          results.Unit
	width         int
}{
	{"offered", "offered", results.Count, 8},
	{"achieved", "throughput", results.Count, 9},
	{"writes", "throughput.writes", results.Count, 8},
	{"errors", "error-rate", results.Ratio, 8},
	{"p50", "latency.p50", results.Seconds, 8},
	{"p90", "latency.p90", results.Seconds, 7},
	{"p99", "latency.p99", results.Seconds, 7},
	{"max", "latency.max", results.Seconds, 7},
}

const (
	nameWidth = 18
	// loadCaption stands over the columns of rates and of latency.
	loadCaption = "  operations per second           latency from the due time"
)

// loadTable writes one row for each workload, and their total.
func (p *page) loadTable(r *results.Result) {
	p.line(spaces(nameWidth+2) + p.paint(faint, loadCaption))
	titles := "Workload" + spaces(nameWidth-width("Workload"))
	for _, c := range loadColumns {
		titles += spaces(c.width-width(c.title)) + c.title
	}
	p.line(p.paint(bold, titles))
	for _, w := range r.Workloads {
		p.loadRow(w.Name, w.Metrics)
	}
	if len(r.Workloads) > 1 {
		p.loadRow("all", r.Metrics)
	}
}

func (p *page) loadRow(name string, m results.Metrics) {
	name = printable(name)
	if width(name) > nameWidth {
		p.line(name)
		name = ""
	}
	var row strings.Builder
	row.WriteString(name + spaces(nameWidth-width(name)))
	for _, c := range loadColumns {
		cell, look := "-", plain
		if value, present := m[c.metric]; present {
			cell = fit(value, c.unit, c.width-1)
			if c.metric == "error-rate" && value > 0 {
				look = doubt
			}
		}
		row.WriteString(spaces(max(c.width-width(cell), 1)) + p.paint(look, cell))
	}
	p.line(row.String())
}

// fit gives up digits of a small value, such as 0.412ms, to stay in its column.
func fit(value float64, unit results.Unit, room int) string {
	text := unit.Format(value)
	for digits := 2; digits > 0 && width(text) > room && strings.HasPrefix(text, "0."); digits-- {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
		text = unit.Format(rounded)
	}
	return text
}
