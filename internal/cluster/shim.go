package cluster

import (
	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster/procfs"
	"github.com/etcdbench/etcdbench/internal/control"
)

var OwnUsage = procfs.OwnUsage   // shim: procfs.OwnUsage
type ControlPlane = APIServerSet // shim: cluster.APIServerSet
type Member = control.Member     // shim: control.Member

// Target gives way to each target's Offers, by hand.
type Target struct {
	Name string
	Can  func(faults.Spec) bool
}
