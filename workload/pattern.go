package workload

import (
	"context"
	"iter"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// A pattern plans one workload's traffic. It is called by one goroutine at a time
// and never learns how an operation went, so the seed alone decides the plan.
type pattern interface {
	// population yields the creates that come before the clock starts.
	population() iter.Seq[operation]
	next() operation
}

// planning is what a pattern is made from, beside its settings.
type planning struct {
	// name is the workload's, and keeps its objects apart from the others'.
	name   string
	random *rand.Rand
}

// shape is what the rest of the package needs to know of a workload.
type shape struct {
	resource resource
	pace     Pace
	// clients is above zero for a closed loop.
	clients int
	// objects counts the starting population, and size is the largest value.
	objects int
	size    int
	// ttl is above zero if the objects expire.
	ttl time.Duration
	// grace is above zero if each object is a node's heartbeat.
	grace time.Duration
}

// workers is how many of the workload's operations one API server has in flight
// at most. Large objects get fewer, to bound memory.
func (s shape) workers() int {
	return max(min((64<<20)/s.size, 2048), 16, s.clients)
}

// A resource is a kind of Kubernetes object.
type resource struct {
	// path is its folder in the registry.
	path string
	// cached says that each API server lists and watches it.
	cached bool
	// custom resources are stored as JSON, and the others as protobuf.
	custom bool
}

// An object is one key. Operations on it through one API server run in order.
type object struct {
	// number is unique within the workload, and picks the object's API server.
	number int64
	// name is the key below the resource's folder, with the namespace.
	name string
	// revision is the last modification that any client saw, or zero if it knows
	// of none. It stands for the API server's cache, and may be stale.
	revision atomic.Int64
	// deleted keeps a late update from bringing the object back.
	deleted atomic.Bool
}

// An operation is one call of the Kubernetes API.
type operation struct {
	kind   string
	object *object
	// size is the size of the value that it writes.
	size int
	do   func(ctx context.Context, s store, op operation) error
}

// A store keeps objects as an API server does. It records every request, gives
// every value a unique stamp, and tries again after a conflict, but never after
// an error.
type store interface {
	get(ctx context.Context, o *object) error
	// create does nothing to an object that exists.
	create(ctx context.Context, o *object, size int) error
	// update creates an object that is missing, unless it was deleted on purpose.
	update(ctx context.Context, o *object, size int) error
	delete(ctx context.Context, o *object) error
}

func create(ctx context.Context, s store, op operation) error {
	return s.create(ctx, op.object, op.size)
}

func update(ctx context.Context, s store, op operation) error {
	return s.update(ctx, op.object, op.size)
}

func getAndUpdate(ctx context.Context, s store, op operation) error {
	if err := s.get(ctx, op.object); err != nil {
		return err
	}
	return s.update(ctx, op.object, op.size)
}

func remove(ctx context.Context, s store, op operation) error {
	return s.delete(ctx, op.object)
}
