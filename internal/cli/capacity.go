package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/experiment/capacity"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
)

type capacityFlags struct {
	variedFlags
	vary            []string
	precision       string
	repeat, maxRuns int
}

// valuesAllowed is how many values a search may try by default.
const valuesAllowed = 20

func capacityCommand() *cobra.Command {
	var flags capacityFlags
	cmd := &cobra.Command{
		Use:   "capacity SCENARIO --vary PATH[=LOW..HIGH]",
		Short: "Find the highest value of a setting at which the expectations hold",
		Long: `Capacity starts from the scenario's own count, rate, size or duration at PATH. It
doubles or halves it until one value holds and another breaks, and then narrows the gap.

Exit codes: 0 it found the bracket, or nothing broke up to the limit, 1 even the lowest
value broke, 2 bad usage, 3 etcd broke a guarantee, 4 there is no answer, because the
machine, etcdbench or a workload's own queue was the limit, a run was inconclusive, or
the search was cut short.`,
		Example: `  etcdbench capacity storm-on-slow-disk --vary faults.disk.latency
  etcdbench capacity lease-heartbeats --vary workloads.lease-heartbeats.nodes=1000..50000`,
		Args: arguments(1, 1, "one argument, a scenario file or the name of a built-in"),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	flags.add(cmd)
	cmd.Flags().StringArrayVar(&flags.vary, "vary", nil, "the setting to raise, given as `PATH[=LOW..HIGH]`")
	cmd.Flags().StringVar(&flags.precision, "precision", "10%", "stop when the value that broke is within this `share` of the one that held")
	cmd.Flags().IntVar(&flags.repeat, "repeat", 1, "a value holds only if it passes `N` runs")
	cmd.Flags().IntVar(&flags.maxRuns, "max-runs", 0, fmt.Sprintf("make at most `N` runs (default %d times --repeat)", valuesAllowed))
	return cmd
}

// plan leaves Own and Check to be filled in.
func (f *capacityFlags) plan(cmd *cobra.Command) (p capacity.Plan, err error) {
	if len(f.vary) != 1 {
		return p, errors.New("capacity takes one --vary, such as --vary workloads.storm.rate; use sweep for several settings")
	}
	path, limits, limited := strings.Cut(f.vary[0], "=")
	p.Path = strings.TrimSpace(path)
	if p.Low, p.High, _ = strings.Cut(limits, ".."); p.Path == "" || limited && (p.Low == "" || p.High == "") {
		return p, fmt.Errorf("--vary %s is neither PATH nor PATH=LOW..HIGH; use sweep for a list of values", f.vary[0])
	}
	var precision units.Ratio
	if err := precision.UnmarshalText([]byte(f.precision)); err != nil || precision < 0.01 || precision > 1 {
		return p, fmt.Errorf("--precision is %q; give a share from 1%% to 100%%", f.precision)
	}
	if f.repeat < 1 || f.repeat > mostRunRepeats {
		return p, fmt.Errorf("--repeat is %d; give a number from 1 to %d", f.repeat, mostRunRepeats)
	}
	p.Precision, p.Repeat, p.MaxRuns = float64(precision), f.repeat, valuesAllowed*f.repeat
	if cmd.Flags().Changed("max-runs") {
		p.MaxRuns = f.maxRuns
	}
	if p.MaxRuns < p.Repeat {
		return p, fmt.Errorf("--max-runs is %d, too few for one value; give at least %d", p.MaxRuns, p.Repeat)
	}
	return p, f.logIn(cmd)
}

func (f *capacityFlags) run(cmd *cobra.Command, name string) error {
	plan, err := f.plan(cmd)
	if err != nil {
		return err
	}
	scenario, err := f.scenario.load(name)
	if err != nil {
		return err
	}
	if len(scenario.OwnExpectations()) == 0 {
		return fmt.Errorf("the scenario %q has no expectations of its own to say what is too much; "+
			"add one, as in --set 'expect=[{metric: latency.p99, max: 1s}]'", scenario.Name)
	}
	at := func(value string) (setup, error) { return f.setup(cmd, name, []string{plan.Path}, []string{value}) }
	plan.Own, _ = scenario.Setting(plan.Path)
	plan.Check = func(value string) error {
		_, err := at(value)
		return err
	}
	search, err := capacity.New(plan)
	if err != nil {
		return err
	}
	root := f.out
	if cmd.Flags().Changed("out") {
		err = resultdir.Use(root)
	} else {
		root, err = resultdir.New(scenario.Name)
	}
	if err != nil {
		return err
	}
	return f.search(cmd, search, scenario, at, root)
}

func (f *capacityFlags) search(cmd *cobra.Command, search *capacity.Search, scenario *scenarios.Scenario, at func(string) (setup, error), root string) error {
	s := newSession(cmd)
	defer s.close()
	s.quiet = true
	seed, tried := f.firstSeed(cmd, scenario), 0
	s.say(fmt.Sprintf("capacity of %s, seed %d, in %s", scenario.Name, seed, root))
	answer, err := search.Run(func(value string, round int) (*results.Result, string, error) {
		if round == 0 {
			tried++
		}
		dir := filepath.Join(root, fmt.Sprintf("%d-%s", tried, resultdir.SafeName(value)), fmt.Sprintf("run-%d", round+1))
		setup, err := at(value)
		if err = errors.Join(err, resultdir.Use(dir)); err != nil {
			return nil, dir, err
		}
		result, err := setup.run(s, seed+uint64(round), dir, value)
		return result, dir, err
	}, s.interrupted)

	var asJSON bytes.Buffer
	err = errors.Join(err, writeIndented(&asJSON, answer))
	err = errors.Join(err, os.WriteFile(filepath.Join(root, "capacity.json"), asJSON.Bytes(), 0o666))
	if f.json {
		_, unwritten := asJSON.WriteTo(cmd.OutOrStdout())
		return exitFor(answer.Outcome, errors.Join(err, unwritten))
	}
	return exitFor(answer.Outcome, errors.Join(err, answer.WriteText(cmd.OutOrStdout())))
}
