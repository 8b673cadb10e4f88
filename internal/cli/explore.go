package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/hunt"
	"github.com/etcdbench/etcdbench/internal/hunt/explore"
	"github.com/etcdbench/etcdbench/internal/hunt/explore/draw"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/internal/words"
)

type exploreFlags struct {
	childFlags
	seed      uint64
	shard     string
	trials    int
	keepGoing bool
}

func exploreCommand() *cobra.Command {
	var flags exploreFlags
	cmd := &cobra.Command{
		Use:   "explore",
		Short: "Hunt for bugs in etcd with scenarios drawn at random",
		Long: `Explore draws short scenarios from a seed, runs them, and says what they covered. It
saves each trial that fails as a result folder, and groups the repeats of one failure.
Without --for or --trials it goes on until it finds something, or until Ctrl-C.

Exit codes: 0 it found nothing, 1 etcd crashed and broke no guarantee, 2 bad usage,
3 etcd broke a guarantee, 4 no trial was conclusive, or 20 in a row were not.`,
		Example: `  etcdbench explore --for 10m
  etcdbench explore --etcd ./etcd-3.5.2 --for 30m --keep-going --out hunt
  etcdbench explore --seed 7 --shard 0/4 --trials 100`,
		Args: arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&flags.etcd, "etcd", hunt.Embedded, "run the stock etcd binary `PATH`, 3.4 or later")
	cmd.Flags().Uint64Var(&flags.seed, "seed", 0, "draw the trials from the number `N` (default: a new one)")
	cmd.Flags().DurationVar(&flags.budget, "for", 0, "stop after `DURATION`")
	cmd.Flags().IntVar(&flags.trials, "trials", 0, "stop after `N` trials")
	cmd.Flags().String("out", "", "save what it finds in the new or empty folder `DIR` (default etcdbench-results/explore-TIME)")
	cmd.Flags().StringVar(&flags.shard, "shard", "", "take share `I/N` of the seed's trials; I counts from 0")
	cmd.Flags().BoolVar(&flags.keepGoing, "keep-going", false, "do not stop at the first finding")
	return cmd
}

func (f *exploreFlags) plan(cmd *cobra.Command) (p explore.Plan, err error) {
	p = explore.Plan{
		Seed: f.seed, Shard: history.Shard{Count: 1}, Trials: f.trials, For: f.budget, KeepGoing: f.keepGoing, Parallel: f.parallel,
		Tool: version(), Ingredients: draw.Ingredients(), Draw: draw.Trial,
	}
	if !cmd.Flags().Changed("seed") {
		p.Seed = run.NewSeed()
	}
	if cmd.Flags().Changed("trials") && f.trials < 1 {
		return p, fmt.Errorf("--trials is %d; give at least 1", f.trials)
	}
	if cmd.Flags().Changed("shard") {
		if p.Shard, err = parseShard(f.shard); err != nil {
			return p, err
		}
	}
	if err := f.check(cmd); err != nil {
		return p, err
	}
	if p.Etcd, err = hunt.FindEtcd(f.etcd); err != nil {
		return p, err
	}
	p.Dir, err = takeOut(cmd, "explore")
	return p, err
}

func (f *exploreFlags) run(cmd *cobra.Command) error {
	plan, err := f.plan(cmd)
	if err != nil {
		return err
	}
	children, err := f.supervise(plan.Etcd.Path)
	if err != nil {
		return err
	}
	defer children.Close()
	plan.Run = children.Run
	plan.Say = func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) }
	signals := watchSignals(func(string) { plan.Say("interrupted: dropping the trials under way") })
	defer signals.stop()

	plan.Say(fmt.Sprintf("exploring etcd %s with seed %d, %d at a time, in %s", plan.Etcd.Release, plan.Seed, plan.Parallel, plan.Dir))
	summary, err := explore.Run(signals.first, plan)
	writeText := func(w io.Writer) error { return summary.WriteText(w, plan.Dir, words.ShellQuote) }
	return exitFor(summary.Outcome, errors.Join(err, printAnswer(cmd, f.json, summary, writeText)))
}
