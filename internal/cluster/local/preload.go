package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/dbfile"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/scenarios"
)

// preload fills the members' directories before they first start.
func (c *Cluster) preload(ctx context.Context, cfg Config) error {
	if cfg.Population != nil {
		return c.populate(ctx, cfg.Population)
	}
	source, err := c.openPreload(ctx, cfg.Settings.Preload)
	if err != nil {
		return fmt.Errorf("cluster.preload: %w", err)
	}
	room := int64(cfg.Settings.Quota)
	if source != nil {
		defer source.Close()
		room -= source.Size
	} else if cfg.SteadyState == nil {
		return nil
	}
	// The free pages must not be what fills the quota.
	scatter := min(cfg.Scatter, room*3/4)
	token := rand.Text()
	// The syncs at the end may take longer than all the copying, so there is nothing to count.
	defer progress.Begin(ctx, "preloading the members' databases").End()
	var padding atomic.Int64
	err = forEach(ctx, c.voters(), "preloading member %s", func(ctx context.Context, m *member) error {
		db, err := c.preloadMember(ctx, m, source, token)
		if err != nil || scatter <= 0 {
			return err
		}
		kept, err := dbfile.Scatter(ctx, db, scatter)
		padding.Store(kept)
		return err
	})
	if cfg.SteadyState != nil {
		steady := *cfg.SteadyState
		steady.Padding = padding.Load()
		steady.Free = max(scatter-steady.Padding, 0)
		c.described.SteadyState = &steady
	}
	return err
}

// openPreload gives nil for an empty database.
func (c *Cluster) openPreload(ctx context.Context, plan scenarios.Preload) (source *dbfile.File, err error) {
	defer progress.Begin(ctx, "preparing the database to preload").End()
	if plan.Snapshot != "" {
		source, err = dbfile.OpenSnapshot(ctx, plan.Snapshot)
	} else if plan.Size > 0 {
		source, err = dbfile.UserCache().Open(ctx, dbfile.RecipeOf(plan), c.members[0].Dir)
	}
	if source == nil {
		return nil, err
	}
	c.described.Prefix = source.FreePrefix
	c.described.Shared = source.Leases > 0
	c.described.Preload = &history.Preload{
		Snapshot: plan.Snapshot != "", Size: source.Size, Keys: source.Keys, Registry: source.Registry, Leases: source.Leases,
	}
	return source, nil
}

// preloadMember gives a member a private copy of a database, which may be nil, and returns its
// path. A restore would read the whole of it four times and could not be interrupted, so an
// empty one is restored, and the copy takes its place and its identity.
func (c *Cluster) preloadMember(ctx context.Context, m *member, source *dbfile.File, token string) (string, error) {
	// It lies beside the member's directory, which a restore wants empty.
	empty := m.Dir + ".empty"
	defer func() { _ = os.Remove(empty) }()
	if err := dbfile.Empty(empty); err != nil {
		return "", err
	}
	db := filepath.Join(m.MemberDir(), "snap", "db")
	if err := c.restoreMember(m, empty, token, 0, false); err != nil || source == nil {
		return db, err
	}
	if err := source.CopyTo(ctx, db+".preload"); err != nil {
		return "", err
	}
	if err := dbfile.Adopt(db+".preload", db); err != nil {
		return "", err
	}
	return db, os.Rename(db+".preload", db)
}

// loadTime is the time that members get to load the database, on top of the usual.
func (c *Cluster) loadTime(population cluster.Population) time.Duration {
	const bytesPerSecond, keysPerSecond = 20 << 20, 20_000
	var size, keys int64
	if p := c.described.Preload; p != nil {
		size, keys = p.Size, p.Keys
	} else if population != nil {
		size, keys = c.described.Quota, population.Keys()
	}
	return time.Duration(size/bytesPerSecond+keys/keysPerSecond) * time.Second
}
