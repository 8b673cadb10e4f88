package cli

import (
	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/scenarios"
)

func showCommand() *cobra.Command {
	var overrides []string
	var resolved bool
	cmd := &cobra.Command{
		Use:   "show SCENARIO",
		Short: "Print a built-in scenario, to copy and change",
		Long: `Show prints a built-in scenario with its comments. For a file, or with --resolved
or --set, it prints what would run, with every default filled in.`,
		Example: "  etcdbench show quickstart > mine.yaml",
		Args:    arguments(1, 1, "one argument, the name of a built-in or a scenario file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := show(args[0], overrides, resolved)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	addSetFlag(cmd, &overrides)
	cmd.Flags().BoolVar(&resolved, "resolved", false, "fill in every default")
	return cmd
}

func show(name string, overrides []string, resolved bool) ([]byte, error) {
	for _, builtIn := range scenarios.BuiltIns() {
		if builtIn.Name == name && !resolved && len(overrides) == 0 {
			return builtIn.Source, nil
		}
	}
	scenario, err := scenarios.Load(name, overrides...)
	if err != nil {
		return nil, err
	}
	return scenario.Marshal()
}
