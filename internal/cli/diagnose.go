package cli

import "github.com/spf13/cobra"

func diagnoseCommand() *cobra.Command { return &cobra.Command{Use: "diagnose"} }
