package cli

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/scenarios"
)

func validateCommand() *cobra.Command {
	var flags scenarioFlags
	cmd := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Report every problem in scenario files, and start nothing",
		Args:  arguments(1, math.MaxInt, "one or more scenario files"),
		RunE: func(cmd *cobra.Command, files []string) error {
			var problems []error
			for _, file := range files {
				if err := validate(file, flags); err != nil {
					problems = append(problems, err)
				} else {
					fmt.Fprintf(cmd.OutOrStdout(), "%s: ok\n", file)
				}
			}
			return errors.Join(problems...)
		},
	}
	flags.add(cmd)
	return cmd
}

// validate loads every variant too, unless the flags ask for one thing to be loaded.
func validate(file string, flags scenarioFlags) error {
	if _, err := flags.load(file); err != nil || flags.variant != "" || len(flags.overrides) > 0 {
		return err
	}
	var problems []error
	for _, variant := range scenarios.Variants(file) {
		if _, err := scenarios.LoadVariant(file, variant.Name); err != nil {
			problems = append(problems, fmt.Errorf("%w\n(with --variant %s)", err, variant.Name))
		}
	}
	return errors.Join(problems...)
}
