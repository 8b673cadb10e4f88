package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

var powerLossType = Type{
	Name:     "power-loss",
	Doc:      "Kills the member and discards what it had not synced. Starts it again on what is left afterwards.",
	Defaults: func() Settings { return &powerLoss{} },
}

// brownout is how long the disk is dead before the process is. A member that
// answers ahead of its syncs gets the time to do so, and is then found out.
const brownout = 50 * time.Millisecond

type powerLoss struct{}

func (*powerLoss) needs() Need { return NeedProcesses | NeedDisks | control.CanDropUnsynced }

func (*powerLoss) rule() DiskRule { return DiskRule{WAL: true, DB: true, Stall: true} }

func (s *powerLoss) inject(ctx context.Context, t *target, at site) (e effect, err error) {
	disks, ok := t.cluster.(Disks)
	if !ok {
		return effect{}, errNoDisks
	}
	dead, err := impair(t, at.members, s.rule())
	defer func() { err = errors.Join(err, dead.lift(ctx)) }()
	if err != nil {
		return effect{}, err
	}
	sleep.For(ctx, brownout)
	if e, err = silence(ctx, t, at.members, killed); err != nil {
		return e, err
	}
	dropped := make([]string, len(at.members))
	err = together(at.members, func(i int, member string) error {
		bytes, err := disks.DropUnsynced(member)
		dropped[i] = fmt.Sprintf("%s: discarded %s", member, countOf(int(bytes), "unsynced byte"))
		return err
	})
	e.evidence += "; " + strings.Join(dropped, "; ")
	return e, err
}
