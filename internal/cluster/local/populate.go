package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/dbfile"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
)

// TakesPopulation says whether Config.Population leaves the members as its writes would have, once
// 5,000 more have filled their raft log. Before etcd 3.6 they keep many more entries in memory.
func TakesPopulation(cfg Config) bool {
	tuned := slices.ContainsFunc(cfg.Settings.Flags, func(f scenarios.Flag) bool {
		return strings.HasSuffix(f.Name, catchUpFlag) || f.Name == "max-request-bytes"
	})
	if preload := cfg.Settings.Preload; tuned || preload.Snapshot != "" || preload.Size > 0 || cfg.SteadyState != nil {
		return false
	}
	program, err := etcdbin.Find(cfg.Binary, "--etcd")
	return err == nil && program.Minor >= 6
}

// populate puts the keys into each member's file. They start as after a restore, so one that joins
// later gets a snapshot, and not a raft log that lacks the keys.
func (c *Cluster) populate(ctx context.Context, keys cluster.Population) error {
	members, token := c.voters(), rand.Text()
	task := progress.Count(ctx, "preloading the starting population", keys.Keys()*int64(len(members)))
	defer task.End()
	err := forEach(ctx, members, "preloading member %s", func(ctx context.Context, m *member) error {
		db, err := c.preloadMember(ctx, m, nil, token)
		if err != nil {
			return err
		}
		return dbfile.Populate(ctx, db, keys.All, c.described.Quota, task)
	})
	if errors.Is(err, dbfile.ErrTooLarge) {
		return fmt.Errorf("the starting population does not fit into the quota of %s; raise cluster.quota, "+
			"or start with fewer objects", units.Size(c.described.Quota))
	}
	return err
}
