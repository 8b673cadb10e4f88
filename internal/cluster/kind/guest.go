package kind

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/grpc"

	"github.com/etcdbench/etcdbench/internal/cluster/guard"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/gate"
)

// gated says that the run may send only what kube-apiserver sends, and its own housekeeping.
func (c *Cluster) gated() bool { return c.cfg.Blueprint == nil && !c.cfg.Disposable }

// probeGate lets maintenance through, since on kind a fault needs no permission for it.
func (c *Cluster) probeGate() []grpc.DialOption {
	if !c.gated() {
		return nil
	}
	return gate.Housekeeping(c.prefix.String(), true)
}

// beginGuard comes before the first write to a cluster that exists.
func (c *Cluster) beginGuard(ctx context.Context) (err error) {
	if c.cfg.Guard == nil {
		return nil
	}
	var databases []guard.Database
	for _, n := range c.nodes {
		status, err := c.probe.StatusWithoutPing(ctx, n.member)
		if err != nil {
			return fmt.Errorf("%s (node %s) does not give its status: %w", n.member, n.name, err)
		}
		databases = append(databases, guard.Database{
			Member: n.member, Quota: n.quota(), Size: status.DBSize, Alarms: status.Alarms, Sampled: true,
		})
	}
	c.guardNotices, err = c.cfg.Guard.Begin(databases)
	return err
}

// quota is the member's own word, or before etcd 3.6 that of its flags. It is negative if there is none.
func (n *node) quota() int64 { return cmp.Or(n.identity.Quota, tuning.Quota(n.etcd.flags), -1) }
