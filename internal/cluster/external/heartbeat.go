package external

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// LeftoversNotice is the ID of a notice that ends in a command line.
const LeftoversNotice = "leftovers"

// A run keeps a lease without keys alive, whose ID follows from its prefix. Its time to live
// tells others how long ago the run last renewed it, with no clock but etcd's.
const (
	heartbeatTTL      = 60
	heartbeatInterval = 500 * time.Millisecond
	// silentTTL is how many seconds the lease of a run that is over has lost, at the latest
	// after silenceSpan. etcd rounds down, so that of a live run has lost one.
	silentTTL   = 3
	silenceSpan = 2200 * time.Millisecond
	// mostLookups bounds the search for prefixes. Each costs etcd a walk over the index of the
	// keys that remain, and no values.
	mostLookups = 32
)

// startHeartbeat must come before the run's first key. The clean-up revokes the lease. If the
// heartbeat fails, all that is lost is that another run may name this one as over.
func (s *session) startHeartbeat(ctx context.Context) (stop func()) {
	granting, granted := context.WithTimeout(ctx, stepTimeout)
	defer granted()
	grant := &pb.LeaseGrantRequest{ID: s.prefix.heartbeat(), TTL: heartbeatTTL}
	_, _ = pb.NewLeaseClient(s.members[0].conn).LeaseGrant(granting, grant)

	return cluster.Background(context.WithoutCancel(ctx), func(ctx context.Context) {
		for turn := 0; sleep.For(ctx, heartbeatInterval); {
			attempt, cancel := context.WithTimeout(ctx, time.Second)
			if keepAlive(attempt, s.members[turn%len(s.members)].conn, grant.GetID()) != nil {
				turn++
			}
			cancel()
		}
	})
}

func keepAlive(ctx context.Context, conn *grpc.ClientConn, lease int64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewLeaseClient(conn).LeaseKeepAlive(ctx)
	if err != nil {
		return err
	}
	// If this fails, so does the receiving, and that says why.
	_ = stream.Send(&pb.LeaseKeepAliveRequest{ID: lease})
	_, err = stream.Recv()
	return err
}

// otherRuns finds the prefixes beside the run's own that have keys, with one short read for each.
// more says that it gave up before the end.
func (s *session) otherRuns(ctx context.Context) (found []Prefix, more bool) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	siblings := s.prefix.siblings()
	request := &pb.RangeRequest{
		Key: []byte(siblings), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(siblings)),
		Limit: 1, KeysOnly: true, Serializable: true,
	}
	for range mostLookups {
		reply, err := pb.NewKVClient(s.members[0].conn).Range(ctx, request, anySize)
		if err != nil || len(reply.GetKvs()) == 0 {
			return found, err != nil
		}
		key := string(reply.GetKvs()[0].GetKey())
		if len(key) < len(s.prefix.text) {
			request.Key = []byte(key + "\x00")
			continue
		}
		dir := key[:len(s.prefix.text)]
		request.Key = []byte(clientv3.GetPrefixRangeEnd(dir))
		// The keys of a barrier are numbers, and go with their leases.
		isBarrier := strings.Trim(key[len(dir):], "0123456789") == ""
		if prefix, err := ParsePrefix(dir); err == nil && !isBarrier {
			found = append(found, prefix)
		}
	}
	return found, true
}

// leftovers gives those of the prefixes whose runs are over. It takes silenceSpan if one may be live.
func (s *session) leftovers(ctx context.Context, prefixes []Prefix) []Prefix {
	ctx, cancel := context.WithTimeout(ctx, silenceSpan+stepTimeout)
	defer cancel()
	isLive := func(p Prefix) bool {
		request := &pb.LeaseTimeToLiveRequest{ID: p.heartbeat()}
		lease, err := pb.NewLeaseClient(s.members[0].conn).LeaseTimeToLive(ctx, request)
		// A run that cannot be shown to be over is not offered for removal.
		return err != nil || lease.GetTTL() > heartbeatTTL-silentTTL
	}
	if slices.ContainsFunc(prefixes, isLive) {
		sleep.For(ctx, silenceSpan)
	}
	// One that has ended meanwhile has revoked its lease, but only after it removed its keys.
	return slices.DeleteFunc(prefixes, func(p Prefix) bool { return isLive(p) || !s.hasKeys(ctx, p) })
}

func (s *session) hasKeys(ctx context.Context, p Prefix) bool {
	reply, err := pb.NewKVClient(s.members[0].conn).Range(ctx, p.count())
	return err == nil && reply.GetCount() > 0
}

// recordLeftovers records a notice for each earlier run that has left keys.
func (c *Cluster) recordLeftovers(ctx context.Context, found []Prefix, more bool) {
	left := c.leftovers(ctx, found)
	for i, prefix := range left {
		text := fmt.Sprintf("An earlier run left keys below %s. Remove them with: %s", prefix, c.cfg.CleanupCommand(prefix))
		if more && i == len(left)-1 {
			text = "Further runs may have left keys too, which the next run names. " + text
		}
		cluster.RecordNotices(c.cfg.Recorder, history.Notice{ID: LeftoversNotice, Text: text})
	}
}
