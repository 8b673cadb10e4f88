package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// memberTypes are what an operator does to members, rightly or wrongly.
var memberTypes = []Type{
	rollingRestartType, restartAllType, replaceMemberType, addMemberType,
	rotateCertsType, expireCertsType, corruptType, wipeType, swapDataType,
}

func awaitServing(ctx context.Context, health Health, members []string, limit time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not serve within %v", limit))
	defer cancel()
	return together(members, func(_ int, member string) error { return health.AwaitServing(ctx, member) })
}

// handOver moves the leadership off a member that is about to go, to the first of the
// heirs that takes it. It returns that one, or "" if the member did not lead or could
// not hand over, in which case the others will elect a leader.
func handOver(ctx context.Context, t *target, member string, heirs []string) string {
	control, moves := t.cluster.(Leadership)
	if !moves || t.leader(ctx) != member {
		return ""
	}
	for _, heir := range without(heirs, []string{member}) {
		if _, err := control.MoveLeader(ctx, member, heir); err == nil {
			return heir
		}
	}
	return ""
}

// leader is empty if none is known.
func (t *target) leader(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 3*lookupLimit)
	defer cancel()
	leader, _ := t.cluster.Leader(ctx)
	return leader
}

// whileSilent calls do while the members are held in a state, and then lets them run.
func whileSilent(ctx context.Context, t *target, members []string, want state, do func() error) error {
	// The end of the load must not leave a member in doubt.
	ctx = context.WithoutCancel(ctx)
	silencing, cancel := context.WithTimeout(ctx, actionLimit)
	defer cancel()
	silent, err := silence(silencing, t, members, want)
	if err == nil {
		err = do()
	}
	if silent.undo != nil {
		err = errors.Join(err, silent.undo(ctx))
	}
	return err
}

// A stopwatch times the steps of an operation.
type stopwatch struct {
	last    time.Time
	figures []history.Figure
}

func (s *stopwatch) reset() { s.last = time.Now() }

// lap ends a step, and returns its time, rounded for the evidence.
func (s *stopwatch) lap(step string) time.Duration {
	took := time.Since(s.last)
	s.figures = append(s.figures, history.Figure{Metric: "took." + step, Value: took.Seconds()})
	s.reset()
	return took.Round(time.Millisecond)
}
