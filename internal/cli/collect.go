package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/shards"
)

func collectCommand() *cobra.Command {
	var wait time.Duration
	var release bool
	cmd := &cobra.Command{
		Use:   "collect DIR",
		Short: "Print the result of a run with --hold as a tar archive",
		Long: `Collect waits until a run with --hold has saved its result in DIR, and writes the folder
to stdout as a tar archive for etcdbench merge. Once that is safe, --release lets the run
exit. It is the way to get a result out of a pod of etcdbench job.`,
		Example: `  kubectl exec POD -- /etcdbench collect /results/shard > POD.tar
  kubectl exec POD -- /etcdbench collect /results/shard --release`,
		Args: arguments(1, 1, "one argument, a result folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case release:
				return shards.Release(args[0])
			case terminalWidth(cmd.OutOrStdout()) > 0:
				return errors.New("an archive is not for a terminal; send it to a file, and give kubectl exec no -t")
			}
			return shards.Collect(cmd.OutOrStdout(), args[0], wait)
		},
	}
	cmd.Flags().DurationVar(&wait, "wait", 24*time.Hour, "wait up to `DURATION` for the run to end")
	cmd.Flags().BoolVar(&release, "release", false, "print nothing, and let the run that holds the result exit")
	return cmd
}
