package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

// PageFile is the name of a comparison's page.
const PageFile = "compare.html"

// Report is the comparison for its page, its summary and JUnit. It reads the runs' latency logs.
func (c Comparison) Report(oldName, newName string) *report.Answer {
	named := func(dir, side string) string {
		if dir == side {
			return side
		}
		return dir + " (" + side + ")"
	}
	a := &report.Answer{
		Title:    "Comparison of " + named(oldName, "old") + " and " + named(newName, "new"),
		Question: report.Comparison, Outcome: c.Outcome,
		Headline: c.headline(), Caveats: c.Caveats(), Cases: c.Cases(""),
	}
	for _, s := range c.Scenarios {
		sides := []report.Side{sideOf("old", s.runs.before), sideOf("new", s.runs.after)}
		a.Sections = append(a.Sections, report.LatencySection("Latency of "+s.title(), sides))
		a.Sections = append(a.Sections, s.sections(s.title(), c.Options)...)
	}
	if len(c.Notes) > 0 {
		a.Sections = append(a.Sections, report.Section{Heading: "Runs", Paragraphs: c.Notes})
	}
	return a
}

// Sections has the tables of each scenario, under the name of the comparison.
func (c Comparison) Sections(name string) (sections []report.Section) {
	for _, s := range c.Scenarios {
		sections = append(sections, s.sections(name, c.Options)...)
	}
	return sections
}

func sideOf(name string, runs []Run) report.Side {
	side := report.Side{Name: name}
	for _, run := range runs {
		side.Runs = append(side.Runs, report.SavedRun{Result: run.Result, Dir: run.Dir})
	}
	return side
}

func (s *Scenario) sections(name string, o Options) (sections []report.Section) {
	gating, shown := s.rows()
	add := func(heading string, rows [][]string, paragraphs ...string) {
		if len(rows) == 0 {
			return
		}
		// The verdict follows the name, where a narrow screen shows it.
		table := slices.Concat([][]string{headings("Metric", "verdict", o)}, rows)
		for i, row := range table {
			last := len(row) - 1
			table[i] = slices.Concat(row[:1], row[last:], row[1:last])
		}
		sections = append(sections, report.Section{
			Heading: heading + name, Rows: table, Numeric: true, Paragraphs: paragraphs,
		})
	}
	add("Gating metrics: ", gating,
		fmt.Sprintf("There are %d old and %d new runs. ", s.OldRuns, s.NewRuns)+strings.Join(legend(o), " "))
	add("Other metrics, which do not gate: ", shown)
	if len(s.Differences) > 0 {
		rows := [][]string{{"Setting", "old", "new"}}
		for _, d := range s.Differences {
			rows = append(rows, []string{d.Setting, strings.Join(d.Old, " or "), strings.Join(d.New, " or ")})
		}
		sections = append(sections, report.Section{Heading: "How the set-ups differ: " + name, Rows: rows})
	}
	return sections
}

// Cases has one for each gating metric. Their class is the given one, or else the scenario.
func (c Comparison) Cases(class string) (cases []render.Case) {
	for _, s := range c.Scenarios {
		for _, change := range s.Changes {
			if !change.Gates {
				continue
			}
			cells := change.cells()
			message := fmt.Sprintf("%s, from %s to %s", change.Verdict, cells[1], cells[2])
			if s.oldStarved || s.newStarved {
				message += "; the machine or etcdbench was the limit on one side"
			}
			cases = append(cases, render.Case{
				Class: cmp.Or(class, s.title()), Name: change.label(), Outcome: s.outcomeOf(change), Message: message,
			})
		}
	}
	return cases
}

func (s *Scenario) outcomeOf(c Change) results.Outcome {
	switch {
	case c.Verdict == Worse && !s.newStarved:
		return results.Fail
	case s.oldStarved || s.newStarved:
		return results.Inconclusive
	case c.Verdict == Same, c.Verdict == Noise, c.Verdict == Better, c.Verdict == Changed:
		return results.Pass
	}
	return results.Inconclusive
}
