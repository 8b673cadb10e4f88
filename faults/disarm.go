package faults

import (
	"context"
	"errors"
	"strings"
)

var disarmType = Type{
	Name:     "disarm",
	Doc:      "Ends every alarm. etcd raises NOSPACE again at the next write if the database is still too large.",
	Traits:   Traits{ClearsAlarms: true},
	Defaults: func() Settings { return &disarm{} },
}

type disarm struct{ wholeCluster }

func (*disarm) needs() Need { return NeedMaintenance }

func (*disarm) inject(ctx context.Context, t *target, at site) (effect, error) {
	control, err := t.maintenance()
	if err != nil {
		return effect{}, err
	}
	members, err := answering(ctx, control, at.members)
	if err != nil {
		return effect{}, err
	}
	alarms, err := control.Disarm(ctx, members[0])
	if err == nil && len(alarms) == 0 {
		err = errors.New("there was no alarm")
	}
	return effect{evidence: "ended the alarm " + strings.Join(alarms, " and ")}, err
}
