package sweep

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/results"
)

// Table sums a sweep up.
type Table struct {
	// Version is the version of the format. New fields do not change it.
	Version  int             `json:"version"`
	Scenario string          `json:"scenario"`
	Dir      string          `json:"folder"`
	Outcome  results.Outcome `json:"outcome"`
	Seed     uint64          `json:"seed"`
	Repeat   int             `json:"repeat"`
	Axes     []Axis          `json:"axes"`
	Columns  []Column        `json:"columns"`
	Rows     []Row           `json:"rows"`
}

// Row is one combination.
type Row struct {
	Values Combination `json:"values"`
	Dir    string      `json:"folder"`
	Runs   []Run       `json:"runs"`
	// Cells has one for each column.
	Cells []Cell `json:"cells"`
}

// Run is one finished run.
type Run struct {
	// Round counts from 1.
	Round   int             `json:"round"`
	Seed    uint64          `json:"seed"`
	Dir     string          `json:"folder"`
	Outcome results.Outcome `json:"outcome"`
	Reasons []string        `json:"reasons"`
	// Overloaded says that the run has the finding harness-overloaded.
	Overloaded bool `json:"harnessOverloaded"`
	// OwnLimit is the finding which says that the limit was not etcd, if there is one.
	OwnLimit results.FindingID `json:"ownLimit,omitempty"`
	// Figures has one for each column, which is nil if it was not measured.
	Figures []*float64 `json:"figures"`

	died, asPlanned bool
}

// Cell is a column's figure in the runs of a row, apart from those that did not go as planned.
type Cell struct {
	// Samples is sorted. Median is nil if it is empty.
	Samples []float64 `json:"samples"`
	Median  *float64  `json:"median"`
	// Broke counts the runs in which an expectation on the figure did not hold.
	Broke int `json:"broke"`
}

// Table sums up the runs that have finished.
func (s *Sweep) Table(columns []Column) Table {
	t := Table{Version: 1, Scenario: s.Scenario, Dir: s.dir, Outcome: s.Outcome(), Seed: s.Seed, Repeat: s.Repeat, Axes: s.Axes, Columns: columns}
	for i, values := range s.combinations {
		row := Row{Values: values, Dir: s.combinationDir(i), Runs: []Run{}}
		var finished []*results.Result
		for round := range s.Repeat {
			r := s.finished[Slot{i, round}]
			if r == nil {
				continue
			}
			run := Run{
				Round: round + 1, Seed: r.Seed, Dir: s.runDir(Slot{i, round}), Outcome: r.Outcome, Reasons: r.Reasons,
				died: r.HadDeath(), asPlanned: r.RanAsPlanned(),
				Overloaded: r.HasFinding(results.FindingHarnessOverloaded),
			}
			if limit := r.OwnLimit(); limit != nil {
				run.OwnLimit = limit.ID
			}
			for _, c := range columns {
				value, _ := c.read(r)
				run.Figures = append(run.Figures, value)
			}
			row.Runs = append(row.Runs, run)
			finished = append(finished, r)
		}
		for _, c := range columns {
			row.Cells = append(row.Cells, cellOf(c, finished))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func cellOf(c Column, runs []*results.Result) Cell {
	cell := Cell{Samples: []float64{}}
	for _, r := range runs {
		if !r.RanAsPlanned() {
			continue
		}
		value, broke := c.read(r)
		if value != nil {
			cell.Samples = append(cell.Samples, *value)
		}
		if broke {
			cell.Broke++
		}
	}
	slices.Sort(cell.Samples)
	if n := len(cell.Samples); n > 0 {
		cell.Median = new((cell.Samples[(n-1)/2] + cell.Samples[n/2]) / 2)
	}
	return cell
}

// text gives the median and the range, and the count if some of the runs have no say.
func (c Cell) text(unit results.Unit, runs int) string {
	text := "-"
	if n := len(c.Samples); n > 0 {
		text = unit.Format(*c.Median)
		if low, high := unit.Format(c.Samples[0]), unit.Format(c.Samples[n-1]); low != high {
			text += " (" + low + ".." + high + ")"
		}
		if n < runs {
			text += fmt.Sprintf(" n=%d", n)
		}
	}
	if c.Broke > 0 {
		text += " *"
	}
	return text
}

// outcomes counts the row's runs, as in "2 pass, 1 fail".
func (r Row) outcomes(planned int) string {
	counts := map[results.Outcome]int{}
	for _, run := range r.Runs {
		counts[run.Outcome]++
	}
	var parts []string
	for _, o := range []results.Outcome{results.Pass, results.Fail, results.Inconclusive, results.Violation} {
		if counts[o] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[o], o))
		}
	}
	if missing := planned - len(r.Runs); missing > 0 {
		parts = append(parts, fmt.Sprintf("%d to do", missing))
	}
	return strings.Join(parts, ", ")
}

// grid has the headings in its first row.
func (t Table) grid(heading func(Column) string) [][]string {
	head := append(paths(t.Axes), "runs")
	for _, c := range t.Columns {
		head = append(head, heading(c))
	}
	grid := [][]string{head}
	for _, row := range t.Rows {
		line := append(slices.Clone(row.Values), row.outcomes(t.Repeat))
		for i, cell := range row.Cells {
			line = append(line, cell.text(t.Columns[i].Unit, len(row.Runs)))
		}
		grid = append(grid, line)
	}
	return grid
}

func paths(axes []Axis) (paths []string) {
	for _, axis := range axes {
		paths = append(paths, axis.Path)
	}
	return paths
}

// notes explain the table, and say what its figures cannot.
func (t Table) notes() []string {
	var notes, limited []string
	if t.Repeat > 1 {
		notes = append(notes, "Each figure is the median of the runs, with the lowest and the highest.")
	}
	if slices.ContainsFunc(t.Rows, Row.broke) {
		notes = append(notes, "* An expectation on this figure did not hold in at least one run.")
	}
	for _, row := range t.Rows {
		for _, run := range row.Runs {
			// A star explains an ordinary failure.
			explained := run.Outcome == results.Pass || run.Outcome == results.Fail && row.broke() && !run.died
			if !explained && len(run.Reasons) > 0 {
				notes = append(notes, fmt.Sprintf("%s: %s: %s", run.Dir, run.Outcome, run.Reasons[0]))
			}
			if !run.asPlanned {
				notes = append(notes, "To have that run made again, move its folder away and repeat the command.")
			}
		}
		if i := slices.IndexFunc(row.Runs, func(r Run) bool { return r.OwnLimit != "" }); i >= 0 {
			limited = append(limited, fmt.Sprintf("%s (%s)", row.Values.Label(t.Axes), row.Runs[i].OwnLimit))
		}
	}
	if limited != nil {
		notes = append(notes, "The limit was not etcd in runs at "+strings.Join(limited, "; ")+".")
	}
	return notes
}

func (r Row) broke() bool {
	return slices.ContainsFunc(r.Cells, func(c Cell) bool { return c.Broke > 0 })
}
