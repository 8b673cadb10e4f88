package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/judge"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

func checkCommand() *cobra.Command {
	var asJSON, save bool
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Judge a saved run again, from its history alone",
		Long: `Check reads a result folder's history, and prints the verdict on each property and
the operations that prove each violation. It changes nothing without --save.

It exits as the run does, or says why result.json has another outcome. A history
that was cut off is judged as far as it goes, and exits 4 unless it holds a violation.
A damaged one exits 2.`,
		Args: arguments(1, 1, "one argument, a result folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := savedHistory(args[0])
			if err != nil {
				return err
			}
			result, err := judge.File(cmd.Context(), file)
			if err != nil {
				return err
			}
			if save {
				err = judge.Save(result, filepath.Dir(file))
			} else if saved, unread := results.Load(filepath.Dir(file)); unread == nil {
				mentionOtherOutcome(cmd, saved, result, filepath.Dir(file))
			}
			out := cmd.OutOrStdout()
			if asJSON {
				return exitFor(result.Outcome, errors.Join(err, result.WriteJSON(out)))
			}
			err = errors.Join(err, render.Check(out, result, render.Options{Color: wantsColor(out)}))
			mentionPicture(out, result, filepath.Dir(file))
			return exitFor(result.Outcome, err)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole result as JSON")
	cmd.Flags().BoolVar(&save, "save", false, "write the result into the folder, in place of any that is there")
	return cmd
}

func mentionPicture(out io.Writer, result *results.Result, dir string) {
	if judge.Picture(result) == nil {
		return
	}
	if path := filepath.Join(dir, resultdir.PictureFile); resultdir.Exists(path) {
		fmt.Fprintln(out, "Picture in  ", path)
	} else {
		fmt.Fprintln(out, "Picture      With --save, in", path)
	}
}
