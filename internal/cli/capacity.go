package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/experiment/capacity"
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
		RunE: flags.run,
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
	if err := checkCount(cmd, "repeat", f.repeat, mostRunRepeats); err != nil {
		return p, err
	}
	p.Precision, p.Repeat, p.MaxRuns = float64(precision), f.repeat, valuesAllowed*f.repeat
	if cmd.Flags().Changed("max-runs") {
		p.MaxRuns = f.maxRuns
	}
	if p.MaxRuns < p.Repeat {
		return p, fmt.Errorf("--max-runs is %d, too few for one value; give at least %d", p.MaxRuns, p.Repeat)
	}
	return p, f.logIn()
}

func (f *capacityFlags) run(cmd *cobra.Command, args []string) error {
	f.subject.Name = args[0]
	plan, err := f.plan(cmd)
	if err != nil {
		return err
	}
	p, err := capacity.Prepare(cmd.Context(), &f.subject, plan)
	if err != nil {
		return err
	}
	root, err := takeOut(cmd, p.Scenario.Name)
	if err != nil {
		return err
	}
	s := newSession(cmd, true)
	defer s.close()
	answer, err := p.Run(cmd.Context(), s, root)
	return exitFor(answer.Outcome, errors.Join(err, printAnswer(cmd, f.json, answer, answer.WriteText)))
}
