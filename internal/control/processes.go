package control

import (
	"context"
	"time"
)

// Processes is offered by a Cluster whose members can be killed and paused. The caller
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

// Stopper is offered by a Cluster with Processes whose members can shut down.
type Stopper interface {
	// Shutdown asks a running member to end, and otherwise behaves as Kill. A Kill
	// may come while it waits, and then ends both.
	Shutdown(ctx context.Context, member string) (evidence string, err error)
}

// Throttler is offered by a Cluster whose members can be kept off the CPU.
type Throttler interface {
	// Throttle lets a member run for a share of the time, through restarts too, until
	// the throttle is lifted. Of several on one member, the lowest share counts.
	Throttle(member string, share float64) (Throttle, error)
}

// Throttle is one limit on a member's CPU.
type Throttle interface {
	// Held counts the times that the member was seen to be stopped under it, and
	// says how long that was in all.
	Held() (times int, total time.Duration)
	// Lift ends it. It is called once.
	Lift()
}

// Memory is offered by a Cluster with Processes that knows its members' memory.
type Memory interface {
	// Resident gives a member's resident bytes, or an error if it does not run.
	Resident(member string) (int64, error)
}
