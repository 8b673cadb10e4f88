package kind

import (
	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/engine"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/provision"
)

type Engine = engine.Engine                   // shim: engine.Engine
type Blueprint = provision.ClusterFile        // shim: provision.ClusterFile
var FindEngine = engine.Find                  // shim: engine.Find
var ReadBlueprint = provision.ReadClusterFile // shim: provision.ReadClusterFile

// Target gives way to Offers, by hand.
var Target = cluster.Target{Name: "a kind cluster (--kind)", Can: func(f faults.Spec) bool { return Offers.Has(f.Needs()) }}
