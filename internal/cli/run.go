package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
	"github.com/etcdbench/etcdbench/scenarios"
)

type runFlags struct {
	scenario scenarioFlags
	seed     uint64
	out      string
	target   targetFlags
	json     bool
}

func runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run SCENARIO",
		Short: "Run a scenario file or a built-in",
		Long: `Run starts a cluster, sends it the scenario's traffic, injects its faults, checks
every answer and saves the result. Ctrl-C ends the load early, and what there is
still gets checked and saved.

With --endpoints it loads a running cluster instead. It writes only below a fresh
prefix, stops before the database nears its quota, and removes its keys and leases.

Exit codes: 0 pass, 1 an expectation failed or a member died, 2 bad usage or a bad
file, 3 etcd broke a guarantee, 4 the run proves nothing.`,
		Example: `  etcdbench run quickstart
  etcdbench run event-storm --set workloads.event-storm.rate=2000 --data-dir /mnt/ssd
  etcdbench run pod-churn --endpoints https://10.0.0.1:2379 --cacert ca.crt --user bench`,
		Args: arguments(1, 1, "one argument, a scenario file or the name of a built-in"),
		RunE: func(cmd *cobra.Command, args []string) error { return runScenario(cmd, args[0], flags) },
	}
	flags.scenario.add(cmd)
	cmd.Flags().Uint64Var(&flags.seed, "seed", 0, "plan traffic and faults from the number `N` (default: the scenario's, or a new one)")
	cmd.Flags().StringVar(&flags.out, "out", "", "save the result in the new or empty folder `DIR` (default etcdbench-results/NAME-TIME)")
	flags.target.add(cmd)
	cmd.Flags().BoolVar(&flags.json, "json", false, "print the result as JSON")
	return cmd
}

// scenarioFlags change a scenario as it is loaded.
type scenarioFlags struct {
	variant   string
	overrides []string
}

func (f *scenarioFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.variant, "variant", "", "use the scenario's variant `NAME`, such as fixed")
	cmd.Flags().StringArrayVar(&f.overrides, "set", nil, "change a setting, given as `PATH=VALUE`; may be repeated")
}

func (f scenarioFlags) load(name string) (*scenarios.Scenario, error) {
	return scenarios.LoadVariant(name, f.variant, f.overrides...)
}

func runScenario(cmd *cobra.Command, name string, flags runFlags) error {
	scenario, err := flags.scenario.load(name)
	if err != nil {
		return err
	}
	if cmd.Flags().Changed("seed") {
		scenario.Seed = &flags.seed
	} else if scenario.Seed == nil {
		// Short enough to type, and for any reader of JSON to keep exact.
		scenario.Seed = new(rand.Uint64N(1e9))
	}
	target, err := flags.target.choose(cmd, scenario)
	if err != nil {
		return err
	}
	dir := flags.out
	if cmd.Flags().Changed("out") {
		err = run.UseFolder(dir)
	} else {
		dir, err = run.NewFolder(scenario.Name, time.Now())
	}
	if err != nil {
		return err
	}

	if target.advice != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), target.advice)
	}
	progress := newProgress(cmd.ErrOrStderr(), scenario)
	signals := watchSignals(progress.say)
	defer signals.stop()
	result, err := run.Run(signals.second, signals.first, run.Plan{
		Scenario: scenario, Dir: dir, Tool: version(), Observe: progress.observe,
		Start: target.start.in(dir), StartEvents: target.startEvents.in(filepath.Join(dir, run.EventsFolder)),
	})
	progress.close()
	if result == nil {
		return exitFor(results.Inconclusive, err)
	}

	out := cmd.OutOrStdout()
	if flags.json {
		return exitFor(result.Outcome, errors.Join(err, result.WriteJSON(out)))
	}
	options := render.Options{Color: wantsColor(out)}
	if err == nil {
		options.Dir = dir
	}
	return exitFor(result.Outcome, errors.Join(err, render.Summary(out, result, options)))
}
