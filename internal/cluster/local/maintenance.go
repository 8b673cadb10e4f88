package local

import (
	"context"

	"github.com/etcdbench/etcdbench/faults"
)

var _ faults.Maintenance = (*Cluster)(nil)

// AwaitCompaction implements faults.Maintenance.
func (c *Cluster) AwaitCompaction(ctx context.Context, member string, revision int64) error {
	return c.probe.AwaitCompaction(ctx, member, revision)
}

// Defragment implements faults.Maintenance.
func (c *Cluster) Defragment(ctx context.Context, member string) error {
	return c.probe.Defragment(ctx, member)
}

// Disarm implements faults.Maintenance.
func (c *Cluster) Disarm(ctx context.Context, member string) ([]string, error) {
	return c.probe.Disarm(ctx, member)
}
