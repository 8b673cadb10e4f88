package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/external"
	"github.com/etcdbench/etcdbench/internal/cluster/guard"
	"github.com/etcdbench/etcdbench/internal/cluster/kind"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/scenarios"
)

var targets = []cluster.Target{local.Target, kind.Target, external.Target}

// targetFlags choose the cluster, for every command that runs a scenario.
type targetFlags struct {
	dataDirs       []string
	etcd, nextEtcd string
	apiServer      string
	kind           kindFlags

	access      accessFlags
	guest       guestFlags
	prefix      string
	maintenance bool
	exec        bool
	// shard is nil but for run --shard.
	shard *run.Shard
}

func (f *targetFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.dataDirs, "data-dir", nil, "keep etcd's data below `DIR`, on the disk under test; repeat it to give each member its own")
	flags.StringVar(&f.etcd, "etcd", "", "run the stock etcd binary `PATH`, 3.4 or later, in place of the embedded one")
	flags.StringVar(&f.nextEtcd, "next-etcd", "", "let a rolling-restart upgrade to the stock etcd binary `PATH` (default the embedded one)")
	flags.StringVar(&f.apiServer, "kube-apiserver", "", "run the kube-apiserver binary `PATH` beside each member, for workloads with via: api")
	f.kind.add(cmd)
	f.access.add(cmd)
	f.guest.add(cmd)
	flags.StringVar(&f.prefix, "prefix", "/", "with --endpoints, start the run's own fresh prefix with `PREFIX`")
	flags.BoolVar(&f.maintenance, "allow-maintenance", false, "with --endpoints, let the run compact, defragment, disarm and take snapshots, which affects every client of the cluster")
	flags.BoolVar(&f.exec, "allow-exec", false, "let the scenario's external faults run their shell commands, as you")
}

// A target is the cluster of one run, ready to be started.
type target struct {
	// startEvents is nil unless events have a cluster of their own.
	start, startEvents starter
	// startControlPlane is nil unless there are real API servers.
	startControlPlane planeStarter
	shard             *run.Shard
	// guard is nil if the run makes the cluster. Otherwise it must see each record.
	guard *guard.Guard
	// advice, if set, must reach the user before start is called.
	advice string
}

// A site is where a run keeps its results, and how it tells of its progress.
type site struct {
	dir string
	say func(string)
}

// A starter brings a cluster up, and a planeStarter the API servers on top of it.
type (
	starter      func(context.Context, site, history.Recorder) (cluster.Cluster, error)
	planeStarter func(context.Context, site, cluster.Storage) (cluster.ControlPlane, error)
)

func (start starter) at(s site) func(context.Context, history.Recorder) (cluster.Cluster, error) {
	return func(ctx context.Context, rec history.Recorder) (cluster.Cluster, error) { return start(ctx, s, rec) }
}

func (start planeStarter) at(s site) func(context.Context, cluster.Storage) (cluster.ControlPlane, error) {
	if start == nil {
		return nil
	}
	return func(ctx context.Context, on cluster.Storage) (cluster.ControlPlane, error) { return start(ctx, s, on) }
}

// choose refuses all that can be seen to be wrong without a cluster.
func (f *targetFlags) choose(cmd *cobra.Command, s *scenarios.Scenario) (target, error) {
	if firstGiven(cmd, "endpoints", "kind-cluster") != "" {
		if err := f.guest.check(s); err != nil {
			return target{}, err
		}
	} else if name := firstGiven(cmd, guestFlagNames...); name != "" {
		return target{}, fmt.Errorf("--%s is for a running cluster; add --endpoints or --kind-cluster, or leave it out", name)
	}
	for _, fault := range s.Faults {
		if fault.Needs()&faults.NeedCommands != 0 && !f.exec {
			return target{}, fmt.Errorf("the fault %q runs shell commands as you; read them with etcdbench show, and add --allow-exec if you trust them", fault.Name)
		}
	}
	if err := checkKindFlags(cmd); err != nil {
		return target{}, err
	}
	if onKind(cmd) {
		return f.kind.choose(cmd, s, &f.guest)
	}
	if !cmd.Flags().Changed("kube-apiserver") {
		if err := needsNoAPIServer(s, cmd.Flags().Changed("endpoints")); err != nil {
			return target{}, err
		}
	}
	if cmd.Flags().Changed("endpoints") {
		return f.external(cmd, s)
	}
	return f.local(cmd, s)
}

func (f *targetFlags) local(cmd *cobra.Command, s *scenarios.Scenario) (t target, err error) {
	if name := firstGiven(cmd, slices.Concat(tlsFlagNames, loginFlagNames, []string{"prefix", "allow-maintenance", "metrics-urls"})...); name != "" {
		return target{}, fmt.Errorf("--%s is for a running cluster; add --endpoints, or leave it out", name)
	}
	if err := local.Target.CheckFaults(s, targets); err != nil {
		return target{}, err
	}
	if cmd.Flags().Changed("etcd") {
		if err := local.CheckBinary(f.etcd); err != nil {
			return target{}, err
		}
	}
	var authority *pki.Authority
	if cmd.Flags().Changed("kube-apiserver") {
		if err := errors.Join(local.CheckControlPlane(s.Cluster), local.CheckAPIServer(f.apiServer)); err != nil {
			return target{}, err
		}
		// An API server shows both of its clusters the same certificate.
		if authority, err = pki.New(); err != nil {
			return target{}, err
		}
		t.startControlPlane = localControlPlane(local.ControlPlaneConfig{Binary: f.apiServer, Scenario: s, Authority: authority})
	}
	main, events := s.Split()
	if f.nextEtcd != "" && !local.ChangesToNext(s.Faults) {
		return target{}, errors.New(`no fault changes to --next-etcd; add a rolling-restart with "etcd: next", as the built-in upgrade has, or leave the flag out`)
	}
	if t.start, err = f.localCluster(main, f.dataDirs, authority); err != nil {
		return target{}, err
	}
	if events == nil {
		return t, local.CheckSpace(f.dataDirs, resultDir(cmd), main)
	}
	// Its members lie on the disks of the main ones with the same names.
	dataDirs := f.dataDirs
	if len(dataDirs) > 1 {
		dataDirs = slices.Repeat(dataDirs, events.Cluster.Members)[:events.Cluster.Members]
	}
	if t.startEvents, err = f.localCluster(events, dataDirs, authority); err != nil {
		return target{}, err
	}
	return t, local.CheckSpace(f.dataDirs, resultDir(cmd), main, events)
}

