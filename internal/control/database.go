package control

import (
	"context"
	"os"

	"github.com/etcdbench/etcdbench/history"
)

// Maintenance is offered by a Cluster whose databases can be looked after.
type Maintenance interface {
	Status(ctx context.Context, member string) (*history.Status, error)
	// AwaitCompaction returns once a member has worked off a compaction that the cluster
	// has accepted.
	AwaitCompaction(ctx context.Context, member string, revision int64) error
	// Defragment returns once the member has rewritten its database.
	Defragment(ctx context.Context, member string) error
	// Disarm ends every alarm, through a member, and names their kinds.
	Disarm(ctx context.Context, member string) ([]string, error)
}

// Snapshots is offered by a Cluster whose members can be asked for a snapshot.
type Snapshots interface {
	// Snapshot streams one, and fails unless its hash is right and it holds all that
	// the member had applied before. The caller closes its file.
	Snapshot(ctx context.Context, member string) (*Snapshot, error)
}

// Snapshot is a copy of a member's database.
type Snapshot struct {
	// File has no name, so that no other user can open it and no crash leaves it behind.
	File *os.File
	Size int64
	// Keys counts those that exist at Revision.
	Revision, Keys int64
	// LastChange is the highest revision with an entry in the database. It is below
	// Revision if a compaction has dropped the last deletes.
	LastChange int64
}

// Restores is offered by a Cluster that can be set back to a snapshot.
type Restores interface {
	Processes
	// Restore replaces the data of all members, none of which may run. A bump above zero
	// is added to the snapshot's revision, and the sum marked as compacted. After an
	// error, touched says whether any member has lost its data.
	Restore(ctx context.Context, from *Snapshot, bump int64) (touched bool, err error)
	// AwaitRestored returns once the members that have been started since serve.
	AwaitRestored(ctx context.Context) error
}

// Clients is what operations need of the load, whose requests are recorded and checked.
type Clients interface {
	// Revision reads the cluster's current revision.
	Revision(ctx context.Context) (int64, error)
	// Compact returns once the cluster has accepted the compaction.
	Compact(ctx context.Context, revision int64) error
	// Delete removes the objects of a workload, and counts them.
	Delete(ctx context.Context, workload string) (int64, error)
	// Count counts all keys at a revision, on a member if it can choose. It reports
	// false if the revision has been compacted.
	Count(ctx context.Context, member string, revision int64) (keys int64, kept bool, err error)
	// Restored is called before the members start again from a snapshot, at the given revision.
	Restored(revision int64)
}
