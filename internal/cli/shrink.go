package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/hunt"
	"github.com/etcdbench/etcdbench/internal/hunt/shrink"
	"github.com/etcdbench/etcdbench/internal/target"
	"github.com/etcdbench/etcdbench/internal/words"
)

type shrinkFlags struct {
	childFlags
	tries int
	match string
}

const mostTries = 1000

func shrinkCommand() *cobra.Command {
	var flags shrinkFlags
	cmd := &cobra.Command{
		Use:   "shrink DIR",
		Short: "Make a failing run's scenario as small as it gets, and write a bug report",
		Long: `Shrink takes faults, workloads, members and settings out of the scenario in a result
folder, for as long as it still fails in the same way. It writes the smallest scenario,
a run of it that failed, how often it fails, and a bug report in Markdown. After Ctrl-C,
or when the time is up, it writes the best that it has.

Exit codes: 0 it wrote a report, 2 bad usage or a folder with no failure, 4 the failure
did not come back.`,
		Example: `  etcdbench shrink hunt/trial-17
  etcdbench shrink hunt/trial-17 --etcd ./etcd-3.5.2 --for 5m --match watch --out bug`,
		Args: arguments(1, 1, "one argument, the result folder of a run that failed"),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.run(cmd, args[0]) },
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&flags.etcd, "etcd", "", "run the stock etcd binary `PATH`, or embedded (default: what the folder was run on)")
	cmd.Flags().DurationVar(&flags.budget, "for", 15*time.Minute, "stop after `DURATION`")
	cmd.Flags().IntVar(&flags.tries, "tries", 0, "give each candidate up to `N` runs to fail (default: from how often the original fails)")
	cmd.Flags().StringVar(&flags.match, "match", "", "keep any failure with `TEXT` in its signature, such as a property's name (default: the folder's gravest, exactly)")
	cmd.Flags().String("out", "", "write into the new or empty folder `DIR` (default etcdbench-results/shrink-TIME)")
	return cmd
}

func (f *shrinkFlags) plan(cmd *cobra.Command, dir string) (p shrink.Plan, err error) {
	p = shrink.Plan{Tries: f.tries, Parallel: f.parallel, For: f.budget, Tool: version()}
	if err := cmp.Or(checkCount(cmd, "tries", f.tries, mostTries), f.check(cmd)); err != nil {
		return p, err
	}
	if p.Failure, err = shrink.Open(dir, f.match); err != nil {
		return p, err
	}
	if p.Failure.Result.ControlPlane != nil {
		return p, fmt.Errorf("the run in %s had real API servers, which shrink does not start", dir)
	}
	if _, runs := target.FaultWithCommands(p.Failure.Scenario); runs {
		return p, fmt.Errorf("the scenario in %s has a fault that runs shell commands, which shrink does not allow", dir)
	}
	if cmd.Flags().Changed("etcd") {
		p.Etcd, err = hunt.FindEtcd(f.etcd)
	} else {
		p.Etcd, err = shrink.EtcdOf(dir, p.Failure.Result.Cluster)
	}
	if err != nil {
		return p, err
	}
	p.Dir, err = takeOut(cmd, "shrink")
	return p, err
}

func (f *shrinkFlags) run(cmd *cobra.Command, dir string) error {
	plan, err := f.plan(cmd, dir)
	if err != nil {
		return err
	}
	children, err := f.supervise(plan.Etcd.Path)
	if err != nil {
		return err
	}
	defer children.Close()
	start := time.Now()
	plan.Run = children.Run
	plan.Say = func(line string) {
		fmt.Fprintln(cmd.ErrOrStderr(), time.Since(start).Round(time.Second), line)
	}
	signals := watchSignals(func(string) { plan.Say("interrupted: writing the best so far") })
	defer signals.stop()

	plan.Say(fmt.Sprintf("shrinking on etcd %s, in %s: %s", plan.Etcd.Release, plan.Dir, plan.Failure.Symptom.Signature))
	for _, other := range plan.Failure.Rest {
		plan.Say("the run has another failure, which --match can pick: " + other.Signature)
	}
	summary, err := shrink.Run(signals.first, plan)
	if summary != nil {
		writeText := func(w io.Writer) error { return summary.WriteText(w, plan.Dir, words.ShellQuote) }
		err = errors.Join(err, printAnswer(cmd, f.json, summary, writeText))
	}
	if err != nil || summary.Smallest == nil {
		return &exitError{exitInconclusive, err}
	}
	return nil
}