func (f *targetFlags) localCluster(s *scenarios.Scenario, dataDirs []string, authority *pki.Authority) (starter, error) {
	if err := local.CheckDataDirs(dataDirs, s.Cluster.Members); err != nil {
		return nil, err
	}
	config := local.Config{Settings: s.Cluster, DataDirs: dataDirs, Binary: f.etcd, NextBinary: f.nextEtcd, Faults: s.Faults, Authority: authority}
	return func(ctx context.Context, at site, rec history.Recorder) (cluster.Cluster, error) {
		config.LogDir, config.Recorder = filepath.Join(at.dir, resultdir.Logs), rec
		return local.Start(ctx, config)
	}, errors.Join(local.CheckDisks(config), local.CheckOperations(config))
}

// resultDir is the folder below which a command saves its results.
func resultDir(cmd *cobra.Command) string {
	out, _ := cmd.Flags().GetString("out") // Without the flag, it is the default.
	return cmp.Or(out, ".")
}

func (f *targetFlags) external(cmd *cobra.Command, s *scenarios.Scenario) (target, error) {
	if name := firstGiven(cmd, "etcd", "next-etcd", "data-dir", "kube-apiserver"); name != "" {
		return target{}, fmt.Errorf("--%s is for a cluster that the run starts, and --endpoints for one that is running; keep one", name)
	}
	if err := fitsEndpoints(s, f.maintenance); err != nil {
		return target{}, err
	}
	prefix, err := external.NewPrefix(f.prefix)
	if err != nil {
		return target{}, err
	}
	access, err := f.access.resolve(cmd)
	if err != nil {
		return target{}, err
	}
	if err := fitsMembers(s, access.Members, "endpoints"); err != nil {
		return target{}, err
	}
	shards := 1
	if f.shard != nil {
		shards = f.shard.Count
	}
	mayDisarm := f.maintenance && (f.shard == nil || f.shard.Index == 0)
	way := f.access.commandLine(access)
	config := external.Config{
		Access: access, Prefix: prefix, Maintenance: f.maintenance,
		Disposable: f.guest.disposable, Guard: f.guest.guard(s, shards, mayDisarm),
		CleanupCommand: func(p external.Prefix) string {
			return fmt.Sprintf("etcdbench cleanup %s --prefix %s", way, words.ShellQuote(p.String()))
		},
	}
	return target{
		shard:  f.shard,
		guard:  config.Guard,
		advice: "If this run is killed, remove its keys and leases with:\n  " + config.CleanupCommand(prefix),
		start: func(ctx context.Context, _ site, rec history.Recorder) (cluster.Cluster, error) {
			config.Recorder = rec
			return external.Connect(ctx, config)
		},
	}, nil
}

// fitsEndpoints refuses what no running cluster can be asked for.
func fitsEndpoints(s *scenarios.Scenario, maintenance bool) error {
	if err := external.Target.CheckFaults(s, targets); err != nil {
		return err
	}
	for _, w := range s.Workloads {
		if w.ListsPreload() {
			return fmt.Errorf("the workload %q lists the keys of cluster.preload, which --endpoints does not load; add --set workloads.%s=null", w.Name, w.Name)
		}
	}
	if s.Cluster.Events != nil {
		return errors.New("cluster.events starts a second cluster, and --endpoints names only one; add --set cluster.events=null")
	}
	for _, fault := range s.Faults {
		if fault.Needs()&external.NeedsLeave != 0 && !maintenance {
			return fmt.Errorf("the fault %q (type %s) affects every client of the cluster; add --allow-maintenance if you mean it", fault.Name, fault.Type)
		}
	}
	return nil
}

// fitsMembers refuses what names a member that a cluster lacks, which need not have as many
// as the scenario. things says what it has one of for each.
func fitsMembers(s *scenarios.Scenario, members []cluster.Member, things string) error {
	env := cluster.FaultEnv(s, members)
	var problems []error
	for _, fault := range s.Faults {
		fault.Validate(env, func(_, problem string) { problems = append(problems, fmt.Errorf("with these %s, %s", things, problem)) })
	}
	if problems != nil {
		return errors.Join(problems...)
	}
	for _, e := range s.Expect {
		if e.Member != "" && !slices.Contains(env.Members, e.Member) {
			return fmt.Errorf("the expectation on %s names the member %s, and the %s end at %s; give more %[3]s, or change it with --set",
				e.Metric, e.Member, things, members[len(members)-1].Name)
		}
	}
	return nil
}
