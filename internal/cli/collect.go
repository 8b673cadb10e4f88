package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/shards"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/units"
)

const (
	holdPoll = 200 * time.Millisecond
	// holdGrace lets the command that released a result end before its container does.
	holdGrace = 2 * time.Second
)

// heldMarker is a file that exists while a whole result waits to be collected.
func heldMarker(dir string) string { return filepath.Clean(dir) + ".held" }

// hold keeps the process, and so its pod, until the result is released.
func hold(s *session, dir string, limit time.Duration) {
	if s.Interrupted() {
		return
	}
	if err := os.WriteFile(heldMarker(dir), nil, 0o666); err != nil {
		s.Say("the result cannot be held: " + err.Error())
		return
	}
	defer func() { _ = os.Remove(heldMarker(dir)) }()
	s.Say(fmt.Sprintf("holding the result for %s, or until: etcdbench collect %s --release", units.FormatDuration(limit), words.ShellQuote(dir)))
	for end := time.Now().Add(limit); time.Now().Before(end) && sleep.For(s.signals.first, holdPoll); {
		if !resultdir.Exists(heldMarker(dir)) {
			sleep.For(s.signals.first, holdGrace)
			return
		}
	}
}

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
			dir := args[0]
			switch {
			case release && os.Remove(heldMarker(dir)) != nil:
				return fmt.Errorf("no run holds a result in %s, so there is none to release", dir)
			case release:
				return nil
			case terminalWidth(cmd.OutOrStdout()) > 0:
				return errors.New("an archive is not for a terminal; send it to a file, and give kubectl exec no -t")
			}
			if err := awaitResult(dir, wait); err != nil {
				return err
			}
			return shards.Pack(cmd.OutOrStdout(), dir)
		},
	}
	cmd.Flags().DurationVar(&wait, "wait", 24*time.Hour, "wait up to `DURATION` for the run to end")
	cmd.Flags().BoolVar(&release, "release", false, "print nothing, and let the run that holds the result exit")
	return cmd
}

func awaitResult(dir string, limit time.Duration) error {
	// A pod is running a moment before its run has made the folder.
	const startUp = 5 * time.Second
	// The report is the last file that a run writes, whether or not it then holds.
	const written = 2 * time.Second
	for began := time.Now(); !resultdir.Exists(heldMarker(dir)); time.Sleep(holdPoll) {
		if last, err := os.Stat(filepath.Join(dir, report.FileName)); err == nil && time.Since(last.ModTime()).Abs() > written {
			return nil
		}
		if waited := time.Since(began); waited >= limit || waited >= startUp && !resultdir.Exists(dir) {
			return fmt.Errorf("no run has saved a result in %s; name the --out of a run, or raise --wait", dir)
		}
	}
	return nil
}
