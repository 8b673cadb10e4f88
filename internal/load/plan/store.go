package plan

import (
	"context"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

// A Store keeps objects as an API server does. It records every request, gives
// every value a unique stamp, and tries again after a conflict, but after an
// error only as its etcd client does.
type Store interface {
	// Get reads an object, and gives who has claimed it.
	Get(ctx context.Context, o *Object) (Holder, error)
	// Create does nothing to an object that exists.
	Create(ctx context.Context, o *Object, size int) error
	// Update creates an object that is missing, unless it was deleted on purpose.
	Update(ctx context.Context, o *Object, size int) error
	// Patch is an update of part of an object, by a caller that has no revision.
	Patch(ctx context.Context, o *Object, size int, edit Edit) error
	// Terminate marks a pod for deletion, and Delete removes an object at once.
	Terminate(ctx context.Context, o *Object, size int) error
	Delete(ctx context.Context, o *Object) error
	// List reads every object of the resource, limit at a time or, with zero, at once.
	List(ctx context.Context, limit int64) error

	// Claim writes an object in the name of a holder, if it is unchanged since the
	// caller saw it, and reports whether it was.
	Claim(ctx context.Context, o *Object, size int, h Holder) (bool, error)

	// Changes counts the times that it is known to have changed an object.
	Changes() int64
	// Etcd gives its connection to etcd, or nil if it goes through a real API server.
	Etcd() *EtcdConn
}

// A Holder is the one part of a value that a pattern can read back.
type Holder byte

// Nobody holds a value that was not claimed.
const Nobody Holder = 0

// Edit is a change to part of an object, which names no resourceVersion.
type Edit int

// The edits. All but Bump, which counts an event up, are a pod's.
const (
	Bind Edit = iota + 1
	Starting
	Running
	Stopped
	Bump
)

// Create creates an operation's object.
func Create(ctx context.Context, s Store, op Operation) error {
	return s.Create(ctx, op.Object, op.Size)
}

// Update writes an operation's object, with no read.
func Update(ctx context.Context, s Store, op Operation) error {
	return s.Update(ctx, op.Object, op.Size)
}

// GetAndUpdate reads an object, and writes it back.
func GetAndUpdate(ctx context.Context, s Store, op Operation) error {
	if _, err := s.Get(ctx, op.Object); err != nil {
		return err
	}
	return s.Update(ctx, op.Object, op.Size)
}

// Delete removes an operation's object.
func Delete(ctx context.Context, s Store, op Operation) error { return s.Delete(ctx, op.Object) }

// An AdmitFunc is asked before each put, with the sizes of its key and value, and whether
// the key may be new. An error keeps the put from being sent. Otherwise done follows its end.
type AdmitFunc func(key, value int, mayCreate bool) (done func(), err error)

// An EtcdConn is one store's way to etcd. It serves one goroutine.
type EtcdConn struct {
	Client *etcdclient.Client
	Cause  etcdclient.Cause
	// Admit may be nil.
	Admit AdmitFunc
	// Changed counts the requests that are known to have changed a key.
	Changed int64
}

// EtcdEnv is what a pattern that makes its own requests would otherwise leave to its store.
type EtcdEnv struct {
	// Dir starts the keys of the shape's resource. Prefix starts all the run's keys, and
	// is empty if it has the whole cluster.
	Dir, Prefix string
	// Alone is set if the cluster has no keys but the workload's. Guest forbids compactions.
	Alone, Guest bool
	// NextLeaseID gives the ID to ask for, or zero if etcd may pick.
	NextLeaseID func() int64
	// NewValue gives a value that no other write has.
	NewValue func(size int) []byte
	// DialStream connects as one of the API servers, which the numbers take in turn.
	DialStream func(number int, slow bool) (*etcdclient.Client, error)
}

// A WatchStream is a stream of watches that a pattern keeps by itself.
type WatchStream interface {
	// Member is the member that serves it, or empty if there are several.
	Member() string
	// Run watches from the workload's start until ctx ends.
	Run(ctx context.Context)
	// Settle is called at the workload's end. The stream then only catches up.
	Settle()
	// Expect waits until each of its watches has reached a revision.
	Expect(ctx context.Context, revision int64) error
}
