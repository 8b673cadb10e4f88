package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etcdbench/etcdbench/internal/experiment"
	"github.com/etcdbench/etcdbench/internal/experiment/sweep"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/words"
)

// variedFlags are those of a command that runs one scenario at several settings.
type variedFlags struct {
	subject experiment.Subject
	json    bool
}

func (f *variedFlags) add(cmd *cobra.Command) {
	addScenarioFlags(cmd, &f.subject.Variant, &f.subject.Overrides)
	addTargetFlags(cmd, &f.subject.Target)
	cmd.Flags().Uint64Var(&f.subject.Seed, "seed", 0,
		"plan the first round from the number `N`, and each further one from the next (default: the scenario's, or a new one)")
	cmd.Flags().StringVar(&f.subject.Target.Out, "out", "", "save the runs below `DIR` (default etcdbench-results/NAME-TIME)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the answer as JSON")
}

// logIn asks for a missing password once, and not before each run.
func (f *variedFlags) logIn() error {
	if !f.subject.Target.Given("endpoints") {
		return nil
	}
	return f.subject.Target.Access.LogIn()
}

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
		RunE: flags.run,
	}
	flags.add(cmd)
	cmd.Flags().StringArrayVar(&flags.vary, "vary", nil, "run at each value of a setting, given as `PATH=A,B,C`; may be repeated")
	cmd.Flags().IntVar(&flags.repeat, "repeat", 0, "run each combination `N` times (default 1, or with --baseline 5 or as many as it needs)")
	cmd.Flags().StringSliceVar(&flags.columns, "column", nil, "show the metric `[WORKLOAD:|FAULT:]NAME` in place of each workload's p99 and the error rate; may be repeated")
	cmd.Flags().StringVar(&flags.baseline, "baseline", "", "compare the other values with `[PATH=]VALUE`, and exit as compare does")
	flags.compare.add(cmd)
	return cmd
}

func (f *sweepFlags) prepare(cmd *cobra.Command) (*sweep.Prepared, error) {
	if len(f.vary) == 0 {
		return nil, errors.New("a sweep needs a setting to vary; add one, such as --vary cluster.members=3,5")
	}
	axes, err := sweep.ParseAxes(f.vary)
	if err := cmp.Or(checkCount(cmd, "repeat", f.repeat, sweep.MaxRepeat), err); err != nil {
		return nil, err
	}
	if err := f.logIn(); err != nil {
		return nil, err
	}
	p, err := sweep.Prepare(cmd.Context(), &f.subject, axes, f.columns, f.repeat)
	switch flag := firstGiven(cmd, "threshold", "alpha", "metric"); {
	case err != nil:
	case cmd.Flags().Changed("baseline"):
		pairs, unpaired := sweep.Pairs(axes, f.baseline)
		options, invalid := f.compare.options()
		if err = cmp.Or(unpaired, invalid); err == nil {
			p.Compare(pairs, options)
		}
	case flag != "":
		err = fmt.Errorf("--%s says what counts as a regression; add --baseline, or choose the table's metrics with --column", flag)
	}
	return p, err
}

func (f *sweepFlags) run(cmd *cobra.Command, args []string) error {
	f.subject.Name = args[0]
	p, err := f.prepare(cmd)
	if err != nil {
		return err
	}
	dir := f.subject.Target.Out
	if !cmd.Flags().Changed("out") {
		if dir, err = resultdir.New(p.Scenario); err != nil {
			return err
		}
	}
	s := newSession(cmd, true)
	defer s.close()
	answer, err := p.Run(cmd.Context(), s, dir, resumeCommand(cmd, args[0], dir))
	if answer == nil {
		return err
	}
	return exitFor(answer.Outcome, errors.Join(err, printAnswer(cmd, f.json, answer, answer.WriteText)))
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
