package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/units"
)

// Shard is a run's part in a load that several share.
type Shard struct {
	history.Shard
	// StartAt, unless zero, is when the load starts. Otherwise it starts when all shards of
	// the Group are ready, or after Patience without them.
	StartAt  time.Time
	Group    string
	Patience time.Duration
}

// awaitStart takes the last sample before the load, and returns when that is to start.
func (r *run) awaitStart() (err error) {
	r.sampler.Sample(r.going)
	s := r.Shard
	if s == nil {
		return nil
	}
	if !s.StartAt.IsZero() {
		if late := time.Since(s.StartAt); late > 0 {
			return fmt.Errorf("the shard was ready only %s after --start-at; give a later time", units.FormatDuration(late.Round(time.Millisecond)))
		}
		sleep.For(r.going, time.Until(s.StartAt))
		return context.Cause(r.going)
	}
	barrier := r.cluster.Terms().Barrier
	if barrier == nil {
		return errors.New("shards cannot meet on this kind of cluster")
	}
	var absent []int
	if r.meeting, absent, err = barrier.Await(r.going, s.Group, s.Shard, s.Patience); len(absent) > 0 {
		r.rec.Append(&history.Notice{Time: r.rec.Now(), ID: "shards-apart", Text: fmt.Sprintf(
			"Shard %d started without the shards %v, which were not ready within %s. All need the same scenario, --prefix and --group.",
			s.Index, absent, units.FormatDuration(s.Patience))})
	}
	return err
}
