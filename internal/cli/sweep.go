package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etcdbench/etcdbench/internal/experiment/compare"
	"github.com/etcdbench/etcdbench/internal/experiment/sweep"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
)

// baselineRepeat is the fewest rounds that a sweep with a baseline makes by default.
const baselineRepeat = 5

type sweepFlags struct {
	variedFlags
	vary, columns []string
	repeat        int
	baseline      string
	compare       compareFlags
}

func sweepCommand() *cobra.Command {
	var flags sweepFlags
	cmd := &cobra.Command{
		Use:   "sweep SCENARIO --vary PATH=A,B,C",
		Short: "Run a scenario at each value of some settings, and make one table",
		Long: `Sweep runs a scenario at each combination of the values, in rounds, so that a drift of
the machine hits all alike. It prints one table, and saves sweep.csv, sweep.html and
every run. Run again with the same --out, it goes on where it stopped.

PATH is what --set takes, or etcd or data-dir for those flags. The value embedded
names the built-in etcd.

Exit codes: 0 every run passed or failed, 2 bad usage, 3 etcd broke a guarantee, 4 a
run is inconclusive or missing. With --baseline they are those of compare.`,
		Example: `  etcdbench sweep storm-on-slow-disk --vary faults.disk.latency=5ms,25ms,100ms --repeat 3
  etcdbench sweep pod-churn --vary cluster.members=3,5 --vary data-dir=/mnt/ssd,/mnt/ebs
  etcdbench sweep pod-churn --vary etcd=./etcd-3.5,./etcd-3.6 --baseline ./etcd-3.5`,
		Args: arguments(1, 1, "one argument, a scenario file or the name of a built-in"),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	flags.add(cmd)
	cmd.Flags().StringArrayVar(&flags.vary, "vary", nil, "run at each value of a setting, given as `PATH=A,B,C`; may be repeated")
	cmd.Flags().IntVar(&flags.repeat, "repeat", 0, "run each combination `N` times (default 1, or with --baseline 5 or as many as it needs)")
	cmd.Flags().StringSliceVar(&flags.columns, "column", nil, "show the metric `[WORKLOAD:|FAULT:]NAME` in place of each workload's p99 and the error rate; may be repeated")
	cmd.Flags().StringVar(&flags.baseline, "baseline", "", "compare the other values with `[PATH=]VALUE`, and exit as compare does")
	flags.compare.add(cmd)
	return cmd
}

// A plannedSweep has passed every check that needs no cluster.
type plannedSweep struct {
	sweep.Plan
	setups  []setup
	labels  []string
	columns []sweep.Column
	// pairs, options and runsNeeded are set only with a baseline.
	pairs      []sweep.Pair
	options    compare.Options
	runsNeeded int
}

func (f *sweepFlags) plan(cmd *cobra.Command, name string) (p plannedSweep, err error) {
	if len(f.vary) == 0 {
		return p, errors.New("a sweep needs a setting to vary; add one, such as --vary cluster.members=3,5")
	}
	if cmd.Flags().Changed("repeat") && (f.repeat < 1 || f.repeat > sweep.MaxRepeat) {
		return p, fmt.Errorf("--repeat is %d; give a number from 1 to %d", f.repeat, sweep.MaxRepeat)
	}
	if p.Axes, err = sweep.ParseAxes(f.vary); err != nil {
		return p, err
	}
	if err := f.logIn(cmd); err != nil {
		return p, err
	}
	var paths []string
	for _, axis := range p.Axes {
		paths = append(paths, axis.Path)
	}
	var loaded []*scenarios.Scenario
	var saved [][]string
	if f.out != "" {
		saved = sweep.SavedScenarios(f.out, p.Axes)
	}
	for _, values := range sweep.Combine(p.Axes) {
		s, err := f.setup(cmd, name, paths, values)
		if err != nil {
			return p, err
		}
		if f.takesBuiltInExpectations(name, paths) {
			s.keepExpectations(saved, len(p.setups))
		}
		fingerprint, err := s.fingerprint()
		if err != nil {
			return p, err
		}
		p.setups, p.Setups = append(p.setups, s), append(p.Setups, fingerprint)
		p.Defaults = append(p.Defaults, len(s.scenario.OwnExpectations()) < len(s.scenario.Expect))
		p.labels, loaded = append(p.labels, values.Label(p.Axes)), append(loaded, s.scenario)
	}
	if p.Binaries, err = binariesOf(p.setups); err != nil {
		return p, err
	}
	if p.columns, err = sweep.Columns(loaded, f.columns); err != nil {
		return p, err
	}
	p.Scenario, p.Seed, p.Repeat = loaded[0].Name, f.firstSeed(cmd, loaded[0]), max(f.repeat, 1)
	if cmd.Flags().Changed("baseline") {
		err = f.planComparisons(&p)
	} else if flag := firstGiven(cmd, "threshold", "alpha", "metric"); flag != "" {
		err = fmt.Errorf("--%s says what counts as a regression; add --baseline, or choose the table's metrics with --column", flag)
	}
	return p, err
}

// takesBuiltInExpectations says whether they are etcdbench's, which another release may
// have changed, and not the user's.
func (f *sweepFlags) takesBuiltInExpectations(name string, varied []string) bool {
	return !resultdir.Exists(name) && !slices.ContainsFunc(slices.Concat(f.scenario.overrides, varied), func(path string) bool {
		return strings.HasPrefix(path, "expect")
	})
}

// keepExpectations takes those of a saved run: of this combination or, if it has none yet, of another.
func (s setup) keepExpectations(saved [][]string, combination int) {
	if saved == nil {
		return
	}
	for _, file := range slices.Concat(saved[combination], slices.Concat(saved...)) {
		// A run that was cut may have left half a file.
		if earlier, err := scenarios.Load(file); err == nil {
			s.scenario.Expect = earlier.Expect
			return
		}
	}
}

func (f *sweepFlags) planComparisons(p *plannedSweep) (err error) {
	if p.pairs, err = sweep.Pairs(p.Axes, f.baseline); err != nil {
		return err
	}
	if p.options, err = f.compare.options(); err != nil {
		return err
	}
	// The comparisons share one chance of a false alarm.
	p.options.Alpha /= float64(len(p.pairs))
	strictest := p.options
	if slices.ContainsFunc(p.setups, func(s setup) bool { return s.scenario.Cluster.Events != nil }) {
		// Each metric gates on both clusters.
		strictest.Alpha /= 2
	}
	if p.runsNeeded = compare.Compare(nil, nil, strictest).RunsNeeded; f.repeat == 0 {
		p.Repeat = max(baselineRepeat, p.runsNeeded)
	}
	return nil
}

// binariesOf lets a sweep that goes on see that a program was replaced since it began.
func binariesOf(setups []setup) (binaries []sweep.Binary, err error) {
	for _, s := range setups {
		for _, name := range []string{s.target.etcd, s.target.nextEtcd, s.target.apiServer} {
			if name == "" || slices.ContainsFunc(binaries, func(b sweep.Binary) bool { return b.Path == name }) {
				continue
			}
			sum, err := programChecksum(name)
			if err != nil {
				return nil, fmt.Errorf("the program %s cannot be read: %w", name, err)
			}
			binaries = append(binaries, sweep.Binary{Path: name, SHA256: sum})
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
func (s setup) fingerprint() (string, error) {
	unseeded := *s.scenario
	unseeded.Seed = nil
	// A folder may have been begun without the default expectations; its plan says so.
	unseeded.Expect = s.scenario.OwnExpectations()
	text, err := unseeded.Marshal()
	text = bytes.TrimSuffix(text, []byte("expect: []\n"))
	t := s.target
	text = fmt.Appendf(text, "%q %q %q %q %t", t.etcd, t.nextEtcd, t.dataDirs, t.access.endpoints, t.maintenance)
	// Any other sweep keeps the fingerprint that its folder has.
	if k := t.kind; k.file+k.existing != "" {
		text = fmt.Appendf(text, " %q %q %q", k.file, k.existing, k.image)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12]), err
}

func (f *sweepFlags) run(cmd *cobra.Command, name string) error {
	p, err := f.plan(cmd, name)
	if err != nil {
		return err
	}
	dir := f.out
	if !cmd.Flags().Changed("out") {
		if dir, err = resultdir.New(p.Scenario); err != nil {
			return err
		}
	}
	sw, err := sweep.Open(dir, p.Plan, sweep.Given{Seed: cmd.Flags().Changed("seed"), Repeat: f.repeat > 0})
	if err != nil {
		return err
	}
	defer sw.Close()

	s := newSession(cmd)
	defer s.close()
	s.quiet = true
	finished, planned := sw.Progress()
	s.say(fmt.Sprintf("sweep of %s, seed %d, in %s: %d of %d runs to do", p.Scenario, sw.Seed, dir, planned-finished, planned))
	if p.dropDefaults(sw.Plan) {
		s.say("this sweep was begun without the default expectations, and goes on without them")
	}
	if sw.Repeat < p.runsNeeded {
		s.say(fmt.Sprintf("--repeat %d is too few to compare with the baseline, which takes %d; you can raise it later with the same --out", sw.Repeat, p.runsNeeded))
	}
	err = sw.Run(func(i int, seed uint64, dir string) (*results.Result, error) {
		finished, _ := sw.Progress()
		return p.setups[i].run(s, seed, dir, fmt.Sprintf("[%d/%d] %s", finished+1, planned, p.labels[i]))
	}, s.interrupted)

	answer := sweepAnswer{Table: sw.Table(p.columns)}
	err = errors.Join(err, answer.Save())
	if finished, _ = sw.Progress(); finished < planned {
		err = errors.Join(err, fmt.Errorf("stopped after %d of %d runs; go on with:\n  %s", finished, planned, resumeCommand(cmd, name, dir)))
	} else if p.pairs != nil && err == nil {
		err = answer.compare(p)
	}
	if f.json {
		return exitFor(answer.Outcome, errors.Join(err, writeIndented(cmd.OutOrStdout(), answer)))
	}
	return exitFor(answer.Outcome, errors.Join(err, answer.print(cmd.OutOrStdout())))
}

// dropDefaults takes the default expectations from the set-ups that were saved without them.
func (p plannedSweep) dropDefaults(saved sweep.Plan) (dropped bool) {
	for i, s := range p.setups {
		if p.HasDefaults(i) && !saved.HasDefaults(i) {
			s.scenario.Expect, dropped = s.scenario.OwnExpectations(), true
		}
	}
	return dropped
}

type sweepAnswer struct {
	sweep.Table
	Comparisons []baselineComparison `json:"comparisons,omitempty"`
}

type baselineComparison struct {
	Old string `json:"old"`
	New string `json:"new"`
	compare.Comparison
}

// compare lets the comparisons with the baseline decide the outcome.
func (a *sweepAnswer) compare(p plannedSweep) error {
	sides := make([][]compare.Run, len(a.Rows))
	for i, row := range a.Rows {
		for _, r := range row.Runs {
			saved, err := comparedRun(r.Folder)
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
		c := compare.Saved(sides[pair.Old], sides[pair.New], p.options)
		a.Comparisons = append(a.Comparisons, baselineComparison{p.labels[pair.Old], p.labels[pair.New], c})
		a.Outcome = compare.Graver(a.Outcome, c.Outcome)
	}
	return nil
}

func (a *sweepAnswer) print(out io.Writer) error {
	err := a.WriteText(out)
	for _, c := range a.Comparisons {
		fmt.Fprintf(out, "\nOld: %s\nNew: %s\n\n", c.Old, c.New)
		err = errors.Join(err, c.WriteText(out))
	}
	more := 0
	for _, c := range a.Comparisons {
		more = max(more, c.MoreRuns)
	}
	if more > 0 && a.Outcome == results.Inconclusive {
		fmt.Fprintf(out, "\nTo add those runs, repeat the command with --repeat %d --out %s\n",
			min(a.Repeat+more, sweep.MaxRepeat), words.ShellQuote(a.Folder))
	}
	fmt.Fprintf(out, "\nCurves: %s\nRuns:   %s\n", filepath.Join(a.Folder, sweep.PageFile), filepath.Join(a.Folder, sweep.CSVFile))
	return err
}

func writeIndented[T any](w io.Writer, value T) error {
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(value)
}

// resumeCommand is the command as it was given, with its folder and without its password.
func resumeCommand(cmd *cobra.Command, name, dir string) string {
	args := []string{cmd.CommandPath(), words.ShellQuote(name)}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			switch {
			case flag.Name == "out" || flag.Name == "password":
			case flag.Name == "user":
				user, _, _ := strings.Cut(value, ":")
				args = append(args, "--user", words.ShellQuote(user))
			case flag.NoOptDefVal != "":
				args = append(args, "--"+flag.Name+"="+value)
			default:
				args = append(args, "--"+flag.Name, words.ShellQuote(value))
			}
		}
	})
	return strings.Join(append(args, "--out", words.ShellQuote(dir)), " ")
}
