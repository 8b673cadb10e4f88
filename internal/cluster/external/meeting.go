package external

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	// meetingPoll is how often a shard looks for the others, and so how far apart they start.
	meetingPoll = 25 * time.Millisecond
	// meetingSlack is how long after the last arrival a shard still counts as on time.
	meetingSlack = time.Second
)

var _ cluster.MeetingPlace = (*Cluster)(nil)

// A seat is the key that says that a shard is ready. Its lease removes it if the shard is killed.
type seat struct {
	lease int64
	// needed is how long other shards may still be looking for it.
	needed time.Time
}

// Meet implements cluster.MeetingPlace. It needs no clock but the shard's own.
func (c *Cluster) Meet(ctx context.Context, group string, own history.Shard, patience time.Duration) (meeting int64, absent []int, err error) {
	m, place := c.members[own.Index%len(c.members)], c.prefix.meeting(group)
	key := func(index int) string { return place.text + strconv.Itoa(index) }
	// Until unseen, not all were there.
	unseen := time.Now()
	deadline := unseen.Add(patience)
	asking, cancel := context.WithDeadline(ctx, deadline.Add(answerLimit))
	defer cancel()

	kv := pb.NewKVClient(m.conn)
	lease, err := pb.NewLeaseClient(m.conn).LeaseGrant(asking, &pb.LeaseGrantRequest{TTL: int64((patience + answerLimit).Seconds())})
	if err == nil {
		c.seat = &seat{lease: lease.GetID()}
		_, err = kv.Put(asking, &pb.PutRequest{Key: []byte(key(own.Index)), Lease: lease.GetID()})
	}
	for err == nil {
		asked := time.Now()
		var present *pb.RangeResponse
		if present, err = kv.Range(asking, &pb.RangeRequest{Key: []byte(place.text), RangeEnd: []byte(place.end())}); err != nil {
			break
		}
		meeting, absent = 0, nil
		for index := range own.Count {
			if i := slices.IndexFunc(present.GetKvs(), func(kv *mvccpb.KeyValue) bool { return string(kv.GetKey()) == key(index) }); i >= 0 {
				meeting = max(meeting, present.GetKvs()[i].GetModRevision())
			} else {
				absent = append(absent, index)
			}
		}
		c.seat.needed = time.Now().Add(meetingSlack)
		switch {
		case absent == nil && time.Since(unseen) <= meetingSlack:
			return meeting, nil, nil
		case absent == nil || asked.After(deadline):
			return 0, absent, nil
		case !sleep.For(ctx, meetingPoll):
			return 0, nil, context.Cause(ctx)
		}
		unseen = asked
	}
	return 0, nil, fmt.Errorf("the shards could not meet: %w", c.explain(m.Member, "write", err))
}

func (c *Cluster) vacate() {
	if c.seat == nil {
		return
	}
	time.Sleep(time.Until(c.seat.needed))
	// If this fails the lease runs out.
	_, _ = ask(context.Background(), &sweeper{session: c.session}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.LeaseRevokeResponse, error) {
		return pb.NewLeaseClient(conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: c.seat.lease})
	})
}
