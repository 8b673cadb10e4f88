package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/scenarios"
)

// scenarioFlags change a scenario as it is loaded.
type scenarioFlags struct {
	variant   string
	overrides []string
}

func (f *scenarioFlags) add(cmd *cobra.Command) { addScenarioFlags(cmd, &f.variant, &f.overrides) }

func addScenarioFlags(cmd *cobra.Command, variant *string, overrides *[]string) {
	cmd.Flags().StringVar(variant, "variant", "", "use the scenario's variant `NAME`, such as fixed")
	cmd.Flags().StringArrayVar(overrides, "set", nil, "change a setting, given as `PATH=VALUE`; may be repeated")
	cmd.ValidArgsFunction = completeScenario
	_ = cmd.RegisterFlagCompletionFunc("variant", completeVariant) // The flag exists, and has no other.
}

func (f scenarioFlags) load(name string) (*scenarios.Scenario, error) {
	return scenarios.LoadVariant(name, f.variant, f.overrides...)
}

// completeScenario offers the built-ins. Where none fits, the shell offers files.
func completeScenario(_ *cobra.Command, _ []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, builtIn := range scenarios.BuiltIns() {
		if strings.HasPrefix(builtIn.Name, typed) {
			names = append(names, cobra.CompletionWithDesc(builtIn.Name, builtIn.Description))
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

func completeVariant(_ *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		for _, variant := range scenarios.Variants(args[0]) {
			names = append(names, cobra.CompletionWithDesc(variant.Name, variant.Description))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
