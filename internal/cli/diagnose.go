package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/external"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/target"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

// The samples of a diagnosis stay in memory, which longestWatch bounds.
const shortestWatch, longestWatch = time.Second, time.Hour

func diagnoseCommand() *cobra.Command {
	var (
		flags  target.Access
		length time.Duration
		asJSON bool
	)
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
	if length < shortestWatch || length > longestWatch {
		return fmt.Errorf("--for is %v; give from 1s to 1h", length)
	}
	access, err := flags.Resolve(cmd.Flags().Changed)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	records, err := watchCluster(ctx, access, length, cmd.ErrOrStderr())
	if errors.Is(err, external.ErrMixedEndpoints) {
		return err
	}
	var diagnosis *results.Diagnosis
	if err == nil {
		diagnosis, err = results.Diagnose(records)
	}
	if err == nil {
		err = printDiagnosis(cmd.OutOrStdout(), diagnosis, asJSON)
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

func printDiagnosis(out io.Writer, diagnosis *results.Diagnosis, asJSON bool) error {
	if !asJSON {
		return render.Diagnosis(out, diagnosis, render.Options{Color: wantsColor(out)})
	}
	return resultdir.WriteJSON(out, diagnosis)
}

// watchCluster samples a cluster for a time, or until ctx ends.
func watchCluster(ctx context.Context, access external.Access, length time.Duration, progress io.Writer) (history.Records, error) {
	for _, m := range access.Members {
		fmt.Fprintf(progress, "%s is %s\n", m.Name, m.Endpoint)
	}
	observer, err := external.Observe(ctx, access)
	if err == nil {
		defer observer.Close()
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted before anything was read")
	}
	if err != nil {
		return nil, err
	}

	book := &notebook{started: time.Now()}
	book.Append(&history.Header{Tool: version(), Started: book.started, Duration: length})
	book.Append(&history.Phase{Name: history.PhaseLoad})
	watching, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	var sampling sync.WaitGroup
	sampler := cluster.NewSampler(observer, book)
	sampling.Go(func() { sampler.Run(watching) })
	fmt.Fprintf(progress, "watching for %v; Ctrl-C ends it early\n", length)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for seconds := 0; watching.Err() == nil; seconds++ {
		// A gap in these tells that the silence of the members was our own.
		usage := cluster.OwnUsage()
		usage.Time = book.Now()
		book.Append(&usage)
		if seconds > 0 && (seconds == 2 || seconds%10 == 0) {
			fmt.Fprintf(progress, "watched for %ds\n", seconds)
		}
		select {
		case <-watching.Done():
		case <-ticker.C:
		}
	}
	end := book.Now()
	book.Append(&history.Usage{Time: end})
	book.Append(&history.Phase{Time: end, Name: history.PhaseDrain})
	sampling.Wait()
	// Without a last reading, up to a second of the watch would be left out.
	closing, closed := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer closed()
	sampler.Sample(closing)

	switch {
	case ctx.Err() != nil && end < shortestWatch:
		return nil, errors.New("interrupted before there was enough to judge")
	case ctx.Err() != nil:
		book.Append(&history.Notice{Time: end, ID: "interrupted", Text: fmt.Sprintf("The watch was interrupted before its %v were over.", length)})
	}
	described, notices := observer.Describe(end)
	book.Append(&described)
	for _, notice := range notices {
		book.Append(&notice)
	}
	return history.Of(book.records), nil
}

// A notebook is a history in memory. Unlike other recorders it keeps the very records
// that it is given, which neither a Sampler nor watchCluster uses again.
type notebook struct {
	started time.Time
	mu      sync.Mutex
	records []history.Record
}

func (n *notebook) Now() time.Duration { return time.Since(n.started) }

func (n *notebook) Append(r history.Record) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.records = append(n.records, r)
}
