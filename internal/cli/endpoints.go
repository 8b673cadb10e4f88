package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/cluster/external"
	"github.com/etcdbench/etcdbench/internal/monitor"
	"github.com/etcdbench/etcdbench/internal/target"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

func diagnoseCommand() *cobra.Command {
	var flags target.Access
	var length time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "diagnose --endpoints URL,...",
		Short: "Say what ails a running cluster, without loading it",
		Long: `Diagnose watches the status and metrics of a running cluster, and names what is wrong
with it, with the evidence and a remedy. It sends no load, reads no key and writes
nothing, so it also works without a quorum or with a full database. It says what it
could not judge. Ctrl-C ends the watch early, and what was seen is still judged.

Exit codes: 0 no finding, 1 findings, 2 bad usage, 4 no finding, but a member's
disk could not be seen, or nothing could be read.`,
		Example: `  etcdbench diagnose --endpoints http://127.0.0.1:2379
  etcdbench diagnose --endpoints https://10.0.0.1:2379,https://10.0.0.2:2379 --cacert ca.crt --for 5m`,
		Args: arguments(0, 0, "no arguments"),
		RunE: func(cmd *cobra.Command, _ []string) error { return diagnose(cmd, &flags, length, asJSON) },
	}
	addAccessFlags(cmd, &flags)
	addMetricsURLsFlag(cmd, &flags)
	cmd.Flags().DurationVar(&length, "for", time.Minute, "watch for `DURATION`, from 1s to 1h")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the diagnosis as JSON")
	return cmd
}

func diagnose(cmd *cobra.Command, flags *target.Access, length time.Duration, asJSON bool) error {
	if !cmd.Flags().Changed("endpoints") {
		return errors.New("diagnose needs --endpoints; give the client URL of each member")
	}
	if length < monitor.Shortest || length > monitor.Longest {
		return fmt.Errorf("--for is %v; give from 1s to 1h", length)
	}
	access, err := flags.Resolve(cmd.Flags().Changed)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	records, err := monitor.Record(ctx, access, length, version(), cmd.ErrOrStderr())
	if errors.Is(err, external.ErrMixedEndpoints) {
		return err
	}
	var diagnosis *results.Diagnosis
	if err == nil {
		diagnosis, err = results.Diagnose(records)
	}
	if err == nil {
		err = printAnswer(cmd, asJSON, diagnosis, func(w io.Writer) error {
			return render.Diagnosis(w, diagnosis, render.Options{Color: wantsColor(w)})
		})
	}
	switch {
	case err != nil:
		return &exitError{exitInconclusive, err}
	case len(diagnosis.Findings) > 0:
		return &exitError{code: exitFail}
	case !diagnosis.DisksSeen:
		return &exitError{exitInconclusive, errors.New(
			"not every member's disk could be seen, which takes its /metrics; " +
				"if that is served on another port, as under k3s and RKE2, give --metrics-urls")}
	}
	return nil
}

func cleanupCommand() *cobra.Command {
	var flags target.Access
	var prefix string
	cmd := &cobra.Command{
		Use:   "cleanup --endpoints URL,... --prefix RUN_PREFIX",
		Short: "Remove what a killed run left on a running cluster",
		Long: `Cleanup removes the keys and leases of one run with --endpoints. A run does that
itself unless it is killed, and prints this command at its start. It takes only a
run's own prefix, and is safe to repeat.

Exit codes: 0 nothing is left, 2 bad usage, 4 something may be left.`,
		Example: "  etcdbench cleanup --endpoints http://127.0.0.1:2379 --prefix /etcdbench-3f9c1a7be2d04c58/",
		Args:    arguments(0, 0, "no arguments"),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cleanUp(cmd, &flags, prefix) },
	}
	addAccessFlags(cmd, &flags)
	cmd.Flags().StringVar(&prefix, "prefix", "", "remove the run whose own prefix is `RUN_PREFIX`")
	return cmd
}

func cleanUp(cmd *cobra.Command, flags *target.Access, text string) error {
	if !cmd.Flags().Changed("endpoints") || !cmd.Flags().Changed("prefix") {
		return errors.New("cleanup needs --endpoints and --prefix; the run printed the whole command at its start")
	}
	prefix, err := external.ParsePrefix(text)
	if err != nil {
		return err
	}
	access, err := flags.Resolve(cmd.Flags().Changed)
	if err != nil {
		return err
	}
	removed, err := external.Cleanup(cmd.Context(), access, prefix)
	if err == nil || removed != (external.Removed{}) {
		fmt.Fprintf(cmd.OutOrStdout(), "Removed from %s: keys %d, leases %d\n", prefix, removed.Keys, removed.Leases)
	}
	if err != nil {
		return &exitError{exitInconclusive, err}
	}
	return nil
}
