package local

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/local/dbfile"
	"github.com/etcdbench/etcdbench/scenarios"
)

// preloaded is what the members' first database held. The zero value is nothing.
type preloaded struct {
	contents dbfile.Contents
	snapshot bool
	// ready is when the members' folders were filled.
	ready time.Time
	// started is how long the members then took to serve.
	started time.Duration
}

// preload fills the members' folders before they first start.
func (c *Cluster) preload(ctx context.Context, cfg Config) error {
	plan := cfg.Settings.Preload
	if plan == (scenarios.Preload{}) {
		return nil
	}
	source, err := openPreload(ctx, plan, c.members[0].Dir)
	if err != nil {
		return fmt.Errorf("cluster.preload: %w", err)
	}
	defer source.Close()

	token := rand.Text()
	err = forEach(ctx, c.members, "preloading member %s", func(ctx context.Context, m *member) error {
		return c.plant(ctx, m, source, token)
	})
	c.preloaded = preloaded{contents: source.Contents, snapshot: plan.Snapshot != "", ready: time.Now()}
	return err
}

func openPreload(ctx context.Context, plan scenarios.Preload, scratch string) (*dbfile.File, error) {
	if plan.Snapshot != "" {
		return dbfile.OpenSnapshot(ctx, plan.Snapshot)
	}
	return dbfile.UserCache().Open(ctx, dbfile.RecipeOf(plan), scratch)
}

// plant gives a member a private copy of a database. A restore would read the whole
// of it four times and could not be interrupted, so an empty one is restored, and
// the copy takes its place and its identity.
func (c *Cluster) plant(ctx context.Context, m *member, source *dbfile.File, token string) error {
	// It lies beside the member's folder, which a restore wants empty.
	empty := m.Dir + ".empty"
	defer func() { _ = os.Remove(empty) }()
	if err := dbfile.Empty(empty); err != nil {
		return err
	}
	if err := c.seed(m, empty, token, 0, false); err != nil {
		return err
	}
	db := filepath.Join(m.Files(), "snap", "db")
	if err := source.CopyTo(ctx, db+".preload"); err != nil {
		return err
	}
	if err := dbfile.Adopt(db+".preload", db); err != nil {
		return err
	}
	return os.Rename(db+".preload", db)
}

// allowance is the time that members get to load the database, on top of the usual.
func (p preloaded) allowance() time.Duration {
	const bytesPerSecond, keysPerSecond = 20 << 20, 20_000
	return time.Duration(p.contents.Size/bytesPerSecond+p.contents.Keys/keysPerSecond) * time.Second
}

// describe says what a preload means for the run.
func (p preloaded) describe(c *history.Cluster) {
	if p.ready.IsZero() {
		return
	}
	c.Prefix, c.Shared = p.contents.FreePrefix, p.contents.Leases > 0
	c.Preload = &history.Preload{
		Snapshot: p.snapshot, Size: p.contents.Size, Keys: p.contents.Keys, Registry: p.contents.Registry,
		Leases: p.contents.Leases, Started: p.started,
	}
}
