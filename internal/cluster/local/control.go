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

// This file passes what faults ask of one member on to its unit or to its certificate.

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
	return m.Shutdown(ctx)
}

// Resident implements faults.Residency.
func (c *Cluster) Resident(name string) (int64, error) {
	p, err := c.running(name)
	if err != nil {
		return 0, err
	}
	return cluster.ResidentBytes(p.PID)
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
	return m.Kill(ctx)
}

// Restart implements faults.Processes.
func (c *Cluster) Restart(_ context.Context, name string) error {
	m, err := c.member(name)
	if err != nil {
		return err
	}
	return m.Start()
}

// Pause implements faults.Processes.
func (c *Cluster) Pause(ctx context.Context, name string) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	return m.Pause(ctx)
}

// Resume implements faults.Processes.
func (c *Cluster) Resume(_ context.Context, name string) error {
	m, err := c.member(name)
	if err != nil {
		return err
	}
	return m.Resume()
}

// Throttle implements faults.Throttler.
func (c *Cluster) Throttle(name string, share float64) (faults.Throttle, error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	return m.Throttle(share), nil
}

// Impair implements faults.Disks.
func (c *Cluster) Impair(name string, rule faults.DiskRule) (faults.Impairment, error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	return m.Impair(rule)
}

// DropUnsynced implements faults.Disks.
func (c *Cluster) DropUnsynced(name string) (int64, error) {
	m, err := c.member(name)
	if err != nil {
		return 0, err
	}
	return m.DropUnsynced()
}

// Issue implements faults.Certificates.
func (c *Cluster) Issue(name string, expired bool) (string, error) {
	return c.tls.Issue(name, expired)
}

// Handshake implements faults.Certificates.
func (c *Cluster) Handshake(ctx context.Context, name string) (string, bool, error) {
	m, err := c.member(name)
	if err != nil {
		return "", false, err
	}
	serial, expired, err := c.tls.Handshake(ctx, m.client)
	if err != nil {
		return "", false, err
	}
	toPeers, _, err := c.tls.Handshake(ctx, m.peer)
	if err == nil && toPeers != serial {
		err = fmt.Errorf("it shows clients the serial %s, and peers %s", serial, toPeers)
	}
	return serial, expired, err
}
