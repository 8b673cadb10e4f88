package kind

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/external"
)

// cleanupTimeout is how long it may take to put a cluster back as it was.
const cleanupTimeout = 10 * time.Minute

// Stop implements cluster.Cluster. It deletes a cluster that the run made, and takes all
// that is the run's out of one that existed.
func (c *Cluster) Stop() error { return c.stop() }

func (c *Cluster) release() (err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), cleanupTimeout, fmt.Errorf("gave up after %v", cleanupTimeout))
	defer cancel()
	if c.plane != nil {
		err = c.plane.Stop()
		defer c.plane.api.close()
	}
	deleting := c.provisioned != nil && !c.cfg.Keep
	if !deleting && c.plane != nil {
		err = errors.Join(err, c.cleanUp(ctx))
	}
	if c.cfg.Guard != nil {
		c.cfg.Guard.End()
	}
	if c.probe != nil {
		c.probe.Close()
	}
	if deleting {
		// Before the shells end, so that they put nothing back for nothing.
		err = c.provisioned.Delete()
	}
	for _, n := range c.nodes {
		err = errors.Join(err, n.close())
	}
	if c.cfg.Keep {
		c.cfg.Say(fmt.Sprintf("The kind cluster %[1]s is kept. Look into it, run on it again or delete it with:\n"+
			"  %[2]s exec %[3]s kubectl get pods -A\n  etcdbench run SCENARIO --kind-cluster %[1]s\n  %[4]s",
			c.cfg.Name, c.cfg.Engine, c.nodes[0].name, c.cfg.Engine.DeleteCommand(c.cfg.Name)))
	}
	return err
}

// cleanUp readies a cluster to live on.
func (c *Cluster) cleanUp(ctx context.Context) error {
	if c.cfg.Keep {
		return errors.Join(c.plane.revokeRights(ctx), c.removeAgents(ctx))
	}
	c.cfg.Say("removing what the run wrote to the kind cluster " + c.cfg.Name)
	problems := []error{c.removeKeys(ctx, c.prefix)}
	if err := c.checkAlarms(ctx); err != nil {
		// Without writes no namespace can go.
		problems = append(problems, fmt.Errorf("%w, so the run's objects are left for the next run to remove", err))
	} else if err := errors.Join(c.plane.revokeRights(ctx), c.plane.removeObjects(ctx)); err != nil {
		problems = append(problems, fmt.Errorf("objects with the label %s may be left, for the next run to remove: %w", label, err))
	}
	return errors.Join(append(problems, c.removeAgents(ctx))...)
}

// checkAlarms names the cluster's alarms, if it has any.
func (c *Cluster) checkAlarms(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if status, err := c.probe.StatusWithoutPing(ctx, c.nodes[0].member); err == nil && len(status.Alarms) > 0 {
		return fmt.Errorf("etcd has the alarm %s, and takes no writes until it is compacted, defragmented and disarmed", strings.Join(status.Alarms, " and "))
	}
	return nil
}

// keyBase starts the prefix of each run on kind. Only one at a time has the nodes, so any
// other prefix below it is that of a run that has ended.
const keyBase = "/etcdbench-kind/"

func (c *Cluster) removeKeys(ctx context.Context, prefix external.Prefix) error {
	access := external.Access{Members: c.Members(), Credentials: cluster.Credentials{TLS: c.etcdTLS}}
	if _, err := external.Cleanup(ctx, access, prefix); err != nil {
		return fmt.Errorf("keys below %s or their leases may be left: %w", prefix, err)
	}
	return nil
}

// removeEarlierKeys removes those of runs that were killed, or had --keep.
func (c *Cluster) removeEarlierKeys(ctx context.Context) error {
	conn, err := c.probe.Conn(c.nodes[0].member)
	if err != nil {
		return err
	}
	first := &pb.RangeRequest{Key: []byte(keyBase), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(keyBase)), Limit: 1, KeysOnly: true}
	for {
		found, err := pb.NewKVClient(conn).Range(ctx, first)
		if err != nil || len(found.GetKvs()) == 0 {
			return err
		}
		key := string(found.GetKvs()[0].GetKey())
		first.Key = []byte(key + "\x00")
		// Any other key is someone else's.
		if prefix, err := external.ParsePrefix(key[:min(len(key), len(c.prefix.String()))]); err == nil {
			if err := c.removeKeys(ctx, prefix); err != nil {
				return err
			}
		}
	}
}
