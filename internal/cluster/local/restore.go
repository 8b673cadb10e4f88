package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/dbfile"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

// This file gives members a database: a fault's snapshot, or a preload before they first start.

// Snapshot implements control.Snapshots. The file lies on the member's own disk.
func (c *Cluster) Snapshot(ctx context.Context, name string) (*control.Snapshot, error) {
	return onMember(c, name, func(m *member) (*control.Snapshot, error) {
		if _, err := m.Running(); err != nil {
			return nil, err
		}
		return c.probe.Snapshot(ctx, name, filepath.Dir(m.Dir))
	})
}

// Restore implements control.Restores.
func (c *Cluster) Restore(ctx context.Context, from *control.Snapshot, bump int64) (touched bool, err error) {
	members := c.voters()
	for _, m := range members {
		if m.State().Down == nil {
			return false, fmt.Errorf("%s is still running", m.Name)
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
			if err := c.restoreMember(m, cluster.DescriptorPath(from.File), token, uint64(bump), true); err != nil {
				return err
			}
			return m.clearDamage()
		})
	}
	return true, group.Wait()
}

// AwaitRestored implements control.Restores. It does without the members that another
// fault keeps down, unless the rest make no quorum.
func (c *Cluster) AwaitRestored(ctx context.Context) error {
	all := c.voters()
	awaited := slices.DeleteFunc(slices.Clone(all), func(m *member) bool { return m.State().KeptDown })
	if 2*len(awaited) <= len(all) {
		awaited = all
	}
	return forEach(ctx, awaited, "%s does not serve", func(ctx context.Context, m *member) error {
		return c.AwaitServing(ctx, m.Name)
	})
}

// restoreMember replaces the data of a member that does not run with a database file, as
// etcdutl snapshot restore does. All members of a cluster get the same token.
func (c *Cluster) restoreMember(m *member, file, token string, bump uint64, hashed bool) error {
	if err := m.Erase(); err != nil {
		return err
	}
	err := snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: file, SkipHashCheck: !hashed, Name: m.Name, OutputDataDir: m.Dir,
		PeerURLs: []string{c.urls(m).advertised}, InitialCluster: c.initialCluster(c.voters()), InitialClusterToken: token,
		RevisionBump: bump, MarkCompacted: bump > 0,
	})
	if err != nil {
		return fmt.Errorf("restoring %s: %w", m.Name, err)
	}
	return nil
}

// preload fills the members' directories before they first start.
func (c *Cluster) preload(ctx context.Context, plan scenarios.Preload) (err error) {
	if plan == (scenarios.Preload{}) {
		return nil
	}
	var source *dbfile.File
	if plan.Snapshot != "" {
		source, err = dbfile.OpenSnapshot(ctx, plan.Snapshot)
	} else {
		source, err = dbfile.UserCache().Open(ctx, dbfile.RecipeOf(plan), c.members[0].Dir)
	}
	if err != nil {
		return fmt.Errorf("cluster.preload: %w", err)
	}
	defer source.Close()

	c.described.Prefix = source.FreePrefix
	c.described.Shared = source.Leases > 0
	c.described.Preload = &history.Preload{
		Snapshot: plan.Snapshot != "", Size: source.Size, Keys: source.Keys, Registry: source.Registry, Leases: source.Leases,
	}
	token := rand.Text()
	return forEach(ctx, c.voters(), "preloading member %s", func(ctx context.Context, m *member) error {
		return c.preloadMember(ctx, m, source, token)
	})
}

// preloadMember gives a member a private copy of a database. A restore would read the whole
// of it four times and could not be interrupted, so an empty one is restored, and
// the copy takes its place and its identity.
func (c *Cluster) preloadMember(ctx context.Context, m *member, source *dbfile.File, token string) error {
	// It lies beside the member's directory, which a restore wants empty.
	empty := m.Dir + ".empty"
	defer func() { _ = os.Remove(empty) }()
	if err := dbfile.Empty(empty); err != nil {
		return err
	}
	if err := c.restoreMember(m, empty, token, 0, false); err != nil {
		return err
	}
	db := filepath.Join(m.MemberDir(), "snap", "db")
	if err := source.CopyTo(ctx, db+".preload"); err != nil {
		return err
	}
	if err := dbfile.Adopt(db+".preload", db); err != nil {
		return err
	}
	return os.Rename(db+".preload", db)
}

// loadTime is the time that members get to load the database, on top of the usual.
func loadTime(p *history.Preload) time.Duration {
	const bytesPerSecond, keysPerSecond = 20 << 20, 20_000
	if p == nil {
		return 0
	}
	return time.Duration(p.Size/bytesPerSecond+p.Keys/keysPerSecond) * time.Second
}
