package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

var compactType = Type{
	Name:     "compact",
	Doc:      "Drops the history of old revisions, and waits until the members have worked it off. The database file does not shrink.",
	Traits:   Traits{RemovesData: true},
	Defaults: func() Settings { return &compact{} },
}

type compact struct {
	wholeCluster
	Keep int `yaml:"keep" min:"0" max:"1000000000" doc:"How many revisions before the current one stay."`
}

func (*compact) needs() Need { return NeedMaintenance }

func (c *compact) inject(ctx context.Context, t *target, at site) (e effect, err error) {
	err = at.insist(ctx, func() (err error) {
		e, err = c.once(ctx, t, at)
		return err
	})
	return e, err
}

func (c *compact) once(ctx context.Context, t *target, at site) (effect, error) {
	control, noControl := t.maintenance()
	keys, noKeys := t.keys()
	if err := errors.Join(noControl, noKeys); err != nil {
		return effect{}, err
	}
	members, err := answering(ctx, control, at.members)
	if err != nil {
		return effect{}, err
	}
	current, err := t.clients.Revision(ctx)
	if err != nil {
		return effect{}, err
	}
	revision := current - int64(c.Keep)
	if revision < 1 {
		return effect{}, fmt.Errorf("it keeps %d revisions, and there were only %d", c.Keep, current)
	}
	if err := keys.Compact(ctx, revision); err != nil {
		return effect{}, err
	}
	err = together(members, func(_ int, member string) error { return control.AwaitCompaction(ctx, member, revision) })
	return effect{evidence: fmt.Sprintf("%s compacted up to revision %d", strings.Join(members, ", "), revision)}, err
}
