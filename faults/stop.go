package faults

import "context"

var stopType = Type{
	Name:     "stop",
	Doc:      "Shuts the member down with SIGTERM, as for an upgrade, and starts it again afterwards. A leader hands over first.",
	Defaults: func() Settings { return &stop{} },
}

type stop struct{}

func (*stop) needs() Need { return NeedProcesses | NeedStopper }

func (*stop) inject(ctx context.Context, t *target, at site) (effect, error) {
	e, err := silence(ctx, t, at.members, stopped)
	e.gradual = true
	return e, err
}
