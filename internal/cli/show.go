package cli

import (
	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/scenarios"
)

func showCommand() *cobra.Command {
	var flags scenarioFlags
	var resolved bool
	cmd := &cobra.Command{
		Use:   "show SCENARIO",
		Short: "Print a built-in scenario, to copy and change",
		Long: `Show prints a built-in scenario with its comments. For a file, or with --resolved,
--variant or --set, it prints what would run, with every default filled in.`,
		Example: "  etcdbench show quickstart > mine.yaml",
		Args:    arguments(1, 1, "one argument, the name of a built-in or a scenario file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := show(args[0], flags, resolved)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&resolved, "resolved", false, "fill in every default")
	return cmd
}

func show(name string, flags scenarioFlags, resolved bool) ([]byte, error) {
	for _, builtIn := range scenarios.BuiltIns() {
		if builtIn.Name == name && !resolved && len(flags.overrides) == 0 && flags.variant == "" {
			return builtIn.Source, nil
		}
	}
	scenario, err := flags.load(name)
	if err != nil {
		return nil, err
	}
	return scenario.Marshal()
}
