package faults

import "context"

var stopType = Type{
	Name:     "stop",
	Doc:      "Shuts the member down with SIGTERM, as for an upgrade, and starts it again afterwards. A leader hands over first.",
	Defaults: func() Settings { return &stop{} },
}

// Stopper is offered by a Cluster with Processes whose members can shut down.
type Stopper interface {
	// Shutdown asks a running member to end, and otherwise behaves as Kill. A Kill
	// may come while it waits, and then ends both.
	Shutdown(ctx context.Context, member string) (evidence string, err error)
}

type stop struct{}

func (*stop) needs() Need { return NeedProcesses | NeedStopper }

func (*stop) inject(ctx context.Context, t *target, at site) (effect, error) {
	e, err := silence(ctx, t, at.members, stopped)
	e.gradual = true
	return e, err
}
