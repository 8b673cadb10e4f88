// Package scenarios is the scenario file format: it loads, overrides, validates and writes
// scenarios, and holds the built-in ones.
//
// Load parses a file into a tree that knows where each value was written. A variant and the
// overrides edit that tree, so their values get every check that the file's do. The tree is then
// decoded into a Scenario, and last come the checks across fields. Loading goes on after a
// problem, and reports each once, at its line.
//
// The format follows from the struct tags of this package, of package workload and of package
// faults, so a new workload or fault type needs no change here. Each Go type has a form, which
// decodes it, encodes it and gives its JSON Schema; form.go lists the tags and the forms.
//
// A new built-in is one file, in the directory below builtin that has its question.
package scenarios

import (
	"slices"
	"strconv"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// Scenario is the plan of one run. One from Load is valid, and has every
// default filled in.
type Scenario struct {
	Name        string `yaml:"name" doc:"Names the run and its result folder. The default is the file's name."`
	Description string `yaml:"description" doc:"What the run finds out, in a line."`
	Question    string `yaml:"question" doc:"The wider question that it belongs to, by which etcdbench list groups the built-ins."`
	Variant     string `yaml:"variant" doc:"The variant to run without --variant. In a file that has no variants, the one from which it was resolved."`
	// Seed is nil if the scenario leaves the choice to the run.
	Seed     *uint64       `yaml:"seed" doc:"The same seed plans the same traffic and faults. By default each run draws a new one."`
	Duration time.Duration `yaml:"duration" required:"true" min:"100ms" max:"720h" doc:"How long the load lasts."`
	// Warmup is the first part of Duration: checked, but not measured.
	Warmup time.Duration `yaml:"warmup" doc:"The first part of duration, which is checked but left out of the metrics."`
	// Drain is zero if each operation has its whole deadline.
	Drain     time.Duration         `yaml:"drain" zero:"off" min:"10ms" max:"1h" doc:"How long operations may go on after the load, or off for their whole deadlines. The rest count as errors."`
	Cluster   Cluster               `yaml:"cluster" doc:"The cluster to start."`
	Workloads []workload.Spec       `yaml:"workloads" required:"true" doc:"The traffic."`
	Faults    []faults.Spec         `yaml:"faults" doc:"What goes wrong, and when."`
	Expect    []history.Expectation `yaml:"expect" doc:"Bounds on metrics. The run fails if one does not hold. Without this field it gets the defaults, and with [] none."`
}

// FaultEnv is what the scenario's faults must fit into, on the cluster that it asks for.
func (s *Scenario) FaultEnv() faults.Env {
	env := faults.Env{
		Duration: s.Duration, Faults: s.Faults, Members: s.Cluster.MemberNames(), Zones: slices.Clone(s.Cluster.Zones),
		AllEndpoints: s.Cluster.Endpoints.Many(), TLS: s.Cluster.TLS,
	}
	for _, w := range s.Workloads {
		if w.HasNamespace() {
			env.Workloads = append(env.Workloads, w.Name)
		}
	}
	return env
}

// Cluster is the cluster that a scenario asks for.
type Cluster struct {
	Members int        `yaml:"members" min:"1" max:"7" doc:"How many members there are. Their names are m0, m1 and so on."`
	Quota   units.Size `yaml:"quota" min:"64KiB" max:"1TiB" doc:"The size of a member's database at which etcd refuses writes."`
	// Compaction is the interval of the API server's compactor. Zero is off.
	Compaction time.Duration `yaml:"compaction" zero:"off" min:"100ms" doc:"How often the API server compacts, or off."`
	// Flags and Zones are sorted by name. A member is in at most one zone.
	Flags     []Flag    `yaml:"flags" doc:"etcd flags for every member, without their dashes. None may name an address or a path."`
	Zones     []Zone    `yaml:"zones" doc:"Named groups of members, which a fault can hit together."`
	Endpoints Endpoints `yaml:"endpoints" enum:"local,all,healthy" doc:"Whom each API server talks to: the member beside it, as under kubeadm; every member, as on OpenShift; or every member that passes gRPC health checks."`
	// FailoverDelay is how long the clients of a failing API server wait before
	// the others take them over.
	FailoverDelay time.Duration `yaml:"failover-delay" max:"720h" doc:"How long the clients of a failing API server wait before the others take them over."`
	// AfterOutage and Encryption are empty for their defaults.
	AfterOutage string  `yaml:"after-outage" enum:"resume,relist" doc:"What the imitated API servers and the workloads' watchers do when a watch breaks: resume it, which is the default, or list again as after a restart."`
	Encryption  string  `yaml:"encryption" enum:"none,aescbc,aesgcm,secretbox,kms" doc:"The provider with which the API servers encrypt every value. The default is none."`
	TLS         bool    `yaml:"tls" doc:"Mutual TLS for clients and peers, from a CA made for the run. With a snapshot as the preload, the default is true."`
	Auth        bool    `yaml:"auth" doc:"Turns on etcd's authentication. The load runs as a user with rights to the keys, and maintenance as root."`
	Preload     Preload `yaml:"preload" doc:"What the database holds when the members first start."`
	// Events is nil if events stay with everything else.
	Events *EventsCluster `yaml:"events" doc:"Gives events an etcd of their own, as the API server's --etcd-servers-overrides does."`
}

// formatVersion is the latest version of the file format.
const formatVersion = 1

// document is the top level of a file.
type document struct {
	Version  int `yaml:"version" doc:"The version of this file format."`
	Scenario `yaml:",inline"`
	Variants []Variant `yaml:"variants" doc:"Named changes to the scenario, for --variant."`
}

func defaults() *document {
	return &document{Version: formatVersion, Scenario: Scenario{Cluster: Cluster{
		Members:       3,
		Quota:         2 * units.GiB,
		Compaction:    5 * time.Minute,
		Endpoints:     EndpointsLocal,
		FailoverDelay: time.Second,
	}}}
}

// Flag is an etcd flag, to be passed as the one argument --Name=Value.
type Flag = control.Flag

// Zone is a group of members that a fault can name.
type Zone = control.Zone

// Endpoints says which members each API server talks to.
type Endpoints string

const (
	// EndpointsLocal is the member beside it, as under kubeadm.
	EndpointsLocal Endpoints = "local"
	// EndpointsAll is every member, as on OpenShift.
	EndpointsAll Endpoints = "all"
	// EndpointsHealthy is every member that passes gRPC health checks.
	EndpointsHealthy Endpoints = "healthy"
)

// Many says whether an API server talks to more than the member beside it.
func (e Endpoints) Many() bool { return e == EndpointsAll || e == EndpointsHealthy }

// Provider is the provider that encrypts values, or empty if none does.
func (c Cluster) Provider() string {
	if c.Encryption == "none" {
		return ""
	}
	return c.Encryption
}

// MemberNames returns m0, m1 and so on, one for each member.
func (c Cluster) MemberNames() []string {
	var names []string
	for i := range c.Members {
		names = append(names, "m"+strconv.Itoa(i))
	}
	return names
}
