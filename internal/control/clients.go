package control

import (
	"context"
)

// Clients is the least that operations need of the load, whose requests are recorded
// and checked. An operation asks for more through an interface of its own.
type Clients interface {
	// Revision reads the cluster's current revision.
	Revision(ctx context.Context) (int64, error)
}

// Keys is offered by Clients that can change the keys as an operator would.
type Keys interface {
	// Compact returns once the cluster has accepted the compaction.
	Compact(ctx context.Context, revision int64) error
	// Delete removes the objects of a workload, and counts them.
	Delete(ctx context.Context, workload string) (int64, error)
}

// Counter is offered by Clients that can count the cluster's keys.
type Counter interface {
	// Count counts all keys at a revision, on a member if it can choose. It reports
	// false if the revision has been compacted.
	Count(ctx context.Context, member string, revision int64) (keys int64, kept bool, err error)
}

// Epochs is offered by Clients that have to know of a restore.
type Epochs interface {
	// Restored is called before the members start again, at the given revision.
	Restored(revision int64)
}
