package run

import (
	"math/rand/v2"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load"
	"github.com/etcdbench/etcdbench/scenarios"
)

// This file gives each part of a run its share of the scenario.

func header(plan Plan, whole *scenarios.Scenario, source []byte) *history.Header {
	s := plan.Scenario
	h := &history.Header{
		Tool: plan.Tool, Started: time.Now(), Scenario: s.Name, Description: s.Description, Variant: s.Variant, Source: string(source),
		Seed: *s.Seed, Duration: s.Duration, Warmup: s.Warmup, Expectations: s.Expect,
		Machine: history.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.NumCPU(), Go: runtime.Version()},
	}
	h.SplitEvents = whole.Cluster.Events != nil && !s.Workloads[0].OnEvents()
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		h.Machine.Kernel = unix.ByteSliceToString(system.Release[:])
	}
	for _, w := range s.Workloads {
		h.Workloads = append(h.Workloads, w.Describe(s.Duration))
	}
	h.SlowDisks = faults.Specs(s.Faults).SlowDisks()
	planned := whole.Faults
	if plan.Shard != nil {
		h.Shard = &plan.Shard.Shard
		planned = s.Faults
	}
	for _, f := range planned {
		h.Faults = append(h.Faults, f.Name)
	}
	return h
}

// loadConfig has what the scenario says.
func (r *run) loadConfig() load.Config {
	s := r.Scenario
	config := load.Config{
		Duration: s.Duration, Drain: s.Drain, Seed: *s.Seed, Halt: r.stopLoad, Encryption: s.Cluster.Provider(),
		AllEndpoints: s.Cluster.Endpoints.Many(), SkipUnhealthy: s.Cluster.Endpoints == scenarios.EndpointsHealthy,
		FailoverDelay: s.Cluster.FailoverDelay, Relist: s.Cluster.AfterOutage == "relist",
	}
	for _, w := range s.Workloads {
		config.Workloads = append(config.Workloads, w.Plan(s.Duration))
	}
	if r.Shard != nil {
		config.Shard = r.Shard.Shard
		// Shards with one seed would all make their rare choices at the same moments.
		config.Seed += uint64(r.Shard.Index)
	}
	return config
}

// addCluster completes the config, once the cluster has started.
func (r *run) addCluster(config *load.Config, described history.Cluster) {
	terms := r.cluster.Terms()
	config.Members = r.cluster.Members()
	config.Prefix = described.Prefix
	config.SteadyState = described.SteadyState
	config.TLS = terms.TLS
	config.User, config.Password = terms.User, terms.Password
	config.Token, config.RootToken = terms.Token, terms.RootToken
	config.FirstLease = terms.FirstLease
	config.Route = terms.Route
	config.Gated = terms.Gated
	config.Maintenance = !terms.NoCompaction
	// Of several shards, only the first compacts.
	config.Guest = terms.NoCompaction || config.Shard.Index > 0
	if !config.Guest {
		config.Compaction = r.Scenario.Cluster.Compaction
	}
	if terms.Guard != nil {
		config.Admit = terms.Guard.Admit
		// stopLoad alone would still send all the operations that are queued.
		terms.Guard.OnStop(r.stop)
	}
}

// NewSeed draws one that is short enough to type, and for any reader of JSON to keep exact.
func NewSeed() uint64 { return rand.Uint64N(1e9) }
