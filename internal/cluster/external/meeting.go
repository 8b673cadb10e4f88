package external

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	// meetingPoll is how often a shard looks for the others, and so how far apart they start.
	meetingPoll = 25 * time.Millisecond
	// seatLinger is how long after the meeting a shard's key stays for the others.
	seatLinger = time.Second
	seatTTL    = 15 * time.Second
)

// A seat is the key that says that a shard is ready. Its lease removes it if the shard is
// killed. Its value names the leases of all the seats that the shard has seen, so one that
// is left over never agrees with a newcomer's.
type seat struct {
	conn    *grpc.ClientConn
	place   Prefix
	own     history.Shard
	lease   int64
	value   string
	renewed time.Time
}

// Await implements cluster.Barrier. It needs no clock but the shard's own.
func (c *Cluster) Await(ctx context.Context, group string, own history.Shard, patience time.Duration) (meeting string, absent []int, err error) {
	m, deadline := c.members[own.Index%len(c.members)], time.Now().Add(patience)
	asking, cancel := context.WithDeadline(ctx, deadline.Add(answerLimit))
	defer cancel()
	lease, err := pb.NewLeaseClient(m.conn).LeaseGrant(asking, &pb.LeaseGrantRequest{TTL: int64(seatTTL.Seconds())})
	var s *seat
	if err == nil {
		s = &seat{conn: m.conn, place: c.prefix.meeting(group), own: own, lease: lease.GetID(), renewed: time.Now()}
		// A lease that ran out during the load would count among etcd's figures.
		defer func() { c.chores.Go(func() { c.vacate(s) }) }()
		err = s.write(asking, "")
	}
	for err == nil {
		switch meeting, absent, err = s.look(asking); {
		case err != nil:
		case absent == nil:
			return meeting, nil, nil
		case time.Now().After(deadline):
			return "", absent, nil
		case !sleep.For(ctx, meetingPoll):
			return "", nil, context.Cause(ctx)
		}
	}
	return "", nil, fmt.Errorf("the shards could not meet: %w", c.explain(m.Member, "write", err))
}

func (s *seat) key(index int) string { return s.place.text + strconv.Itoa(index) }

func (s *seat) write(ctx context.Context, value string) error {
	_, err := pb.NewKVClient(s.conn).Put(ctx, &pb.PutRequest{Key: []byte(s.key(s.own.Index)), Value: []byte(value), Lease: s.lease})
	s.value = value
	return err
}

// look gives the other shards that are not there, or have yet to say that they see all.
func (s *seat) look(ctx context.Context) (meeting string, absent []int, err error) {
	if err := s.renew(ctx); err != nil {
		return "", nil, err
	}
	reply, err := pb.NewKVClient(s.conn).Range(ctx, &pb.RangeRequest{Key: []byte(s.place.text), RangeEnd: []byte(s.place.end())})
	if err != nil {
		return "", nil, err
	}
	seats, leases := map[string]*mvccpb.KeyValue{}, sha256.New()
	for _, kv := range reply.GetKvs() {
		seats[string(kv.GetKey())] = kv
		fmt.Fprintln(leases, kv.GetLease())
	}
	meeting = fmt.Sprintf("%.8x", leases.Sum(nil))
	full := len(seats) == s.own.Count
	for index := range s.own.Count {
		if other := seats[s.key(index)]; index != s.own.Index && (other == nil || full && string(other.GetValue()) != meeting) {
			absent = append(absent, index)
		}
	}
	if full && s.value != meeting {
		err = s.write(ctx, meeting)
	}
	return meeting, absent, err
}

func (s *seat) renew(ctx context.Context) error {
	if time.Since(s.renewed) < seatTTL/3 {
		return nil
	}
	s.renewed = time.Now()
	return keepAlive(ctx, s.conn, s.lease)
}

func (c *Cluster) vacate(s *seat) {
	time.Sleep(seatLinger)
	// If this fails, the lease runs out.
	_, _ = ask(context.Background(), &sweeper{session: c.session}, func(ctx context.Context, conn *grpc.ClientConn) (*pb.LeaseRevokeResponse, error) {
		return pb.NewLeaseClient(conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: s.lease})
	})
}
