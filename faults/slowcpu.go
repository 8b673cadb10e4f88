package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

var slowCPUType = Type{
	Name:     "slow-cpu",
	Doc:      "Lets the member run for only a share of each 100ms, as a tight CPU limit or a noisy neighbour does.",
	Defaults: func() Settings { return &slowCPU{Share: 0.2} },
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

type slowCPU struct {
	Share units.Ratio `yaml:"share" min:"1%" max:"95%" doc:"The share of the time in which the member may run."`
}

func (*slowCPU) needs() Need { return NeedThrottler }

func (s *slowCPU) inject(_ context.Context, t *target, at site) (effect, error) {
	control, ok := t.cluster.(Throttler)
	if !ok {
		return effect{}, errors.New("this cluster's members cannot be slowed")
	}
	var throttles []Throttle
	held := func() (string, error) {
		var evidence []string
		for i, throttle := range throttles {
			times, total := throttle.Held()
			if times == 0 {
				return "", fmt.Errorf("%s was never seen to stop", at.members[i])
			}
			evidence = append(evidence, fmt.Sprintf("%s: stopped %d times, for %s in all", at.members[i], times, total.Round(time.Millisecond)))
		}
		return strings.Join(evidence, "; "), nil
	}
	e := effect{bite: awaiting(held), totals: held, undo: func(context.Context) error {
		for _, throttle := range throttles {
			throttle.Lift()
		}
		return nil
	}}
	for _, member := range at.members {
		throttle, err := control.Throttle(member, float64(s.Share))
		if err != nil {
			return e, fmt.Errorf("%s: %w", member, err)
		}
		throttles = append(throttles, throttle)
	}
	return e, nil
}
