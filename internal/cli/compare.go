package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/experiment/compare"
	"github.com/etcdbench/etcdbench/results"
)

func compareCommand() *cobra.Command {
	var (
		flags  compareFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Say whether the new runs are worse than the old, beyond noise",
		Long: `Compare takes each run as one sample, and shows each change with its interval. Each
side is a result folder, or a folder of them at any depth. Five runs a side are enough.

It exits 3 if a new run had a violation. Otherwise it exits 1 if a gating metric is worse
both significantly and by more than the threshold, or the new runs break an expectation
that the old ones held. Otherwise it exits 4 if the runs cannot tell, and says how many
more would.`,
		Example: `  etcdbench run pod-churn --repeat 5 --out old
  etcdbench run pod-churn --repeat 5 --out new --etcd ./etcd
  etcdbench compare old new`,
		Args: arguments(2, 2, "two arguments, the folders of the old and the new runs"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := flags.options()
			if err != nil {
				return err
			}
			before, oldErr := compare.Load(args[0])
			after, newErr := compare.Load(args[1])
			if err := errors.Join(oldErr, newErr); err != nil {
				return err
			}
			comparison := compare.Compare(before, after, options)
			return exitFor(comparison.Outcome, printAnswer(cmd, asJSON, comparison, comparison.WriteText))
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the comparison as JSON, with every metric")
	return cmd
}

// compareFlags say what counts as a regression.
type compareFlags struct {
	threshold string
	alpha     float64
	metrics   []string
}

func (f *compareFlags) add(cmd *cobra.Command) {
	defaults := compare.Defaults()
	cmd.Flags().StringVar(&f.threshold, "threshold", results.Ratio.Format(defaults.Threshold),
		"the `share` of the old value by which a metric may get worse")
	cmd.Flags().Float64Var(&f.alpha, "alpha", defaults.Alpha, "the greatest `chance` of a false alarm, over all gating metrics")
	cmd.Flags().StringSliceVar(&f.metrics, "metric", nil,
		"gate on the metric of this `name`, in place of "+strings.Join(defaults.Metrics, ", ")+"; may be repeated")
}

func (f *compareFlags) options() (compare.Options, error) {
	o := compare.Defaults()
	number, percent := strings.CutSuffix(f.threshold, "%")
	threshold, err := strconv.ParseFloat(number, 64)
	// A bare 5 is more likely meant as 5% than as 500%, which would let all pass.
	if err != nil || (!percent && threshold >= 1) {
		return o, fmt.Errorf("--threshold is %q; give a share such as 10%% or 0.1", f.threshold)
	}
	if percent {
		threshold /= 100
	}
	o.Threshold, o.Alpha = threshold, f.alpha
	if len(f.metrics) > 0 {
		o.Metrics = f.metrics
	}
	return o, o.Validate()
}
