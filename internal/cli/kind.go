package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/kind"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/scenarios"
)

// kindFlags choose a kind cluster.
type kindFlags struct {
	file, existing string
	image, agent   string
	// keep is only a flag of run.
	keep bool
}

func (f *kindFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.file, "kind", "", "make a kind cluster from `NAME_OR_FILE` (single, ha, or a cluster file), run on its etcd, and delete it")
	flags.StringVar(&f.existing, "kind-cluster", "", "run on the etcd of the kind cluster `NAME`, which exists and is left as it was")
	flags.StringVar(&f.image, "kind-image", "", "with --kind, give every node the image `IMAGE` (default: the file's, or kind's own)")
	flags.StringVar(&f.agent, "kind-agent", "", "for disk faults on kind, run the Linux build of etcdbench at `PATH` in the nodes (default: this one)")
}

func onKind(cmd *cobra.Command) bool { return firstGiven(cmd, "kind", "kind-cluster") != "" }

// checkKindFlags refuses the flags that contradict the choice for or against kind.
func checkKindFlags(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	if name := firstGiven(cmd, "kind-image", "keep"); name != "" && !given("kind") {
		return fmt.Errorf("--%s is for a kind cluster that the run makes; add --kind, or leave it out", name)
	}
	others := slices.Concat([]string{"endpoints", "etcd", "next-etcd", "data-dir", "kube-apiserver", "prefix", "allow-maintenance", "metrics-urls", "db-size"}, tlsFlagNames, loginFlagNames)
	switch name := firstGiven(cmd, others...); {
	case given("kind") && given("kind-cluster"):
		return errors.New("--kind makes a cluster, and --kind-cluster uses one that exists; keep one")
	case onKind(cmd) && name != "":
		return fmt.Errorf("--%s does not go with a kind cluster, which has its own etcd, disks, certificates and API servers; keep one", name)
	case given("kind-agent") && !onKind(cmd):
		return errors.New("--kind-agent is for a kind cluster; add --kind or --kind-cluster, or leave it out")
	}
	return nil
}

// choose looks at the files before it asks the engine, so that they can be checked without one.
func (f *kindFlags) choose(cmd *cobra.Command, s *scenarios.Scenario, guest *guestFlags) (t target, err error) {
	makes := cmd.Flags().Changed("kind")
	if err := errors.Join(kind.Target.CheckFaults(s, targets), kind.CheckScenario(s, makes)); err != nil {
		return target{}, err
	}
	config := kind.Config{Name: f.existing, Keep: f.keep, Scenario: s}
	if !makes {
		t.guard = guest.guard(s, 1, false)
		config.Guard, config.Disposable = t.guard, guest.disposable
	}
	if faults.Needs(s.Faults)&faults.NeedDisks != 0 {
		if config.Agent, err = kind.FindAgent(f.agent); err != nil {
			return target{}, err
		}
	}
	if makes {
		if config.Blueprint, err = kind.ReadBlueprint(f.file, f.image); err != nil {
			return target{}, err
		}
		if err := fitsControlPlanes(s, config.Blueprint.Members()); err != nil {
			return target{}, err
		}
	}
	if config.Engine, err = kind.FindEngine(cmd.Context()); err != nil {
		return target{}, err
	}
	if makes {
		config.Name = config.Blueprint.Name()
		err = config.Engine.CheckFree(cmd.Context(), config.Name)
		t.advice = "If this run is killed, delete its cluster with:\n  " + config.Engine.DeleteCommand(config.Name)
	} else if nodes, unlisted := config.Engine.ControlPlanes(cmd.Context(), config.Name); unlisted != nil {
		err = unlisted
	} else {
		err = fitsControlPlanes(s, len(nodes))
	}
	t.start = func(ctx context.Context, at site, rec history.Recorder) (cluster.Cluster, error) {
		config.LogDir, config.Say, config.Recorder = filepath.Join(at.dir, resultdir.Logs), at.say, rec
		return kind.Start(ctx, config)
	}
	t.startControlPlane = func(_ context.Context, _ site, storage cluster.Storage) (cluster.ControlPlane, error) {
		return storage.Main.(*kind.Cluster).ControlPlane(), nil
	}
	return t, err
}

func fitsControlPlanes(s *scenarios.Scenario, count int) error {
	members := make([]cluster.Member, count)
	for i := range members {
		members[i].Name = "m" + strconv.Itoa(i)
	}
	return fitsMembers(s, members, "control planes")
}
