package sweep

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/experiment"
	"github.com/etcdbench/etcdbench/internal/experiment/compare"
	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

// baselineRepeat is the fewest rounds that a sweep with a baseline makes by default.
const baselineRepeat = 5

// Prepared is a sweep that has passed every check that needs no cluster.
type Prepared struct {
	Plan
	given   Given
	setups  []experiment.Setup
	columns []Column
	// pairs, options and runsNeeded are set only with a baseline.
	pairs      []Pair
	options    compare.Options
	runsNeeded int
}

// Prepare sets up each combination. columns are as columnsFor takes them, and a repeat of zero is the default.
func Prepare(ctx context.Context, subject *experiment.Subject, axes []Axis, columns []string, repeat int) (_ *Prepared, err error) {
	p := &Prepared{Plan: Plan{Axes: axes, Repeat: max(repeat, 1)}, given: Given{Seed: subject.Target.Given("seed"), Repeat: repeat > 0}}
	var saved []string
	if dir := subject.Target.Out; dir != "" && !resultdir.Exists(subject.Name) {
		saved, _ = fs.Glob(os.DirFS(dir), "*/run-*/scenario.yaml") // The pattern is sound.
	}
	var loaded []*scenarios.Scenario
	for i, values := range combine(axes) {
		s, err := subject.At(ctx, paths(axes), values)
		if err != nil {
			return nil, err
		}
		keepBuiltIn(s, saved, values.dirName(i), slices.Concat(subject.Overrides, paths(axes)))
		sum, err := fingerprint(s)
		if err != nil {
			return nil, err
		}
		p.Setups = append(p.Setups, sum)
		p.Defaults = append(p.Defaults, len(s.Scenario.OwnExpectations()) < len(s.Scenario.Expect))
		p.setups = append(p.setups, s)
		loaded = append(loaded, s.Scenario)
	}
	if p.Binaries, err = binariesOf(p.setups); err != nil {
		return nil, err
	}
	p.Scenario = loaded[0].Name
	p.Seed = subject.FirstSeed(loaded[0])
	p.columns, err = columnsFor(loaded, columns)
	if slices.Contains(paths(axes), experiment.VariantPath) {
		p.columns = sideBySide(p.columns, loaded, len(columns) > 0)
	}
	return p, err
}

// Compare lets comparisons with a baseline decide the outcome.
func (p *Prepared) Compare(pairs []Pair, options compare.Options) {
	// The comparisons share one chance of a false alarm.
	options.Alpha /= float64(len(pairs))
	p.pairs = pairs
	p.options = options
	if slices.ContainsFunc(p.setups, func(s experiment.Setup) bool { return s.Scenario.Cluster.Events != nil }) {
		// Each metric gates on both clusters.
		options.Alpha /= 2
	}
	p.runsNeeded = compare.Compare(nil, nil, options).RunsNeeded
	if !p.given.Repeat {
		p.Repeat = max(baselineRepeat, p.runsNeeded)
	}
}

// keepBuiltIn takes the settings of a built-in that another release may have had otherwise from a
// saved run: of this combination or, if it has none yet, of another. given has the user's own.
func keepBuiltIn(s experiment.Setup, saved []string, ownDir string, given []string) {
	own := slices.DeleteFunc(slices.Clone(saved), func(file string) bool { return !strings.HasPrefix(file, ownDir+"/") })
	if slices.Contains(given, experiment.VariantPath) {
		// Another variant has expectations and faults of its own.
		saved = nil
	}
	for _, file := range slices.Concat(own, saved) {
		// A run that was cut may have left half a file.
		earlier, err := scenarios.Load(filepath.Join(s.Target.Out, file))
		if err != nil {
			continue
		}
		leftAlone := func(path string) bool {
			return !slices.ContainsFunc(given, func(one string) bool { return strings.HasPrefix(one, path) })
		}
		if leftAlone("expect") {
			s.Scenario.Expect = earlier.Expect
		}
		if leftAlone("duration") {
			s.Scenario.Duration = earlier.Duration
		}
		// Another combination's faults are this one's, if nothing varies them.
		if leftAlone("faults") {
			s.Scenario.Faults = earlier.Faults
		}
		if leftAlone("cluster.steady-state") {
			s.Scenario.Cluster.SteadyState = earlier.Cluster.SteadyState
		}
		return
	}
}

// binariesOf lets a sweep that goes on see that a program was replaced since it began.
func binariesOf(setups []experiment.Setup) (binaries []Binary, err error) {
	for _, s := range setups {
		for _, name := range []string{s.Target.Etcd, s.Target.NextEtcd, s.Target.APIServer} {
			if name == "" || slices.ContainsFunc(binaries, func(b Binary) bool { return b.Path == name }) {
				continue
			}
			sum, err := programChecksum(name)
			if err != nil {
				return nil, fmt.Errorf("the program %s cannot be read: %w", name, err)
			}
			binaries = append(binaries, Binary{Path: name, SHA256: sum})
		}
	}
	return binaries, nil
}

