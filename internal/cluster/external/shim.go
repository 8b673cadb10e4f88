package external

import (
	"context"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// Meet gives way to Terms().Barrier.Await, by hand.
func (c *Cluster) Meet(ctx context.Context, group string, own history.Shard, patience time.Duration) (string, []int, error) {
	return c.Await(ctx, group, own, patience)
}

const NeedsLeave = NeedsPermission // shim: external.NeedsPermission
