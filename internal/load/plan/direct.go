package plan

import (
	"context"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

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
	// Dir starts the keys of the shape's resource. prefix starts all the run's keys, and
	// is empty if it has the whole cluster.
	Dir, Prefix string
	// Alone is set if the cluster has no keys but the workload's. guest forbids compactions.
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
