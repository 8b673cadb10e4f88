package kind

import (
	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/engine"
)

type Engine = engine.Engine  // shim: engine.Engine
var FindEngine = engine.Find // shim: engine.Find
// Target gives way to Offers, by hand.
var Target = cluster.Target{Name: "a kind cluster (--kind)", Can: func(f faults.Spec) bool { return Offers.Has(f.Needs()) }}
