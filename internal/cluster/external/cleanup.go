package external

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// batchKeys bounds one deletion, which holds up every other write while it is applied.
	batchKeys = 500
	// A page of keys has between batchKeys and pageKeys.
	pageKeys = 10_000
	// leaseGap is how many unused IDs in a row end a search for leases.
	leaseGap = 128
	// A request is repeated for requestPatience, with attemptLimit for each try.
	requestPatience = 20 * time.Second
	attemptLimit    = 8 * time.Second
	retryPause      = 200 * time.Millisecond
)

var anySize = grpc.MaxCallRecvMsgSize(math.MaxInt32)

// Removed counts what a cleanup removed.
type Removed struct{ Keys, Leases int64 }

// Cleanup removes the keys and leases of a run that could not. One endpoint that
// can be reached is enough. The counts are valid with an error too.
func Cleanup(ctx context.Context, access Access, prefix Prefix) (Removed, error) {
	problems, given := greetAll(ctx, access), access.Members
	access.Members = nil
	for i, m := range given {
		if problems[i] == nil {
			access.Members = append(access.Members, m)
		}
	}
	if len(access.Members) == 0 {
		return Removed{}, join(problems)
	}
	s, err := open(ctx, access, prefix, false)
	if err != nil {
		return Removed{}, err
	}
	defer s.probe.Close()
	if err := s.tryWriting(ctx); err != nil {
		return Removed{}, err
	}
	return s.sweep(ctx)
}

// A sweeper removes what one run left.
type sweeper struct {
	*session
	Removed
	// turn picks the member to ask.
	turn int
	// leases holds the IDs of the run's leases that are known. If listed is set,
	// those are all.
	leases map[int64]bool
	listed bool
}

// sweep goes on until it finds no key, since a write that the run gave up on can
// land late. Keys go before leases: a revoke deletes all its keys in one step.
func (s *session) sweep(ctx context.Context) (Removed, error) {
	const passes = 5
	w := &sweeper{session: s}
	var kept error
	for range passes {
		if err := w.listLeases(ctx); err != nil {
			return w.Removed, fmt.Errorf("list the leases: %w", err)
		}
		found, err := w.deleteKeys(ctx)
		if err != nil {
			return w.Removed, fmt.Errorf("delete the keys: %w", err)
		}
		if kept = w.revokeLeases(ctx); !found || kept != nil && !errors.Is(kept, errBorrowed) {
			return w.Removed, kept
		}
	}
	return w.Removed, errors.Join(kept, errors.New("new keys keep appearing, so the run may still be going"))
}

func (w *sweeper) listLeases(ctx context.Context) error {
	reply, err := ask(ctx, w, func(ctx context.Context, conn *grpc.ClientConn) (*pb.LeaseLeasesResponse, error) {
		// A member lists what it has applied, and the read makes it catch up first.
		if _, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte(w.prefix.text)}); err != nil {
			return nil, err
		}
		return pb.NewLeaseClient(conn).LeaseLeases(ctx, &pb.LeaseLeasesRequest{}, anySize)
	})
	w.leases, w.listed = map[int64]bool{}, err == nil
	for _, lease := range reply.GetLeases() {
		w.note(lease.GetID())
	}
	// etcd may deny the list to a user who cannot read every key that has a lease.
	if denied(err) || status.Code(err) == codes.Unimplemented {
		return nil
	}
	return err
}

func (w *sweeper) note(lease int64) {
	if w.prefix.ownsLease(lease) {
		w.leases[lease] = true
	}
}

