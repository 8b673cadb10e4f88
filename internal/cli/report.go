package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/results"
)

func reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report DIR",
		Short: "Write the report of a saved run again",
		Long: `Report judges a result folder's history, and writes report.html, summary.md,
junit.xml and bench.txt into the folder. It leaves result.json and the history as
they are. A run that was cut off is reported as far as it goes. If result.json has
another outcome, it says why.

It exits 0 once the files are written, whatever the run's outcome; check exits as
the run does. A folder with no history, or with a damaged history or result, exits 2.`,
		Args: arguments(1, 1, "one argument, a result folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := savedHistory(args[0])
			if err != nil {
				return err
			}
			dir := filepath.Dir(file)
			// A run that was cut off has no result.json.
			saved, err := results.Load(dir)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%w; etcdbench check --save %s makes it anew from the history", err, dir)
			}
			result, err := judge.File(cmd.Context(), file)
			if err != nil {
				return err
			}
			if cmd.Context().Err() != nil {
				return &exitError{exitInconclusive, errors.New("interrupted before there was a verdict; nothing was written")}
			}
			mentionOtherOutcome(cmd, saved, result, dir)
			if err := judge.Report(result, dir); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), filepath.Join(dir, report.FileName))
			return nil
		},
	}
}
