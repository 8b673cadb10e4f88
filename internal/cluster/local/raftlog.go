package local

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

// This file is what a fault needs to leave a member behind the raft log.

const (
	snapshotCountFlag = "snapshot-count"
	catchUpFlag       = "snapshot-catchup-entries"
	// catchUpSince is the first minor version of which every release has catchUpFlag.
	catchUpSince = 6
	// longestReach takes about half a minute to fill.
	longestReach = 250_000
)

// shortenLog gives the cluster's flags, with a short raft log if a fault must outrun it.
// The scenario's own flags win.
func shortenLog(cfg Config, oldestMinor int) []scenarios.Flag {
	flags := slices.Clone(cfg.Settings.Flags)
	if !cfg.Faults.Needs().Has(control.CanFillRaftLog) {
		return flags
	}
	if _, given := tuning.LookUp(flags, snapshotCountFlag); !given {
		flags = append(flags, scenarios.Flag{Name: snapshotCountFlag, Value: "250"})
	}
	if oldestMinor >= catchUpSince && catchUp(flags) == 0 {
		flags = append(flags, scenarios.Flag{Name: catchUpFlag, Value: "250"})
	}
	return flags
}

func catchUp(flags []scenarios.Flag) int64 {
	return max(tuning.Number(flags, catchUpFlag), tuning.Number(flags, tuning.Experimental+catchUpFlag))
}

// logReach is as in control.RaftLog, for one member. At each snapshot, etcd truncates its log
// to the entries for catching up.
func logReach(flags []scenarios.Flag) int {
	const oldSnapshotCount, defaultCatchUp = 100_000, 5000
	within := func(n, unset int64) int { return int(min(max(cmp.Or(n, unset), 0), longestReach)) }
	return within(tuning.Number(flags, snapshotCountFlag), oldSnapshotCount) + within(catchUp(flags), defaultCatchUp)
}

// Reach implements control.RaftLog.
func (c *Cluster) Reach() (entries int) {
	for _, m := range c.voters() {
		entries = max(entries, logReach(m.State().Command.Tuning))
	}
	return entries
}

// Fill implements control.RaftLog. A request for the list of alarms goes through raft,
// and touches no key.
func (c *Cluster) Fill(ctx context.Context, name string, entries int) (int, error) {
	const (
		inFlight = 128
		// A proposal that an election has lost is never answered.
		stallLimit = time.Second
	)
	conn, err := c.probe.Conn(name)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(stallLimit, cancel)
	defer stalled.Stop()
	var sent, applied atomic.Int64
	senders, ctx := errgroup.WithContext(ctx)
	for range min(inFlight, entries) {
		senders.Go(func() error {
			for client := pb.NewMaintenanceClient(conn); sent.Add(1) <= int64(entries); applied.Add(1) {
				if _, err := client.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET}); err != nil {
					return err
				}
				stalled.Reset(stallLimit)
			}
			return nil
		})
	}
	err = senders.Wait()
	return int(applied.Load()), err
}

// Death implements control.RaftLog.
func (c *Cluster) Death() error {
	for _, m := range c.voters() {
		if m.State().Died() {
			return fmt.Errorf("%s has died", m.Name)
		}
	}
	return nil
}
