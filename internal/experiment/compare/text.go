package compare

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// alwaysShown are worth a row even if they did not change.
var alwaysShown = []string{"latency.max", "unavailable", "db-size.max", "memory.max", "cpu"}

func (c Comparison) headline() string {
	switch c.Outcome {
	case results.Pass:
		return "No gating metric is clearly worse by over " + results.Ratio.Format(c.Options.Threshold) + "."
	case results.Fail:
		return "The new runs are worse than the old."
	case results.Violation:
		return "etcd broke a guarantee in a new run."
	default:
		return "The runs cannot tell whether the new side is worse."
	}
}

// Caveats has the reasons for the outcome, and then all that limits it.
func (c Comparison) Caveats() []string {
	caveats := slices.Clone(c.Reasons)
	for _, s := range c.Scenarios {
		if c.Outcome == results.Pass {
			caveats = append(caveats, s.noise()...)
		}
		for _, note := range s.Notes {
			caveats = append(caveats, s.title()+": "+note)
		}
		var leftOut, failed int
		if s.runs != nil {
			leftOut = s.runs.oldLeftOut + s.runs.newLeftOut - min(s.runs.oldShared, s.runs.newShared)
			failed = count(s.runs.after, func(r Run) bool { return r.Result.Outcome == results.Fail })
		}
		if leftOut > 0 {
			caveats = append(caveats, fmt.Sprintf("%s: the comparison leaves out %s", s.title(), words.Count(leftOut, "run")))
		}
		if failed > 0 && c.Outcome == results.Pass {
			caveats = append(caveats, fmt.Sprintf("%s: %d of %d new runs failed, but not clearly more often than the old",
				s.title(), failed, s.NewRuns))
		}
	}
	return caveats
}

// WriteText writes the verdict with its caveats, and then the details.
func (c Comparison) WriteText(w io.Writer) error {
	var top strings.Builder
	top.WriteString(report.Comparison.Verdict(c.Outcome) + "  " + c.headline() + "\n")
	writeIndented(&top, c.Caveats()...)
	if _, err := io.WriteString(w, top.String()+"\n"); err != nil {
		return err
	}
	return c.WriteDetails(w)
}

// WriteDetails writes a table for each scenario. Of the metrics that do not gate, it has the main
// ones and those that clearly changed.
func (c Comparison) WriteDetails(w io.Writer) error {
	var page strings.Builder
	for _, s := range c.Scenarios {
		fmt.Fprintf(&page, "%s: %d old and %d new runs\n\n", words.Printable(s.title()), s.OldRuns, s.NewRuns)
		if s.OldRuns > 0 && s.NewRuns > 0 {
			s.writeChanges(&page, c.Options)
		}
		var lines []string
		for _, d := range s.Differences {
			lines = append(lines, fmt.Sprintf("%s: %s -> %s", d.Setting, strings.Join(d.Old, " or "), strings.Join(d.New, " or ")))
		}
		writeList(&page, "The set-ups differ", lines)
	}
	writeList(&page, "Runs", c.Notes)
	if slices.ContainsFunc(c.Scenarios, func(s Scenario) bool { return s.OldRuns > 0 && s.NewRuns > 0 }) {
		writeList(&page, "Reading the table", legend(c.Options))
	}
	_, err := io.WriteString(w, strings.TrimRight(page.String(), "\n")+"\n")
	return err
}

// noise says where a pass is coarser than the threshold.
func (s *Scenario) noise() []string {
	var names []string
	for _, change := range s.Changes {
		if change.Gates && change.Verdict == Noise && change.worsened() {
			names = append(names, change.label())
		}
	}
	if names == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s: %s moved by more than that, as the old runs do among themselves; "+
		"add runs for a finer answer", s.title(), strings.Join(names, ", "))}
}

// describe says how a change is, or seems, for the worse.
func (c *Change) describe() string {
	format := c.Unit.Format
	medians := fmt.Sprintf("from %s to %s", format(c.Old.Median), format(c.New.Median))
	switch {
	case c.Verdict == Unclear:
		return fmt.Sprintf("%s looks worse, %s, but not significantly", c.label(), medians)
	case c.shifted && c.worsened():
		return fmt.Sprintf("%s got worse, %s", c.label(), medians)
	}
	return fmt.Sprintf("%s lies far outside the old runs in %d of %d new ones: %s at worst, against %s",
		c.label(), c.Outliers, c.New.size(), format(c.worst(c.New)), format(c.worst(c.Old)))
}

// legend explains the columns and the verdicts that pass.
func legend(o Options) []string {
	return []string{
		"Only gating metrics decide the verdict. Old and new are medians of the runs.",
		"The change is estimated from every pair of runs, so it can differ from that of the medians.",
		"A small p means that chance is unlikely to explain it.",
		`"same" is within ` + results.Ratio.Format(o.Threshold) + ", or too small in absolute terms to matter.",
		`"noise" is larger, but like the old runs' own scatter.`,
	}
}

func headings(first, last string, o Options) []string {
	return []string{first, "old", "new", "change", results.Ratio.Format(1-o.Alpha) + " interval", "p", last}
}

