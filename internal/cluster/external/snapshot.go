package external

import (
	"context"

	"github.com/etcdbench/etcdbench/internal/control"
)

var _ control.Snapshots = (*Cluster)(nil)

// Snapshot implements control.Snapshots.
func (c *Cluster) Snapshot(ctx context.Context, member string) (*control.Snapshot, error) {
	return c.probe.Snapshot(ctx, member, "")
}