func programChecksum(name string) (string, error) {
	if onPath, err := exec.LookPath(name); err == nil {
		name = onPath
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // It was only read.
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// fingerprint covers all that a run depends on, but for its seed.
func fingerprint(s experiment.Setup) (string, error) {
	unseeded := *s.Scenario
	unseeded.Seed = nil
	// A directory may have been begun without the default expectations; its plan says so.
	unseeded.Expect = s.Scenario.OwnExpectations()
	text, err := unseeded.Marshal()
	text = bytes.TrimSuffix(text, []byte("expect: []\n"))
	t := s.Target
	text = fmt.Appendf(text, "%q %q %q %q %t", t.Etcd, t.NextEtcd, t.DataDirs, t.Access.Endpoints, t.Maintenance)
	// Any other sweep keeps the fingerprint that its directory has.
	if t.Kind+t.KindCluster != "" {
		text = fmt.Appendf(text, " %q %q %q", t.Kind, t.KindCluster, t.KindImage)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12]), err
}

// dropDefaults takes the default expectations from the set-ups that were saved without them.
func (p *Prepared) dropDefaults(saved Plan) (dropped bool) {
	for i, s := range p.setups {
		if p.hasDefaults(i) && !saved.hasDefaults(i) {
			s.Scenario.Expect = s.Scenario.OwnExpectations()
			dropped = true
		}
	}
	return dropped
}

// Run makes the runs that are missing in dir, and saves the table. The answer is nil if the sweep
// cannot be opened. resume is the command that goes on with it.
func (p *Prepared) Run(ctx context.Context, in experiment.Runner, dir, resume string) (*Answer, error) {
	s, err := openSweep(dir, p.Plan, p.given)
	if err != nil {
		return nil, err
	}
	defer s.close()
	planned := s.planned()
	in.Say(fmt.Sprintf("sweep of %s, seed %d, in %s: %d of %d runs to do", p.Scenario, s.Seed, dir, planned-len(s.finished), planned))
	if p.dropDefaults(s.Plan) {
		in.Say("this sweep was begun without the default expectations, and goes on without them")
	}
	if s.Repeat < p.runsNeeded {
		in.Say(fmt.Sprintf("--repeat %d is too few to compare with the baseline, which takes %d; "+
			"you can raise it later with the same --out", s.Repeat, p.runsNeeded))
	}
	err = s.run(func(i int, seed uint64, dir string) (*results.Result, error) {
		return p.setups[i].Run(ctx, in, seed, dir, fmt.Sprintf("[%d/%d] %s", len(s.finished)+1, planned, s.combinations[i].label(p.Axes)))
	}, in.Interrupted)

	answer := &Answer{Table: s.table(p.columns)}
	err = errors.Join(err, answer.save())
	if len(s.finished) < planned {
		err = errors.Join(err, fmt.Errorf("stopped after %d of %d runs; go on with:\n  %s", len(s.finished), planned, resume))
	} else if p.pairs != nil && err == nil {
		err = answer.compare(p)
	}
	answer.Page = answer.report()
	answer.Page.CutShort(err)
	return answer, errors.Join(err, answer.Page.Save(dir, PageFile))
}

// Answer is the table, and the comparisons with the baseline if there is one.
type Answer struct {
	Table
	Comparisons []baselineComparison `json:"comparisons,omitempty"`
	// Page is what was saved for people and for CI.
	Page *report.Answer `json:"-"`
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
			saved, err := compare.LoadRun(r.Dir)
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
	label := func(row int) string { return a.Rows[row].Values.label(a.Axes) }
	for _, pair := range p.pairs {
		c := compare.Compare(sides[pair.Old], sides[pair.New], p.options)
		a.Comparisons = append(a.Comparisons, baselineComparison{label(pair.Old), label(pair.New), c})
		a.Outcome = compare.Graver(a.Outcome, c.Outcome)
	}
	return nil
}

// WriteText writes the verdict, the table and the comparisons for a terminal.
func (a *Answer) WriteText(out io.Writer) error {
	fmt.Fprintf(out, "%s  %s\n", a.Page.Verdict(), a.Page.Headline)
	for _, reason := range a.reasons() {
		fmt.Fprintf(out, "  %s\n", words.Printable(reason))
	}
	fmt.Fprintln(out)
	err := a.writeText(out)
	more := 0
	for _, c := range a.Comparisons {
		fmt.Fprintf(out, "\nOld: %s\nNew: %s (%s)\n\n", c.Old, c.New, report.Comparison.Verdict(c.Outcome))
		err = errors.Join(err, c.WriteDetails(out))
		more = max(more, c.MoreRuns)
	}
	if more > 0 && a.Outcome == results.Inconclusive {
		fmt.Fprintf(out, "\nTo add those runs, repeat the command with --repeat %d --out %s\n",
			min(a.Repeat+more, MaxRepeat), words.ShellQuote(a.Dir))
	}
	fmt.Fprintf(out, "\nCSV: %s\n", words.Printable(filepath.Join(a.Dir, csvFile)))
	return err
}
