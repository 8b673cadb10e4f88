package external

import (
	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster"
)

// Target gives way to Offers, by hand.
var Target = cluster.Target{Name: "a running cluster (--endpoints)", Can: func(f faults.Spec) bool { return Offers.Has(f.Needs()) }}

var ReachOne = ProbeFirst // shim: external.ProbeFirst