func (w *sweeper) deleteKeys(ctx context.Context) (found bool, err error) {
	// Without a list of the leases, the keys must name them, which takes whole keys.
	request := &pb.RangeRequest{Key: []byte(w.prefix.text), RangeEnd: []byte(w.prefix.end()), Limit: batchKeys, KeysOnly: w.listed}
	for {
		page, err := ask(ctx, w, func(ctx context.Context, conn *grpc.ClientConn) (*pb.RangeResponse, error) {
			return pb.NewKVClient(conn).Range(ctx, request, anySize)
		})
		if err != nil || len(page.GetKvs()) == 0 {
			return found, err
		}
		found = true
		for batch := range slices.Chunk(page.GetKvs(), batchKeys) {
			for _, kv := range batch {
				w.note(kv.GetLease())
			}
			// Whatever the answer holds, the range must stay within the prefix.
			last := string(batch[len(batch)-1].GetKey())
			if !strings.HasPrefix(last, w.prefix.text) || last < string(request.GetKey()) {
				return found, errors.New("etcd listed a key outside the range that was asked for")
			}
			deletion := &pb.DeleteRangeRequest{Key: request.GetKey(), RangeEnd: []byte(last + "\x00")}
			reply, err := ask(ctx, w, func(ctx context.Context, conn *grpc.ClientConn) (*pb.DeleteRangeResponse, error) {
				return pb.NewKVClient(conn).DeleteRange(ctx, deletion)
			})
			if err != nil {
				return found, err
			}
			w.Keys += reply.GetDeleted()
			request.Key = deletion.GetRangeEnd()
		}
		// For each page etcd counts all the keys that remain, and may load its values. So
		// pages are long only where keys are many, and therefore small.
		request.Limit = min(max(page.GetCount()/200, batchKeys), pageKeys)
	}
}

var errBorrowed = errors.New("another client has attached a key to it")

// revokeLeases carries on past a lease that is borrowed.
func (w *sweeper) revokeLeases(ctx context.Context) error {
	known, gap := slices.Sorted(maps.Keys(w.leases)), int64(0)
	next := w.prefix.heartbeat()
	if !w.listed {
		// IDs count up, so leases with no keys lie near the first or near those with keys.
		known, gap = append([]int64{next}, known...), leaseGap
	}
	var borrowed []error
	for _, id := range known {
		next = max(next, id-gap)
		for last := id + gap; next <= last && w.prefix.ownsLease(next); next++ {
			existed, err := w.revoke(ctx, next)
			if errors.Is(err, errBorrowed) {
				borrowed = append(borrowed, fmt.Errorf("the lease %x is left to expire: %w", next, err))
			} else if err != nil {
				return fmt.Errorf("revoke the lease %x: %w", next, err)
			}
			if existed {
				last = max(last, next+gap)
			}
		}
	}
	return errors.Join(borrowed...)
}

func (w *sweeper) revoke(ctx context.Context, id int64) (existed bool, err error) {
	lease, err := ask(ctx, w, func(ctx context.Context, conn *grpc.ClientConn) (*pb.LeaseTimeToLiveResponse, error) {
		return pb.NewLeaseClient(conn).LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: id, Keys: true}, anySize)
	})
	foreign := func(key []byte) bool { return !strings.HasPrefix(string(key), w.prefix.text) }
	if denied(err) || slices.ContainsFunc(lease.GetKeys(), foreign) {
		return true, errBorrowed
	}
	if err == nil && lease.GetGrantedTTL() > 0 {
		_, err = ask(ctx, w, func(ctx context.Context, conn *grpc.ClientConn) (*pb.LeaseRevokeResponse, error) {
			return pb.NewLeaseClient(conn).LeaseRevoke(ctx, &pb.LeaseRevokeRequest{ID: id})
		})
		if existed = true; err == nil {
			w.Leases++
		}
	}
	if errors.Is(rpctypes.Error(err), rpctypes.ErrLeaseNotFound) {
		return existed, nil
	}
	return existed, err
}

// ask sends a request that is safe to repeat, to one member after another until
// one serves.
func ask[Reply any](ctx context.Context, w *sweeper, send func(context.Context, *grpc.ClientConn) (*Reply, error)) (*Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestPatience)
	defer cancel()
	for ; ; w.turn++ {
		attempt, cancel := context.WithTimeout(ctx, attemptLimit)
		reply, err := send(attempt, w.members[w.turn%len(w.members)].conn)
		timedOut := attempt.Err() != nil
		cancel()
		passing := timedOut || slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted}, status.Code(err))
		if err == nil || !passing {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(retryPause):
		}
	}
}
