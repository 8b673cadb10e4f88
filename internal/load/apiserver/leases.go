package apiserver

import (
	"cmp"
	"context"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// sharedLeases hands out one API server's etcd leases for objects that expire. As
// in Kubernetes, a lease is reused for a while, lasts that much longer than the
// objects need, and is never renewed or revoked.
type sharedLeases struct {
	ttl, reuse time.Duration
	limit      int
	// nextID gives the ID to ask for, or zero.
	nextID func() int64

	// turn holds a token while nobody uses the fields below. Unlike a mutex, it
	// lets a waiter keep its deadline while a grant hangs.
	turn  chan struct{}
	id    int64
	until time.Time
	puts  int
}

func newSharedLeases(ttl time.Duration, sharing plan.LeaseSharing, nextID func() int64) *sharedLeases {
	// Kubernetes has no lower bound, and would grant a lease for each put when a
	// short run shrinks the ttl below 20s.
	reuse := cmp.Or(sharing.Reuse, min(max((ttl/20).Truncate(time.Second), time.Second), time.Minute))
	l := &sharedLeases{ttl: ttl, reuse: reuse, limit: sharing.Puts, nextID: nextID, turn: make(chan struct{}, 1)}
	l.turn <- struct{}{}
	return l
}

// take returns the lease for one put.
func (l *sharedLeases) take(ctx context.Context, c *etcdclient.Client, why etcdclient.Cause) (int64, error) {
	if l.limit == 1 {
		// A lease that nobody shares needs no extra time, and its grant holds up no one.
		return c.Grant(ctx, why, l.nextID(), int64(l.ttl/time.Second))
	}
	select {
	case <-l.turn:
		defer func() { l.turn <- struct{}{} }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if now := time.Now(); !now.Before(l.until) || l.puts == l.limit {
		id, err := c.Grant(ctx, why, l.nextID(), int64((l.ttl+l.reuse)/time.Second))
		if err != nil {
			return 0, err
		}
		l.id, l.until, l.puts = id, now.Add(l.reuse), 0
	}
	l.puts++
	return l.id, nil
}
