package local

import (
	"context"
	"fmt"
	"math"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/control"
)

// This file is what a rolling restart may do to the members' commands.

// AwaitServing implements control.Health.
func (c *Cluster) AwaitServing(ctx context.Context, name string) error {
	m, err := c.member(name)
	if err != nil {
		return err
	}
	if err := m.OnceRunning(ctx, func(ctx context.Context) error { return c.awaitRead(ctx, m) }); err != nil {
		return err
	}
	m.Served()
	return nil
}

func (c *Cluster) programFor(m *member, etcd control.Etcd) etcdbin.Program {
	if etcd == control.SameEtcd {
		return m.State().Command.Program
	}
	return c.programs[etcd]
}

// ChangeMember implements control.Restarts.
func (c *Cluster) ChangeMember(name string, change control.Change) (func(), error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	program := c.programFor(m, change.Etcd)
	base, err := sharedFlags(c.settings, program.Minor)
	if err != nil {
		return nil, err
	}
	return m.Change(program, base, change.Flags)
}

// downgradesSince is the first minor version from which etcd's downgrade API works.
const downgradesSince = 6

// BeginChange implements control.Restarts. A member refuses to join a cluster whose
// version is above its own, so that must be lowered first.
func (c *Cluster) BeginChange(ctx context.Context, change control.Change) (string, error) {
	if change.Etcd == control.SameEtcd {
		return "", nil
	}
	members := c.voters()
	to := c.programFor(members[0], change.Etcd).Minor
	// The cluster's version follows its oldest member within seconds.
	from := c.oldestMinor()
	if from <= to {
		return "", nil
	} else if from < downgradesSince {
		return fmt.Sprintf("etcd 3.%d has no downgrade API that works", from), nil
	}
	if err := c.awaitClusterVersion(ctx, from); err != nil {
		return "", err
	}
	conn, err := c.probe.Conn(members[0].Name)
	if err != nil {
		return "", err
	}
	asking, cancel := context.WithTimeout(ctx, retryLimit)
	defer cancel()
	for _, action := range []pb.DowngradeRequest_DowngradeAction{pb.DowngradeRequest_VALIDATE, pb.DowngradeRequest_ENABLE} {
		request := &pb.DowngradeRequest{Action: action, Version: fmt.Sprintf("3.%d", to)}
		if _, err := pb.NewMaintenanceClient(conn).Downgrade(asking, request); err != nil {
			return "", fmt.Errorf("etcd refused the downgrade to 3.%d: %w", to, err)
		}
	}
	return fmt.Sprintf("enabled the downgrade from 3.%d to 3.%d", from, to), c.awaitClusterVersion(ctx, to)
}

func (c *Cluster) oldestMinor() int {
	oldest := math.MaxInt
	for _, m := range c.voters() {
		oldest = min(oldest, m.State().Command.Program.Minor)
	}
	return oldest
}

// awaitClusterVersion waits until every member has the version, in its files too.
func (c *Cluster) awaitClusterVersion(ctx context.Context, minor int) error {
	want := fmt.Sprintf("3.%d.0", minor)
	return retry(ctx, retryLimit, func(ctx context.Context) error {
		for _, m := range c.voters() {
			versions, err := c.probe.Versions(ctx, m.Name)
			if err != nil {
				return fmt.Errorf("%s does not tell its version: %w", m.Name, err)
			}
			if versions.Cluster != want {
				return fmt.Errorf("%s has the cluster version %s, not %s", m.Name, versions.Cluster, want)
			}
			if stored, err := etcdbin.MinorOf(versions.Storage); err == nil && stored > minor {
				return fmt.Errorf("%s still has the storage version %s", m.Name, versions.Storage)
			}
		}
		return nil
	})
}

// ConfirmChange implements control.Restarts.
func (c *Cluster) ConfirmChange(ctx context.Context, change control.Change) (string, error) {
	if change.Etcd == control.SameEtcd {
		return "", nil
	}
	oldest := c.oldestMinor()
	if err := c.awaitClusterVersion(ctx, oldest); err != nil {
		return "", err
	}
	var reports []string
	for _, m := range c.voters() {
		identity, err := c.probe.Identify(ctx, m.Name)
		if err != nil {
			return "", fmt.Errorf("%s does not tell its version: %w", m.Name, err)
		}
		if want := m.State().Command.Program.Release; identity.Version != want {
			return "", fmt.Errorf("%s reports etcd %s, and its binary is %s", m.Name, identity.Version, want)
		}
		reports = append(reports, m.Name+" reports "+identity.Version)
	}
	evidence := fmt.Sprintf("%s, and the cluster version is 3.%d", strings.Join(reports, ", "), oldest)
	release := c.programs[control.NextEtcd].Release
	if release == c.programs[control.FirstEtcd].Release && change.Etcd == control.NextEtcd {
		c.rec.Append(&history.Notice{Time: c.rec.Now(), ID: "same-etcd", Text: fmt.Sprintf(
			"Both binaries are the same release, etcd %s, so this was a restart and no upgrade. Name them with --etcd OLD --next-etcd NEW.", release)})
	}
	return evidence, nil
}
