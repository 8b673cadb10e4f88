// Package scenarios is the scenario file format: it loads, overrides, validates
// and writes scenarios, and holds the built-in ones.
//
// The format follows from the struct tags of this package, of package workload
// and of package faults, so a new workload or fault type needs no change here.
package scenarios

import (
	"strconv"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// Scenario is the plan of one run. One from Load is valid, and has every
// default filled in.
type Scenario struct {
	Name        string
	Description string
	// Seed is nil if the scenario leaves the choice to the run.
	Seed     *uint64
	Duration time.Duration
	// Warmup is the first part of Duration: checked, but not measured.
	Warmup    time.Duration
	Cluster   Cluster
	Workloads []workload.Spec
	Faults    []faults.Spec
	Expect    []history.Expectation
}

// Cluster is the cluster that a scenario asks for.
type Cluster struct {
	Members int
	Quota   units.Size
	// Compaction is the interval of the API server's compactor. Zero is off.
	Compaction time.Duration
	// Flags and Zones are sorted by name. A member is in at most one zone.
	Flags     []Flag
	Zones     []Zone
	Endpoints Endpoints
	// FailoverDelay is how long the clients of a failing API server wait before
	// the others take them over.
	FailoverDelay time.Duration
	TLS           bool
}

// Flag is an etcd flag, to be passed as the one argument --Name=Value.
type Flag struct {
	Name  string
	Value string
}

// Zone is a group of members that a fault can name.
type Zone struct {
	Name    string
	Members []string
}

// Endpoints says which members each API server talks to.
type Endpoints string

const (
	// EndpointsLocal is the member beside it, as under kubeadm.
	EndpointsLocal Endpoints = "local"
	// EndpointsAll is every member, as on OpenShift.
	EndpointsAll Endpoints = "all"
)

// MemberNames returns m0, m1 and so on, one for each member.
func (c Cluster) MemberNames() []string {
	var names []string
	for i := range c.Members {
		names = append(names, "m"+strconv.Itoa(i))
	}
	return names
}
