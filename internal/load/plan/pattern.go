// Package plan is the contract between the workloads, which say what to send, and
// package load, which sends it. Neither imports the other.
//
// A [Workload] has a [Shape] for each of its parts: the counts, sizes and rates that its
// settings come to, whatever the seed. Estimates and limits need nothing else. For a run,
// each shape gets a [Pattern], which plans [Operation]s on [Object]s from the seed.
//
// An operation is one call of the Kubernetes API, written against a [Store]. So the same
// pattern runs through an imitated API server, which sends etcd what kube-apiserver would,
// and through a real one. A pattern that imitates nothing takes an [EtcdConn] from its store.
package plan

import (
	"context"
	"iter"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// A Pattern plans the traffic of one shape. It leaves nil whatever it does not have.
type Pattern struct {
	// These come before the clock starts, each once the one before is done. A compaction
	// follows the creates of Compacted, and History has writes that add no lasting object.
	// Population calls only Store.Create, unless the shape has Locks, so it can be preloaded.
	Compacted, Population, History iter.Seq[Operation]
	// Next is asked for an operation whenever one is due. It gets one call at a time and
	// never learns how one went, so the seed alone decides the plan. The offset counts from
	// the workload's start, and in an open loop is the schedule's, however late the harness is.
	Next func(offset time.Duration) Operation
	// Actors run at once until the workload ends, and each decides what to do from what it saw.
	Actors []func(*ActorEnv)
	// Connect is for a pattern that makes its own requests of etcd. It is called before all else.
	Connect func(EtcdEnv) ([]WatchStream, error)
}

// Env is what a pattern is made from, beside its settings.
type Env struct {
	// Name is the workload's, and keeps its objects apart from the others'.
	Name   string
	Random *rand.Rand
	// Label is that of the shape, and Objects the size of its starting population.
	Label   string
	Objects int
}

// An ActorEnv is where one actor has its operations carried out. Its times
// are on the history's clock.
type ActorEnv struct {
	// Start is when the workload starts.
	Start time.Duration
	Now   func() time.Duration
	// Wait sleeps until a time, and reports whether the workload still runs then.
	Wait func(until time.Duration) bool
	// Do carries out an operation that was due at the given time, and reports
	// whether it completed. Open is false if the workload ended first.
	Do func(op Operation, due, deadline time.Duration) (completed, open bool)
	// Announce records a change of leadership, and fills in its time and workload.
	Announce func(history.Leadership)
}

// An Object is one key. Operations on it through one API server run in order.
type Object struct {
	// Number is unique within the workload, and picks the object's API server.
	Number int64
	// Name is the key below the resource's directory, with the namespace.
	Name string
	// Revision is the last modification that any client saw, or zero if it knows
	// of none. It stands for the API server's cache, and may be stale.
	Revision atomic.Int64
	// Deleted keeps a late update from bringing the object back.
	Deleted atomic.Bool
	// Scheduled is set for a pod that has its node when it is created.
	Scheduled atomic.Bool
}

// An Operation is one call of the Kubernetes API.
type Operation struct {
	Kind   string
	Object *Object
	// Size is the size of the value that it writes.
	Size int
	// Read is set if it changes nothing.
	Read bool
	// Removes is set for the delete with which the pattern forgets the object.
	Removes bool
	// Withheld is set if its client holds it back. It never reaches an API server, and
	// so counts as neither offered nor failed.
	Withheld bool
	// A real API server makes an Implied write by itself, in the call of the operation
	// that Carries its kind.
	Implied bool
	Carries string
	Do      func(ctx context.Context, s Store, op Operation) error
}

// NewObjects gives objects whose names are a prefix and their number.
func NewObjects(prefix string, count int) []Object {
	objects := make([]Object, count)
	for i := range objects {
		objects[i].Number, objects[i].Name = int64(i), prefix+strconv.Itoa(i)
	}
	return objects
}

// Creates yields a create of each object.
func Creates(objects []Object, size int) iter.Seq[Operation] {
	return Each(len(objects), func(i int) Operation {
		return Operation{Kind: "create", Object: &objects[i], Size: size, Do: Create}
	})
}

// Each yields count operations, and plans none before it is wanted.
func Each(count int, planOne func(i int) Operation) iter.Seq[Operation] {
	return func(yield func(Operation) bool) {
		for i := range count {
			if !yield(planOne(i)) {
				return
			}
		}
	}
}
