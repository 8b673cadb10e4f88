package external

import (
	"context"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
)

// Meet gives way to Terms().Barrier.Await, by hand.
func (c *Cluster) Meet(ctx context.Context, group string, own history.Shard, patience time.Duration) (string, []int, error) {
	return c.Await(ctx, group, own, patience)
}

const NeedsLeave = NeedsPermission // shim: external.NeedsPermission

// Target gives way to Offers, by hand.
var Target = cluster.Target{Name: "a running cluster (--endpoints)", Can: func(f faults.Spec) bool { return Offers.Has(f.Needs()) }}

var ReachOne = ProbeFirst // shim: external.ProbeFirst