// rows has the cells of the changes that gate, and of the others that are worth a row.
func (s *Scenario) rows() (gating, shown [][]string) {
	for _, c := range s.Changes {
		switch {
		case s.OldRuns == 0 || s.NewRuns == 0:
		case c.Gates:
			gating = append(gating, c.cells())
		case s.worthARow(c):
			shown = append(shown, c.cells())
		}
	}
	return gating, shown
}

func (s *Scenario) writeChanges(page *strings.Builder, o Options) {
	rows := []string{strings.Join(headings("Gating", "", o), "\t")}
	add := func(changes [][]string) {
		for _, cells := range changes {
			rows = append(rows, "  "+strings.Join(cells, "\t"))
		}
	}
	gating, shown := s.rows()
	add(gating)
	if len(shown) > 0 {
		rows = append(rows, "Not gating\t\t\t\t\t\t")
	}
	add(shown)
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(rows, "\n"))
	_ = table.Flush() // A Builder takes every write.
	for line := range strings.Lines(aligned.String()) {
		page.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	page.WriteString("\n")
}

func (s *Scenario) worthARow(c Change) bool {
	switch {
	case c.Scope == "" && (slices.Contains(alwaysShown, c.Metric) || slices.Contains(Defaults().Metrics, c.Metric)):
		return true
	case s.repeats(c), s.echoes(c):
		return false
	case c.Verdict == Missing:
		// One row is enough to say that a workload or a fault is gone.
		return !c.constant() && (c.Scope == "" || c.Metric == "latency.p99")
	}
	return c.Verdict == Worse || c.Verdict == Better || c.Verdict == Changed
}

// constant says whether both sides have the metric, and always with one value. A finding that
// was never raised is such, also if a short run could not judge it.
func (c *Change) constant() bool {
	if c.Old == nil || c.New == nil {
		return false
	}
	values := slices.Concat(c.Old.Values, c.New.Values)
	return slices.Min(values) == slices.Max(values)
}

// echoes says whether a gating metric of the same family tells the same, as
// latency.p99 may for latency.p90.
func (s *Scenario) echoes(c Change) bool {
	family, _, _ := strings.Cut(c.Metric, ".")
	if family == "service" {
		family = "latency"
	}
	return slices.ContainsFunc(s.Changes, func(gate Change) bool {
		return gate.Gates && gate.Scope == c.Scope && gate.Verdict == c.Verdict && strings.HasPrefix(gate.Metric, family+".")
	})
}

// repeats says whether a change has the very values of the whole run's, as those of
// an only workload do.
func (s *Scenario) repeats(c Change) bool {
	equal := func(a, b *Sample) bool { return a == b || (a != nil && b != nil && slices.Equal(a.Values, b.Values)) }
	return c.Scope != "" && slices.ContainsFunc(s.Changes, func(whole Change) bool {
		return whole.Scope == "" && whole.Metric == c.Metric && equal(whole.Old, c.Old) && equal(whole.New, c.New)
	})
}

func (c *Change) cells() []string {
	middle := func(s *Sample) string {
		if s == nil {
			return "-"
		}
		return c.Unit.Format(s.Median)
	}
	change, interval, p := "-", "-", "-"
	if c.Shift != nil {
		change, p = c.signed(c.Shift.Estimate), fmt.Sprintf("%.3f", c.Shift.P)
		if c.Shift.P < 0.001 {
			p = "<0.001"
		}
		if i := c.Shift.Interval; i != nil {
			interval = c.signed(i.Low) + " to " + c.signed(i.High)
		}
	}
	verdict := strings.ReplaceAll(string(c.Verdict), "-", " ")
	switch {
	case c.Gates && c.Verdict == Worse:
		verdict = "WORSE"
	case c.Verdict == Missing && c.New != nil:
		verdict = "missing in some new runs"
	}
	return []string{words.Printable(c.label()), middle(c.Old), middle(c.New), change, interval, p, verdict}
}

// signed gives a shift as a share of the old median. It keeps the metric's unit where
// a share would mislead: of nothing, or of what is a share already.
func (c *Change) signed(shift float64) string {
	sign, size := "+", math.Abs(shift)
	if shift < 0 {
		sign = "-"
	}
	switch {
	case shift == 0:
		return "0"
	case c.Unit == results.Ratio:
		return sign + results.Count.Format(100*size) + "pt"
	case c.Old.Median == 0:
		return sign + c.Unit.Format(size)
	}
	percent := math.Round(1000*size/math.Abs(c.Old.Median)) / 10
	if percent == 0 {
		return "0"
	}
	return sign + results.Count.Format(percent) + "%"
}

func writeList(page *strings.Builder, heading string, lines []string) {
	if len(lines) > 0 {
		page.WriteString(heading + "\n")
		writeIndented(page, lines...)
		page.WriteString("\n")
	}
}

func writeIndented(page *strings.Builder, lines ...string) {
	for _, line := range lines {
		page.WriteString("  " + words.Printable(line) + "\n")
	}
}
