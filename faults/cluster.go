package faults

import "context"

// Cluster is the least that faults need of a cluster. A family of faults asks
// for more through an interface of its own, such as Processes. All methods must
// be safe for concurrent use.
type Cluster interface {
	// Leader names the member that leads now, or returns an error if none is
	// known to. It does not wait for an election.
	Leader(ctx context.Context) (string, error)
}

// Clients is the least that operations need of the load, whose requests are recorded
// and checked. An operation asks for more through an interface of its own. All methods
// must be safe for concurrent use.
type Clients interface {
	// Revision reads the cluster's current revision.
	Revision(ctx context.Context) (int64, error)
}

// Processes is offered by a Cluster whose members can be killed and paused. Run
// keeps count of overlapping faults, and makes one call at a time for a member.
type Processes interface {
	// Kill ends a member's process without warning, even a paused one. It
	// returns once the process has ended, and says how that is known. It fails
	// if the member did not run.
	Kill(ctx context.Context, member string) (evidence string, err error)
	// Restart starts a killed member on the same data. It does not wait for the
	// member to serve.
	Restart(ctx context.Context, member string) error
	// Pause freezes a member. It returns once none of its threads runs, and says
	// how that is known. If it fails, the member is not left frozen.
	Pause(ctx context.Context, member string) (evidence string, err error)
	// Resume lets a paused member go on.
	Resume(ctx context.Context, member string) error
}
