package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// column shows one metric of the catalog.
type column struct{ heading, metric string }

var (
	loadColumns = []column{
		{"Offered", "offered"}, {"Achieved", "throughput"}, {"Errors", "error-rate"},
		{"p50", "latency.p50"}, {"p90", "latency.p90"}, {"p99", "latency.p99"}, {"p99.9", "latency.p999"}, {"Max", "latency.max"},
	}
	memberColumns = []column{
		{"Mean fsync", "wal-fsync.mean"}, {"Fsync p99, bucket top", "wal-fsync.p99"}, {"Mean commit", "backend-commit.mean"},
		{"IOPS", "disk.iops"}, {"Of its limit", "disk.iops.used"}, {"Bandwidth", "disk.bandwidth"}, {"Of its limit", "disk.bandwidth.used"},
		{"Database", "db-size.max"}, {"Memory", "memory.max"}, {"Heap growth", "heap.growth"},
		{"CPU time", "cpu"}, {"Restarts", "restarts"},
	}
	faultColumns = []column{
		{"Errors", "error-rate"}, {"p50", "latency.p50"}, {"p99", "latency.p99"}, {"Max", "latency.max"}, {"Writes paused", "unavailable"},
		{"New leader after", "failover"}, {"First write after", "recovery"}, {"Caught up after", "catch-up"}, {"Took", "took"},
	}
	headlines = []column{
		{"Achieved", "throughput"}, {"Errors", "error-rate"}, {"Latency p50", "latency.p50"}, {"Latency p99", "latency.p99"},
		{"Writes paused", "unavailable"}, {"Leader changes", "leader-changes"},
	}
)

// cell is a dash for a metric that was not measured, which must not pass for zero.
func (c column) cell(m results.Metrics) string {
	value, present := m[c.metric]
	if !present {
		return "–"
	}
	metric, _ := results.FindMetric(c.metric)
	return metric.Unit.Format(value)
}

type row struct {
	name    string
	metrics results.Metrics
}

// mostRows bounds the page of a run with hundreds of workloads or faults.
const mostRows = 100

// metricTable leaves out the columns that no row has, and is nil if there are no rows.
func metricTable(subject string, columns []column, rows []row) *table {
	if len(rows) == 0 {
		return nil
	}
	t := &table{Headings: []string{subject}}
	if len(rows) > mostRows {
		t.LeftOut = "result.json has " + words.Count(len(rows)-mostRows, "more row") + "."
		// The last row may be the total.
		rows = append(rows[:mostRows-1:mostRows-1], rows[len(rows)-1])
	}
	for _, r := range rows {
		t.Rows = append(t.Rows, []string{r.name})
	}
	for _, c := range columns {
		if !slices.ContainsFunc(rows, func(r row) bool { _, present := r.metrics[c.metric]; return present }) {
			continue
		}
		t.Headings = append(t.Headings, c.heading)
		for i, r := range rows {
			t.Rows[i] = append(t.Rows[i], c.cell(r.metrics))
		}
	}
	return t
}

func workloadTables(r *results.Result) (workloads, kinds *table) {
	var rows, kindRows []row
	for _, w := range ownWorkloads(r) {
		name := withType(w.Name, w.Type)
		if w.Via != "" {
			name += ", via the API"
		}
		if w.Clients > 0 {
			name += ", closed loop"
		}
		rows = append(rows, row{name, w.Metrics})
		for _, kind := range w.Kinds {
			kindRows = append(kindRows, row{w.Name + ": " + kind.Name, kind.Metrics})
		}
	}
	if len(rows) > 1 {
		rows = append(rows, row{"all", r.Metrics})
	}
	columns := slices.Concat(loadColumns, []column{{"Watch lag p99", "watch-lag.p99"}, {"Longest heartbeat gap", "heartbeat-gap.max"}, {"Nodes lost", "nodes-lost"}})
	return metricTable("Workload", columns, rows), metricTable("Operation", loadColumns, kindRows)
}

func memberTable(c *results.Cluster) *table {
	if c == nil {
		return nil
	}
	var rows []row
	for _, m := range c.Members {
		rows = append(rows, row{withType(m.Name, strings.TrimSpace(m.FileSystem+" "+m.Device)), m.Metrics})
	}
	return metricTable("Member", memberColumns, rows)
}

func errorTable(counts []results.ErrorCount) *table {
	if len(counts) == 0 {
		return nil
	}
	t := &table{Headings: []string{"Commonest errors", "Operations"}}
	for _, e := range counts {
		t.Rows = append(t.Rows, []string{e.Message, results.Count.Format(float64(e.Count))})
	}
	return t
}

func faultTable(faults []results.Fault) *table {
	var rows []row
	for _, f := range faults {
		rows = append(rows, row{faultTitle(f), f.Metrics})
	}
	return metricTable("During", faultColumns, rows)
}

func faultTitle(f results.Fault) string {
	title := withType(f.Name, f.Type)
	if len(f.Members) > 0 {
		title += " of " + shortened(strings.Join(f.Members, ", "), 60)
	}
	if f.Cluster != "" {
		title += " on the " + f.Cluster + " cluster"
	}
	switch {
	case len(f.Rounds) == 0:
		title += ", never started"
	case !f.Confirmed:
		title += ", not confirmed"
	case len(f.Rounds) > 1:
		title += fmt.Sprintf(", %d times", len(f.Rounds))
	}
	return title
}

// describeRounds gives the first rounds of each fault, and the first that went wrong.
func describeRounds(faults []results.Fault) (lines []string) {
	for _, f := range faults {
		most := min(max(mostRows/len(faults), 1), 10)
		shown, wrong := 0, 0
		for i, r := range f.Rounds {
			isWrong := !r.Confirmed || r.Failure != ""
			if isWrong {
				wrong++
			}
			if i < most || isWrong && wrong <= most {
				lines, shown = append(lines, describeRound(f.Name, r)), shown+1
			}
		}
		if left := len(f.Rounds) - shown; left > 0 {
			lines = append(lines, f.Name+": result.json has "+words.Count(left, "more round")+".")
		}
	}
	return lines
}

func describeRound(name string, r results.Round) string {
	members := slices.Clone(r.Members)
	if i := slices.Index(members, r.Leader); i >= 0 {
		members[i] += " (the leader)"
	}
	if len(members) > 0 {
		name += " of " + strings.Join(members, ", ")
	}
	outcome := cmp.Or(r.Evidence, "confirmed")
	if r.Failure != "" {
		outcome = "failed: " + r.Failure
	} else if !r.Confirmed {
		outcome = "not confirmed"
	}
	return fmt.Sprintf("%s, from %.1fs to %.1fs: %s", name, r.Start, r.End, outcome)
}

func withType(name, kind string) string {
	if kind == "" || kind == name {
		return name
	}
	return name + " (" + kind + ")"
}
