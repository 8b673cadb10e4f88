package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/internal/cluster/external"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/internal/shards"
	"github.com/etcdbench/etcdbench/internal/target"
)

type jobFlags struct {
	scenario scenarioFlags
	seed     uint64
	job      shards.Job
	target   target.Options
}

func jobCommand() *cobra.Command {
	var f jobFlags
	cmd := &cobra.Command{
		Use:   "job SCENARIO",
		Short: "Print a Kubernetes Job that spreads a load over several pods",
		Long: `Job prints an Indexed Job, and a ConfigMap with the scenario. Each pod runs one shard
against a running etcd, with certificates from a Secret. The comment at the top says how
to make the Secret, and how to get the results back. It starts nothing itself.`,
		Example: `  etcdbench job pod-churn --shards 3 --image registry.example/etcdbench:1 > job.yaml`,
		Args:    arguments(1, 1, "one argument, a scenario file or the name of a built-in"),
		RunE:    f.print,
	}
	f.scenario.add(cmd)
	flags := cmd.Flags()
	flags.IntVar(&f.job.Shards, "shards", 0, "spread the load over `N` pods")
	flags.Uint64Var(&f.seed, "seed", 0, "plan the traffic from the number `N` (default: the scenario's, or a new one)")
	flags.StringVar(&f.job.Image, "image", "etcdbench:latest", "run the `IMAGE` that was built from the Dockerfile")
	flags.StringVar(&f.job.Name, "name", "", "call the Job `NAME` (default etcdbench-SCENARIO)")
	flags.StringVar(&f.job.Namespace, "namespace", "", "put it in `NAMESPACE` (default that of kubectl)")
	flags.StringVar(&f.job.Secret, "secret", "etcdbench-etcd", "take etcd's certificates from the Secret `NAME`")
	flags.StringVar(&f.job.Endpoints, "endpoints", "", "load the members at `URL,...` (default the Secret's key endpoints)")
	flags.StringVar(&f.target.Prefix, "prefix", "/", "start each shard's own fresh prefix with `PREFIX`")
	flags.BoolVar(&f.target.Maintenance, "allow-maintenance", false, "let the first shard compact, defragment, disarm and take snapshots")
	addMetricsURLsFlag(cmd, &f.target.Access)
	addGuestFlags(cmd, &f.target.Guest)
	flags.DurationVar(&f.job.Patience, "wait", 10*time.Minute, "have each shard wait up to `DURATION` for the others to be ready")
	flags.DurationVar(&f.job.Hold, "hold", time.Hour, "have each pod keep its result for `DURATION`, or until it is released")
	return cmd
}

func (f *jobFlags) print(cmd *cobra.Command, args []string) error {
	job := f.job
	switch {
	case job.Shards < 1 || job.Shards > shards.Most:
		return fmt.Errorf("give --shards a number of pods from 1 to %d, as in --shards 3", shards.Most)
	case job.Patience <= 0 || job.Patience > 24*time.Hour || job.Hold <= 0:
		return errors.New("--wait takes a time of up to 24h, and neither it nor --hold can be 0s")
	}
	s, err := f.scenario.load(args[0])
	if err != nil {
		return err
	}
	if err := f.target.CheckPods(s, job.Shards); err != nil {
		return err
	}
	if cmd.Flags().Changed("seed") {
		s.Seed = &f.seed
	}
	s.Seed = cmp.Or(s.Seed, new(run.NewSeed()))
	source, err := s.Marshal()
	if err != nil {
		return err
	}
	job.Scenario = string(source)
	job.Name = cmp.Or(job.Name, shards.JobName(s.Name))
	if cmd.Flags().Changed("endpoints") {
		members, err := external.ParseEndpoints(job.Endpoints, true)
		if err != nil {
			return err
		}
		job.Plain = !slices.ContainsFunc(members, func(m control.Member) bool { return strings.HasPrefix(m.Endpoint, "https:") })
	}
	if job.Flags, err = f.target.PodFlags(); err != nil {
		return err
	}
	return job.Write(cmd.OutOrStdout())
}
