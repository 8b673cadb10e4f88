package workload

import (
	"crypto/tls"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/load"
	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
	"github.com/etcdbench/etcdbench/internal/load/pace"
)

type Pace = pace.Pace                // shim: pace.Pace
type Point = pace.Point              // shim: pace.Point
type Load = load.Load                // shim: load.Load
type Member = control.Member         // shim: control.Member
type ControlPlane = load.RealServers // shim: load.RealServers
type APIServer = kubeclient.Server   // shim: kubeclient.Server

type Config struct { // shim: load.Config
	Workloads                        []Spec
	Duration, Drain                  time.Duration
	Seed                             uint64
	Shard                            history.Shard
	Members                          []Member
	AllEndpoints, SkipUnhealthy      bool
	Route                            func(beside, member string) string
	FailoverDelay, Compaction        time.Duration
	Guest, Gated, Maintenance        bool
	Halt                             func(error)
	Encryption                       string
	Relist                           bool
	ControlPlane                     *ControlPlane
	Prefix                           string
	TLS                              *tls.Config
	User, Password, Token, RootToken string
	FirstLease                       int64
	Admit                            func(key, value int, mayCreate bool) (done func(), err error)
}

func Connect(c Config, rec history.Recorder) (*Load, error) { // shim: load.Connect
	config := load.Config{
		Duration: c.Duration, Drain: c.Drain, Seed: c.Seed, Shard: c.Shard, Members: c.Members,
		AllEndpoints: c.AllEndpoints, SkipUnhealthy: c.SkipUnhealthy, Route: c.Route, FailoverDelay: c.FailoverDelay,
		Compaction: c.Compaction, Guest: c.Guest, Gated: c.Gated, Maintenance: c.Maintenance, Halt: c.Halt,
		Encryption: c.Encryption, Relist: c.Relist, RealServers: c.ControlPlane, Prefix: c.Prefix, TLS: c.TLS,
		User: c.User, Password: c.Password, Token: c.Token, RootToken: c.RootToken, FirstLease: c.FirstLease, Admit: c.Admit,
	}
	for _, spec := range c.Workloads {
		config.Workloads = append(config.Workloads, spec.Plan(c.Duration))
	}
	return load.Connect(config, rec)
}
