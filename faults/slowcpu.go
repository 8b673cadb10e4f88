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
