package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/experiment/compare"
	"github.com/etcdbench/etcdbench/internal/resultdir"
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
			before, oldErr := comparedSide(args[0])
			after, newErr := comparedSide(args[1])
			if err := errors.Join(oldErr, newErr); err != nil {
				return err
			}
			comparison := compare.Saved(before, after, options)
			if !asJSON {
				return exitFor(comparison.Outcome, comparison.WriteText(cmd.OutOrStdout()))
			}
			return exitFor(comparison.Outcome, writeIndented(cmd.OutOrStdout(), comparison))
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

// comparedSide loads the runs in a folder. The path of one result.json will do.
func comparedSide(path string) ([]compare.Run, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", path, errors.Unwrap(err))
	}
	if !info.IsDir() {
		if info.Name() != "result.json" {
			return nil, fmt.Errorf("%s is not a folder; name a result folder, or a folder of them", path)
		}
		path = filepath.Dir(path)
	}
	runs, err := comparedRuns(path, map[string]bool{})
	if err == nil && len(runs) == 0 {
		err = fmt.Errorf("%s holds no result.json at any depth; name a result folder, or a folder of them", path)
	}
	return runs, err
}

// comparedRuns follows links, so a side may be put together from runs that lie elsewhere.
func comparedRuns(dir string, visited map[string]bool) ([]compare.Run, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil || visited[resolved] {
		return nil, err
	}
	visited[resolved] = true
	if _, err := os.Lstat(filepath.Join(dir, "result.json")); err == nil {
		run, err := comparedRun(dir)
		return []compare.Run{run}, err
	}
	if resultdir.Exists(filepath.Join(dir, history.FileName)) {
		// To skip it would hide a run that crashed.
		return nil, fmt.Errorf("%s has a history but no result.json; remove the folder, or judge it with: etcdbench check --save %[1]s", dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", dir, errors.Unwrap(err))
	}
	var runs []compare.Run
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("%s cannot be read: %w", path, errors.Unwrap(err))
		} else if !info.IsDir() {
			continue
		}
		below, err := comparedRuns(path, visited)
		if err != nil {
			return nil, err
		}
		runs = append(runs, below...)
	}
	return runs, nil
}

func comparedRun(dir string) (run compare.Run, err error) {
	run.Dir = dir
	if run.Result, err = results.Load(dir); err != nil {
		return run, err
	}
	path := filepath.Join(dir, "scenario.yaml")
	scenario, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// A baseline may be kept as its result.json alone.
		return run, nil
	} else if err == nil {
		run.Settings, err = compare.ParseSettings(scenario)
	}
	if err != nil {
		return run, fmt.Errorf("%s cannot be read as a scenario: %w", path, err)
	}
	return run, nil
}
