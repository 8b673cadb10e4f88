package local

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster/procfs"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/control"
)

// This file passes what faults ask of one member on to its unit or to its certificate.

// Shutdown implements control.Stopper.
func (c *Cluster) Shutdown(ctx context.Context, name string) (string, error) {
	return onMember(c, name, func(m *member) (string, error) { return m.Shutdown(ctx) })
}

// Kill implements control.Processes.
func (c *Cluster) Kill(ctx context.Context, name string) (string, error) {
	return onMember(c, name, func(m *member) (string, error) { return m.Kill(ctx) })
}

// Restart implements control.Processes.
func (c *Cluster) Restart(_ context.Context, name string) error {
	return c.withMember(name, (*member).Start)
}

// Pause implements control.Processes.
func (c *Cluster) Pause(ctx context.Context, name string) (string, error) {
	return onMember(c, name, func(m *member) (string, error) { return m.Pause(ctx) })
}

// Resume implements control.Processes.
func (c *Cluster) Resume(_ context.Context, name string) error {
	return c.withMember(name, (*member).Resume)
}

// Throttle implements control.Throttler.
func (c *Cluster) Throttle(name string, share float64) (control.Throttle, error) {
	return onMember(c, name, func(m *member) (control.Throttle, error) { return m.Throttle(share), nil })
}

// ApplyDiskRule implements control.Disks.
func (c *Cluster) ApplyDiskRule(name string, rule control.DiskRule) (control.ActiveDiskRule, error) {
	return onMember(c, name, func(m *member) (control.ActiveDiskRule, error) { return m.ApplyDiskRule(rule) })
}

// DropUnsynced implements control.Disks.
func (c *Cluster) DropUnsynced(name string) (int64, error) {
	return onMember(c, name, (*member).DropUnsynced)
}

// Resident implements control.Memory.
func (c *Cluster) Resident(name string) (int64, error) {
	p, err := c.running(name)
	if err != nil {
		return 0, err
	}
	return procfs.ResidentBytes(p.PID)
}

// MoveLeader implements control.Leadership.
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

// Issue implements control.Certificates.
func (c *Cluster) Issue(name string, expired bool) (string, error) {
	return c.tls.Issue(name, expired)
}

// Handshake implements control.Certificates.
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
