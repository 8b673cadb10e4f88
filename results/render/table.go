package render

import (
	"cmp"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

var loadColumns = []struct {
	title, metric string
	unit          results.Unit
	width         int
}{
	{"offered", "offered", results.Count, 9},
	{"achieved", "throughput", results.Count, 10},
	{"errors", "error-rate", results.Ratio, 9},
	{"p50", "latency.p50", results.Seconds, 9},
	{"p90", "latency.p90", results.Seconds, 8},
	{"p99", "latency.p99", results.Seconds, 8},
	{"max", "latency.max", results.Seconds, 8},
}

const (
	nameWidth = 19
	// loadCaption stands over the columns of rates and of latency.
	loadCaption = "operations a second             latency, from when it was due"
)

// loadTable writes one row for each workload, and their total.
func (p *page) loadTable(r *results.Result) {
	p.line(spaces(nameWidth) + p.paint(faint, loadCaption))
	var titles strings.Builder
	titles.WriteString("Workload" + spaces(nameWidth-width("Workload")))
	for _, c := range loadColumns {
		titles.WriteString(spaces(c.width-width(c.title)) + c.title)
	}
	p.line(p.paint(bold, titles.String()))
	rows := 0
	for _, w := range r.Workloads {
		if w.Cluster == "" {
			p.loadRow(w.Name, w.Metrics)
			rows++
		}
	}
	if rows > 1 {
		p.loadRow("all", r.Metrics)
	}
}

func (p *page) loadRow(name string, m results.Metrics) {
	name = words.Printable(name)
	if width(name) > nameWidth {
		p.line(name)
		name = ""
	}
	var row strings.Builder
	row.WriteString(name + spaces(nameWidth-width(name)))
	for _, c := range loadColumns {
		cell, look := cmp.Or(phrase(m, c.metric, c.unit, "%s"), "-"), plain
		if c.metric == "error-rate" && m[c.metric] > 0 {
			look = doubt
		}
		row.WriteString(spaces(max(c.width-width(cell), 1)) + p.paint(look, cell))
	}
	p.line(row.String())
}
