package kind

import (
	"context"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/external"
)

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
