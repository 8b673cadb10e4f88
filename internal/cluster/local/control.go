package local

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
)

// This file is what faults may do to the members' processes.

// Target describes local clusters.
var Target = cluster.Target{
	Name: "a local cluster (the default, or --etcd PATH)",
	Can: func(fault faults.Spec) bool {
		return fault.Needs()&faults.NeedResidency == 0 || runtime.GOOS == "linux"
	},
}

// Shutdown implements faults.Stopper.
func (c *Cluster) Shutdown(ctx context.Context, name string) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	return m.shutdown(ctx)
}

// Resident implements faults.Residency.
func (c *Cluster) Resident(name string) (int64, error) {
	p, err := c.running(name)
	if err != nil {
		return 0, err
	}
	return cluster.ResidentBytes(p.pid)
}

// MoveLeader implements faults.Leadership.
func (c *Cluster) MoveLeader(ctx context.Context, leader, to string) (string, error) {
	for _, name := range []string{leader, to} {
		if _, err := c.running(name); err != nil {
			return "", fmt.Errorf("%s does not run: %w", name, err)
		}
	}
	// raft abandons a hand-over after one election timeout, and etcd then never answers.
	if timeout := tuning.Number(c.settings.Flags, "election-timeout"); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Second+5*time.Duration(timeout)*time.Millisecond)
		defer cancel()
	}
	return c.probe.MoveLeader(ctx, leader, to)
}

// Kill implements faults.Processes.
func (c *Cluster) Kill(ctx context.Context, name string) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	return m.kill(ctx)
}

// Restart implements faults.Processes.
func (c *Cluster) Restart(_ context.Context, name string) error {
	m, err := c.member(name)
	if err != nil {
		return err
	}
	return m.start()
}

// Pause implements faults.Processes.
func (c *Cluster) Pause(ctx context.Context, name string) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	return m.pause(ctx)
}

// Resume implements faults.Processes.
func (c *Cluster) Resume(_ context.Context, name string) error {
	m, err := c.member(name)
	if err != nil {
		return err
	}
	return m.resume()
}
