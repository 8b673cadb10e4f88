package target

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local"
	"github.com/etcdbench/etcdbench/internal/cluster/local/datadir"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/cluster/local/kubeapiserver"
	"github.com/etcdbench/etcdbench/internal/cluster/local/space"
	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/scenarios"
)

func prepareLocal(ctx context.Context, o *Options, s *scenarios.Scenario) (_ Starter, err error) {
	// All of a snapshot that is to be preloaded is read here.
	defer progress.Begin(ctx, "checking the binaries, the disks and any snapshot").End()
	if o.Given("etcd") {
		if err := etcdbin.Check(o.Etcd); err != nil {
			return Starter{}, err
		}
	}
	// An API server shows both of its clusters the same certificate.
	var authority *pki.Authority
	if o.Given("kube-apiserver") {
		if err := errors.Join(kubeapiserver.CheckSettings(s.Cluster), kubeapiserver.CheckBinary(o.APIServer)); err != nil {
			return Starter{}, err
		}
		if authority, err = pki.New(); err != nil {
			return Starter{}, err
		}
	}
	if o.NextEtcd != "" && !local.ChangesToNext(s.Faults) {
		return Starter{}, errors.New(`no fault changes to --next-etcd; ` +
			`add a rolling-restart with "etcd: next", as the built-in upgrade has, or leave the flag out`)
	}
	main, events := s.Split()
	shares := []*scenarios.Scenario{main}
	mainConfig, err := o.localConfig(main, o.DataDirs, authority)
	var eventsConfig local.Config
	if err == nil && events != nil {
		// Its members lie on the disks of the main ones with the same names.
		dataDirs := o.DataDirs
		if len(dataDirs) > 1 {
			dataDirs = slices.Repeat(dataDirs, events.Cluster.Members)[:events.Cluster.Members]
		}
		shares = append(shares, events)
		eventsConfig, err = o.localConfig(events, dataDirs, authority)
	}
	if err != nil {
		return Starter{}, err
	}
	return Starter{Plan: func(dir string, say func(string)) run.Plan {
		disk := space.NewWatch(dir, s.Duration, say)
		// Its stop ends the run on both clusters.
		mainConfig.Watchdog = disk
		plan := run.Plan{
			Start: startLocal(mainConfig, dir), StartEvents: startLocal(eventsConfig, filepath.Join(dir, resultdir.Events)),
			Observe: disk.Observe,
		}
		if authority == nil && local.TakesPopulation(mainConfig) {
			plan.StartPopulated = func(
				ctx context.Context, rec history.Recorder, p cluster.Population,
			) (cluster.Cluster, error) {
				config := mainConfig
				config.Population = p
				return startLocal(config, dir)(ctx, rec)
			}
		}
		if authority != nil {
			plan.StartControlPlane = func(ctx context.Context, storage cluster.Storage) (cluster.APIServerSet, error) {
				say("starting the API servers, one beside each member")
				return kubeapiserver.Start(ctx, kubeapiserver.Config{
					Binary: o.APIServer, Scenario: s, Authority: authority, Storage: storage, LogDir: filepath.Join(dir, resultdir.Logs),
				})
			}
		}
		return plan
	}}, space.Check(o.DataDirs, cmp.Or(o.Out, "."), shares...)
}

func (o *Options) localConfig(s *scenarios.Scenario, dataDirs []string, authority *pki.Authority) (local.Config, error) {
	config := local.Config{
		Settings: s.Cluster, Faults: s.Faults, DataDirs: dataDirs, Binary: o.Etcd, NextBinary: o.NextEtcd, Authority: authority,
		MeterDisks: s.ExpectsDiskUse(),
	}
	// Real API servers compact on a clock of their own.
	if !o.Given("kube-apiserver") {
		config.SteadyState, config.Scatter = s.SteadyState()
	}
	if err := datadir.Check(dataDirs, s.Cluster.Members); err != nil {
		return config, err
	}
	return config, errors.Join(local.CheckDisks(config), local.CheckOperations(config))
}

func startLocal(config local.Config, dir string) func(context.Context, history.Recorder) (cluster.Cluster, error) {
	config.LogDir = filepath.Join(dir, resultdir.Logs)
	return func(ctx context.Context, rec history.Recorder) (cluster.Cluster, error) {
		config.Recorder = rec
		return local.Start(ctx, config)
	}
}

func rerunLocal(past Past) (flags string, advice []string) {
	if past.Target == history.TargetBinary {
		flags, advice = " --etcd PATH", []string{"PATH is a binary of etcd " + past.Version + "."}
	}
	advice = append(advice, "If the run had --data-dir, add it to test the same disk.")
	if past.Upgrades {
		advice = append(advice, "If it upgraded with --next-etcd, add that too.")
	}
	return flags, advice
}
