package cli

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/shards"
	"github.com/etcdbench/etcdbench/results"
)

func mergeCommand() *cobra.Command {
	var out string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "merge DIR...",
		Short: "Add up the results of runs with --shard",
		Long: `Merge makes one result folder of the shards of a load. Each DIR is a shard's result
folder, or the archive that etcdbench collect made of it. Each shard is checked on its
own clock, and the figures and expectations are worked out over all their operations.

It exits as a run does. A shard that is missing, or that did not start with the others,
makes the result inconclusive. Folders that are no shards of one load exit 2.`,
		Example: `  etcdbench merge shard-0 shard-1 shard-2 --out whole`,
		Args:    arguments(1, math.MaxInt, "the result folder of each shard"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var set shards.Set
			defer func() { _ = set.Close() }()
			if err := set.Open(args); err != nil {
				return err
			}
			if cmd.Flags().Changed("out") && set.Holds(out) {
				return fmt.Errorf("--out %s lies in a shard's own folder; name one beside it", out)
			}
			if out, err = takeOut(cmd, set.Scenario()); err != nil {
				return err
			}
			if err := set.Merge(out); err != nil {
				return exitFor(results.Inconclusive, err)
			}
			result, err := judge.File(cmd.Context(), filepath.Join(out, history.FileName))
			if err != nil {
				return exitFor(results.Inconclusive, err)
			}
			err = judge.Save(result, out)
			return exitFor(result.Outcome, errors.Join(err, present(cmd, result, asJSON, savedIn(out, err))))
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "save the result in the new or empty folder `DIR` (default etcdbench-results/NAME-TIME)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}
