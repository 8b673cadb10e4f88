package external

import (
	"context"

	"github.com/etcdbench/etcdbench/faults"
)

var _ faults.Snapshots = (*Cluster)(nil)

// Snapshot implements faults.Snapshots.
func (c *Cluster) Snapshot(ctx context.Context, member string) (*faults.Snapshot, error) {
	return c.probe.Snapshot(ctx, member, "")
}
