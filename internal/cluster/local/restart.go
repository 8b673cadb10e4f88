package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// This file is what a rolling restart may do to the members' commands.

var _ faults.Restarts = (*Cluster)(nil)

// AwaitServing implements faults.Health.
func (c *Cluster) AwaitServing(ctx context.Context, name string) error {
	m, err := c.member(name)
	if err != nil {
		return err
	}
	if err := m.onceRunning(ctx, func(ctx context.Context) error { return c.probe.AwaitRead(ctx, name, healthKey) }); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.onTrial = false
	return nil
}

// onceRunning is whileAlive for a member that another fault may keep down for a time.
func (m *member) onceRunning(ctx context.Context, do func(context.Context) error) error {
	for {
		switch err := m.whileAlive(ctx, do); {
		case !errors.Is(err, errKilled):
			return err
		case !sleep.For(ctx, operatorPoll):
			return fmt.Errorf("%w (%w)", context.Cause(ctx), err)
		}
	}
}

func (c *Cluster) programFor(m *member, etcd faults.Etcd) program {
	switch etcd {
	case faults.NextEtcd:
		return c.next
	case faults.FirstEtcd:
		return c.program
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.program
}

// ChangeMember implements faults.Restarts.
func (c *Cluster) ChangeMember(name string, change faults.Change) (func(), error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	program := c.programFor(m, change.Etcd)
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.command
	after := command{program: program, changed: append(slices.Clip(m.changed), change.Flags), place: m.place}
	if after.tuning, err = sharedFlags(c.settings, program.minor); err != nil {
		return nil, err
	}
	for _, flags := range after.changed {
		if flags, err = tuning.Translate(flags, program.minor); err != nil {
			return nil, err
		}
		after.tuning = append(after.tuning, flags...)
	}
	m.command, m.onTrial = after, len(change.Flags) > 0 || program.path != before.program.path
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.command = before
	}, nil
}

// downgradesSince is the first minor version from which etcd's downgrade API works.
const downgradesSince = 6

// BeginChange implements faults.Restarts. A member refuses to join a cluster whose
// version is above its own, so that must be lowered first.
func (c *Cluster) BeginChange(ctx context.Context, change faults.Change) (string, error) {
	if change.Etcd == faults.SameEtcd {
		return "", nil
	}
	members := c.current()
	to := c.programFor(members[0], change.Etcd).minor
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
	conn, err := c.probe.Conn(members[0].name)
	if err != nil {
		return "", err
	}
	asking, cancel := context.WithTimeout(ctx, operatorPatience)
	defer cancel()
	for _, action := range []pb.DowngradeRequest_DowngradeAction{pb.DowngradeRequest_VALIDATE, pb.DowngradeRequest_ENABLE} {
		if _, err := pb.NewMaintenanceClient(conn).Downgrade(asking, &pb.DowngradeRequest{Action: action, Version: fmt.Sprintf("3.%d", to)}); err != nil {
			return "", fmt.Errorf("etcd refused the downgrade to 3.%d: %w", to, err)
		}
	}
	return fmt.Sprintf("enabled the downgrade from 3.%d to 3.%d", from, to), c.awaitClusterVersion(ctx, to)
}

func (c *Cluster) oldestMinor() int {
	var minors []int
	for _, m := range c.current() {
		minors = append(minors, c.programFor(m, faults.SameEtcd).minor)
	}
	return slices.Min(minors)
}

// awaitClusterVersion waits until every member has the version, in its files too.
func (c *Cluster) awaitClusterVersion(ctx context.Context, minor int) error {
	want := fmt.Sprintf("3.%d.0", minor)
	return persevere(ctx, operatorPatience, func(ctx context.Context) error {
		for _, m := range c.current() {
			versions, err := c.probe.Versions(ctx, m.name)
			if err != nil {
				return fmt.Errorf("%s does not tell its version: %w", m.name, err)
			}
			if versions.Cluster != want {
				return fmt.Errorf("%s has the cluster version %s, not %s", m.name, versions.Cluster, want)
			}
			if stored, err := minorOf(versions.Storage); err == nil && stored > minor {
				return fmt.Errorf("%s still has the storage version %s", m.name, versions.Storage)
			}
		}
		return nil
	})
}

// ConfirmChange implements faults.Restarts.
func (c *Cluster) ConfirmChange(ctx context.Context, change faults.Change) (string, error) {
	if change.Etcd == faults.SameEtcd {
		return "", nil
	}
	oldest := c.oldestMinor()
	if err := c.awaitClusterVersion(ctx, oldest); err != nil {
		return "", err
	}
	var reports []string
	for _, m := range c.current() {
		identity, err := c.probe.Identify(ctx, m.name)
		if err != nil {
			return "", fmt.Errorf("%s does not tell its version: %w", m.name, err)
		}
		if want := c.programFor(m, faults.SameEtcd).release; identity.Version != want {
			return "", fmt.Errorf("%s reports etcd %s, and its binary is %s", m.name, identity.Version, want)
		}
		reports = append(reports, m.name+" reports "+identity.Version)
	}
	evidence := fmt.Sprintf("%s, and the cluster version is 3.%d", strings.Join(reports, ", "), oldest)
	if c.next.release == c.program.release && change.Etcd == faults.NextEtcd {
		c.rec.Append(&history.Notice{Time: c.rec.Now(), ID: "same-etcd", Text: fmt.Sprintf(
			"Both binaries are the same release, etcd %s, so this was a restart and no upgrade. Name them with --etcd OLD --next-etcd NEW.", c.next.release)})
	}
	return evidence, nil
}

const (
	// operatorPatience is how long a step is tried that etcd allows only after a while.
	operatorPatience = time.Minute
	operatorPoll     = 50 * time.Millisecond
	// attemptLimit is above etcd's own for a request.
	attemptLimit = 10 * time.Second
)

// persevere repeats an attempt until it succeeds. After the limit it gives the last error
// that was not of its own making.
func persevere(ctx context.Context, limit time.Duration, attempt func(context.Context) error) (last error) {
	for began := time.Now(); ; {
		trying, cancel := context.WithTimeout(ctx, attemptLimit)
		err := attempt(trying)
		cancel()
		if err == nil {
			return nil
		} else if last == nil || ctx.Err() == nil {
			last = err
		}
		if time.Since(began) > limit || !sleep.For(ctx, operatorPoll) {
			return fmt.Errorf("after %v: %w", time.Since(began).Round(100*time.Millisecond), last)
		}
	}
}
