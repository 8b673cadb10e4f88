package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/etcdbench/etcdbench/internal/experiment"
	"github.com/etcdbench/etcdbench/internal/experiment/compare"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// Run makes the runs that are missing in dir, and saves the table. The answer is nil if the sweep
// cannot be opened. resume is the command that goes on with it.
func (p *Prepared) Run(ctx context.Context, in experiment.Session, dir, resume string) (*Answer, error) {
	s, err := Open(dir, p.Plan, p.given)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	planned := s.planned()
	in.Say(fmt.Sprintf("sweep of %s, seed %d, in %s: %d of %d runs to do", p.Scenario, s.Seed, dir, planned-len(s.finished), planned))
	if p.dropDefaults(s.Plan) {
		in.Say("this sweep was begun without the default expectations, and goes on without them")
	}
	if s.Repeat < p.runsNeeded {
		in.Say(fmt.Sprintf("--repeat %d is too few to compare with the baseline, which takes %d; "+
			"you can raise it later with the same --out", s.Repeat, p.runsNeeded))
	}
	err = s.Run(func(i int, seed uint64, dir string) (*results.Result, error) {
		return p.setups[i].Run(ctx, in, seed, dir, fmt.Sprintf("[%d/%d] %s", len(s.finished)+1, planned, p.labels[i]))
	}, in.Interrupted)

	answer := &Answer{Table: s.Table(p.columns)}
	err = errors.Join(err, answer.Save())
	if len(s.finished) < planned {
		err = errors.Join(err, fmt.Errorf("stopped after %d of %d runs; go on with:\n  %s", len(s.finished), planned, resume))
	} else if p.pairs != nil && err == nil {
		err = answer.compare(p)
	}
	return answer, err
}

// Answer is the table, and the comparisons with the baseline if there is one.
type Answer struct {
	Table
	Comparisons []baselineComparison `json:"comparisons,omitempty"`
}

type baselineComparison struct {
	Old string `json:"old"`
	New string `json:"new"`
	compare.Comparison
}

// compare lets the comparisons with the baseline decide the outcome.
func (a *Answer) compare(p *Prepared) error {
	sides := make([][]compare.Run, len(a.Rows))
	for i, row := range a.Rows {
		for _, r := range row.Runs {
			saved, err := compare.LoadRun(r.Folder)
			if err != nil {
				return err
			}
			sides[i] = append(sides[i], saved)
		}
	}
	// A violation counts on the baseline's side too.
	if a.Outcome != results.Violation {
		a.Outcome = results.Pass
	}
	for _, pair := range p.pairs {
		c := compare.Compare(sides[pair.Old], sides[pair.New], p.options)
		a.Comparisons = append(a.Comparisons, baselineComparison{p.labels[pair.Old], p.labels[pair.New], c})
		a.Outcome = compare.Graver(a.Outcome, c.Outcome)
	}
	return nil
}

// WriteText writes the table and the comparisons for a terminal, and says where the files are.
func (a *Answer) WriteText(out io.Writer) error {
	err := a.Table.WriteText(out)
	more := 0
	for _, c := range a.Comparisons {
		fmt.Fprintf(out, "\nOld: %s\nNew: %s\n\n", c.Old, c.New)
		err = errors.Join(err, c.WriteText(out))
		more = max(more, c.MoreRuns)
	}
	if more > 0 && a.Outcome == results.Inconclusive {
		fmt.Fprintf(out, "\nTo add those runs, repeat the command with --repeat %d --out %s\n",
			min(a.Repeat+more, MaxRepeat), words.ShellQuote(a.Folder))
	}
	fmt.Fprintf(out, "\nCurves: %s\nRuns:   %s\n", filepath.Join(a.Folder, PageFile), filepath.Join(a.Folder, CSVFile))
	return err
}
