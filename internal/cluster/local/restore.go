package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster"
)

var (
	_ faults.Snapshots = (*Cluster)(nil)
	_ faults.Restores  = (*Cluster)(nil)
)

// Snapshot implements faults.Snapshots. The file lies on the member's own disk.
func (c *Cluster) Snapshot(ctx context.Context, name string) (*faults.Snapshot, error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	if _, err := m.running(); err != nil {
		return nil, err
	}
	return c.probe.Snapshot(ctx, name, filepath.Dir(m.dir))
}

// Restore implements faults.Restores.
func (c *Cluster) Restore(ctx context.Context, from *faults.Snapshot, bump int64) (touched bool, err error) {
	members := c.current()
	for _, m := range members {
		if !m.down() {
			return false, fmt.Errorf("%s is still running", m.name)
		}
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if bump > 0 {
		// etcdutl counts from the last entry.
		bump += from.Revision - from.LastChange
	}
	var group errgroup.Group
	if runtime.GOOS != "linux" {
		group.SetLimit(1)
	}
	// A new token makes it another cluster, with new IDs for its members.
	token := rand.Text()
	for _, m := range members {
		group.Go(func() error {
			if err := c.seed(m, cluster.DescriptorPath(from.File), token, uint64(bump), true); err != nil {
				return err
			}
			return m.mend()
		})
	}
	return true, group.Wait()
}

func (m *member) down() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fate != nil
}

// held says whether a fault keeps the member from running.
func (m *member) held() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kept
}

// AwaitRestored implements faults.Restores. It does without the members that another
// fault keeps down, unless the rest make no quorum.
func (c *Cluster) AwaitRestored(ctx context.Context) error {
	all := c.current()
	awaited := slices.DeleteFunc(slices.Clone(all), (*member).held)
	if 2*len(awaited) <= len(all) {
		awaited = all
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, m := range awaited {
		group.Go(func() error {
			if err := c.AwaitServing(ctx, m.name); err != nil {
				return fmt.Errorf("%s does not serve: %w", m.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
