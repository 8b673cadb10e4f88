package cli

import (
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/dump"
	"github.com/etcdbench/etcdbench/units"
)

func historyCommand() *cobra.Command {
	var key, prefix, from, to string
	cmd := &cobra.Command{
		Use:   "history DIR",
		Short: "Print a saved run's history as JSON lines",
		Long: `History prints one record a line. The field "record" names its type, and "seconds"
is its time on the history's clock, which the evidence of a violation uses too.

With --key or --prefix it prints only the calls that touch those keys, their
answers and their watch events. Lists and watch messages are cut down to them.`,
		Example: `  etcdbench history DIR --key /registry/leases/kube-node-lease/lease-heartbeats-7
  etcdbench history DIR --from 4s --to 6s | jq 'select(.outcome == "unknown")'`,
		Args: arguments(1, 1, "one argument, a result folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			filter := dump.Filter{To: math.MaxInt64}
			var err error
			if cmd.Flags().Changed("from") {
				if filter.From, err = units.ParseDuration(from); err != nil {
					return fmt.Errorf("--from: %w", err)
				}
			}
			if cmd.Flags().Changed("to") {
				if filter.To, err = units.ParseDuration(to); err != nil {
					return fmt.Errorf("--to: %w", err)
				}
			}
			if filter.To < filter.From {
				return errors.New("--to is before --from, so no record could match")
			}
			switch {
			case cmd.Flags().Changed("key"):
				filter.Keys = dump.Key(key)
			case prefix != "":
				filter.Keys = dump.Prefix(prefix)
			}
			file, err := savedHistory(args[0])
			if err != nil {
				return err
			}
			return dump.Write(cmd.OutOrStdout(), history.Open(file), filter)
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "print only what concerns this `KEY`")
	cmd.Flags().StringVar(&prefix, "prefix", "", "print only what concerns keys that start with `PREFIX`")
	cmd.Flags().StringVar(&from, "from", "", "print only records at or after this `TIME`, such as 4.5s")
	cmd.Flags().StringVar(&to, "to", "", "print only records at or before this `TIME`")
	cmd.MarkFlagsMutuallyExclusive("key", "prefix")
	return cmd
}
