package workload

import (
	"context"
	"iter"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
)

// A pattern plans one workload's traffic. One that is neither paced nor a cast is only a population.
type pattern interface {
	// population yields the creates that come before the clock starts.
	population() iter.Seq[operation]
}

// A paced pattern is asked for an operation whenever one is due. It gets one call
// at a time and never learns how one went, so the seed alone decides the plan.
type paced interface {
	pattern
	next() operation
}

// A throttled pattern is a paced one whose client holds some operations back. Those
// never reach an API server, so they count as neither offered nor failed.
type throttled interface {
	paced
	// nextAt replaces next in an open loop. The offset counts from the workload's
	// start, and is that of the plan, however late the harness is.
	nextAt(offset time.Duration) (op operation, sent bool)
}

// A cast is a pattern of actors, who each decide what to do from what they saw.
type cast interface {
	pattern
	// actors returns functions that run at once, each until its stage closes.
	actors() []func(*actorEnv)
}

// env is what a pattern is made from, beside its settings.
type env struct {
	// name is the workload's, and keeps its objects apart from the others'.
	name   string
	random *rand.Rand
	// objects is the size of the starting population.
	objects int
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
	// scheduled is set for a pod that has its node when it is created.
	scheduled atomic.Bool
}

// An operation is one call of the Kubernetes API.
type operation struct {
	kind   string
	object *object
	// size is the size of the value that it writes.
	size int
	// read is set if it changes nothing.
	read bool
	// A real API server makes an implied write by itself, in the call of the operation
	// that carries its kind.
	implied bool
	carries string
	do      func(ctx context.Context, s store, op operation) error
}

// A store keeps objects as an API server does. It records every request, gives
// every value a unique stamp, and tries again after a conflict, but after an
// error only as its etcd client does.
type store interface {
	get(ctx context.Context, o *object) error
	// create does nothing to an object that exists.
	create(ctx context.Context, o *object, size int) error
	// update creates an object that is missing, unless it was deleted on purpose.
	update(ctx context.Context, o *object, size int) error
	// patch is an update of part of an object, by a caller that has no revision.
	patch(ctx context.Context, o *object, size int, edit kubeclient.Edit) error
	// terminate marks a pod for deletion, and delete removes an object at once.
	terminate(ctx context.Context, o *object, size int) error
	delete(ctx context.Context, o *object) error
	// list reads every object of the resource, limit at a time or, with zero, at once.
	list(ctx context.Context, limit int64) error

	// claim writes an object in the name of a holder, if it is unchanged since the
	// caller saw it, and reports whether it was. holder reads who has it.
	claim(ctx context.Context, o *object, size int, h holder) (bool, error)
	holder(ctx context.Context, o *object) (holder, error)

	// changes counts the times that it is known to have changed an object.
	changes() int64
}

// A holder is the one part of a value that a pattern can read back.
type holder byte

const nobody holder = 0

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
