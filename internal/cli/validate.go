package cli

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/scenarios"
)

func validateCommand() *cobra.Command {
	var overrides []string
	cmd := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Report every problem in scenario files, and start nothing",
		Args:  arguments(1, math.MaxInt, "one or more scenario files"),
		RunE: func(cmd *cobra.Command, files []string) error {
			var problems []error
			for _, file := range files {
				if _, err := scenarios.Load(file, overrides...); err != nil {
					problems = append(problems, err)
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: ok\n", file)
				}
			}
			return errors.Join(problems...)
		},
	}
	addSetFlag(cmd, &overrides)
	return cmd
}
