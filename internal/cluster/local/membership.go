package local

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/status"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/supervisor"
	"github.com/etcdbench/etcdbench/scenarios"
)

// This file is what faults may do to the list of members. It knows a member by its
// peer URL, since the ID changes with a replacement or a restore.

// joining tells a member without data that its cluster exists.
var joining = scenarios.Flag{Name: "initial-cluster-state", Value: "existing"}

// AwaitQuorumWithout implements control.Membership.
func (c *Cluster) AwaitQuorumWithout(ctx context.Context, name string) error {
	return retry(ctx, retryLimit, func(ctx context.Context) error {
		members := c.voters()
		others := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.Name == name })
		if serving := c.countServing(ctx, others); serving <= len(members)/2 {
			return fmt.Errorf("%d of the %d others serve, and a quorum is %d", serving, len(others), len(members)/2+1)
		}
		return nil
	})
}

// countServing waits a short while for each member that runs to serve a linearizable
// read, after which that one has applied every change so far.
func (c *Cluster) countServing(ctx context.Context, members []*member) int {
	errs := cluster.Parallel(members, func(m *member) error { return c.awaitAlive(ctx, m, 3*time.Second) })
	return len(slices.DeleteFunc(errs, func(err error) bool { return err != nil }))
}

// RemoveMember implements control.Membership.
func (c *Cluster) RemoveMember(ctx context.Context, name string) error {
	return c.reconfigure(ctx, name, retryLimit,
		func(entry *pb.Member) bool { return entry == nil },
		func(ctx context.Context, leader pb.ClusterClient, entry *pb.Member) error {
			_, err := leader.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: entry.GetID()})
			return err
		})
}

// AddLearner implements control.Membership.
func (c *Cluster) AddLearner(ctx context.Context, name string) error {
	m, err := c.member(name)
	if err != nil {
		return err
	}
	if err := errors.Join(m.Erase(), m.clearDamage()); err != nil {
		return err
	}
	err = c.reconfigure(ctx, name, retryLimit,
		func(entry *pb.Member) bool { return entry != nil },
		func(ctx context.Context, leader pb.ClusterClient, _ *pb.Member) error {
			_, err := leader.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{c.urls(m).advertised}, IsLearner: true})
			return err
		})
	if err != nil {
		return err
	}
	// It will ask any peer for the list, and give up if that one does not have it yet.
	voters := c.voters()
	c.countServing(ctx, voters)

	// A new member runs what the cluster has been rolled to.
	command := m.State().Command
	if m.State().PID == 0 {
		command = voters[0].State().Command
	}
	command.Placement = append(c.placementAmong(m, append(voters, m)), joining)
	m.EditCommand(func(next *supervisor.Command) { *next = command })
	return nil
}

// AwaitCatchUp implements control.Membership.
func (c *Cluster) AwaitCatchUp(ctx context.Context, name string) (uint64, error) {
	m, err := c.member(name)
	if err != nil {
		return 0, err
	}
	var leader *history.Status
	err = retry(ctx, retryLimit, func(ctx context.Context) error {
		leading, err := c.Leader(ctx)
		if err == nil {
			leader, err = c.Status(ctx, leading)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return leader.Committed, m.OnceRunning(ctx, func(ctx context.Context) error {
		return retry(ctx, math.MaxInt64, func(ctx context.Context) error {
			status, err := c.probe.Status(ctx, name)
			if err == nil && status.Applied < leader.Committed {
				err = fmt.Errorf("it has applied %d of %d entries", status.Applied, leader.Committed)
			}
			return err
		})
	})
}

// Promote implements control.Membership.
func (c *Cluster) Promote(ctx context.Context, name string) error {
	// After a long catch-up there is a second, with what was written meanwhile.
	const limit = 10 * retryLimit
	return c.reconfigure(ctx, name, limit,
		func(entry *pb.Member) bool { return entry != nil && !entry.GetIsLearner() },
		func(ctx context.Context, leader pb.ClusterClient, entry *pb.Member) error {
			_, err := leader.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: entry.GetID()})
			return err
		})
}

// reconfigure asks the leader for a change until the member's entry in the list, or
// nil, shows it done. etcd refuses until members have been connected for five seconds,
// and a request that timed out may have worked.
func (c *Cluster) reconfigure(ctx context.Context, name string, limit time.Duration, done func(entry *pb.Member) bool,
	change func(ctx context.Context, leader pb.ClusterClient, entry *pb.Member) error,
) error {
	m, err := c.member(name)
	if err != nil {
		return err
	}
	c.rec.Append(&history.Membership{Time: c.rec.Now(), Changing: true})
	return retry(ctx, limit, func(ctx context.Context) error {
		leader, err := c.Leader(ctx)
		if err != nil {
			return err
		}
		conn, err := c.probe.Conn(leader)
		if err != nil {
			return err
		}
		for client, asked := pb.NewClusterClient(conn), false; ; asked = true {
			list, err := client.MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
			if err != nil {
				return err
			}
			entry := c.entryOf(m, list.GetMembers())
			if done(entry) {
				c.recordMembership(list.GetMembers())
				return nil
			} else if asked {
				return errors.New("etcd agreed, and its list does not show that")
			}
			if err := change(ctx, client, entry); err != nil {
				return fmt.Errorf("%s answered: %s", leader, status.Convert(err).Message())
			}
		}
	})
}

func (c *Cluster) entryOf(m *member, list []*pb.Member) *pb.Member {
	for _, entry := range list {
		if slices.ContainsFunc(entry.GetPeerURLs(), func(url string) bool { return strings.EqualFold(url, c.urls(m).advertised) }) {
			return entry
		}
	}
	return nil
}

// recordMembership takes etcd's list of members for the cluster's, and records it.
func (c *Cluster) recordMembership(list []*pb.Member) {
	var members []history.Member
	for _, m := range c.members {
		entry := c.entryOf(m, list)
		m.nonVoting.Store(entry == nil || entry.GetIsLearner())
		if entry != nil {
			members = append(members, m.describe(entry.GetID(), entry.GetIsLearner()))
		}
	}
	c.rec.Append(&history.Membership{Time: c.rec.Now(), Members: members})
}
