package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/units"
)

// This file keeps a run in step with others: the one on the other cluster, and the other shards.

// newRuns opens the history of each cluster, the main one's first.
func newRuns(plan Plan, c stopper) ([]*run, error) {
	whole := plan.Scenario
	main, events := plan, plan
	main.Scenario, events.Scenario = whole.Split()
	if plan.Shard != nil {
		var err error
		if main.Scenario, err = whole.Shard(plan.Shard.Shard); err != nil {
			return nil, err
		}
	}
	first, err := newRun(main, whole, c)
	if err != nil || events.Scenario == nil {
		return []*run{first}, err
	}

	events.Dir = filepath.Join(plan.Dir, resultdir.Events)
	events.Start = plan.StartEvents
	events.StartPopulated = nil
	events.Observe = func(record history.Record) {
		// The main cluster tells of the phases and the leaders.
		switch record.(type) {
		case *history.Operation, *history.Fault:
			if plan.Observe != nil {
				plan.Observe(record)
			}
		}
	}
	var second *run
	if err = os.Mkdir(events.Dir, 0o777); err == nil {
		second, err = newRun(events, whole, c)
	}
	if err != nil {
		return nil, errors.Join(err, first.rec.close())
	}
	first.other, second.other = second, first
	return []*run{first, second}, nil
}

// A milestone is reached once, and can be waited for.
type milestone struct {
	reached chan struct{}
	reach   func()
}

func newMilestone() milestone {
	reached := make(chan struct{})
	return milestone{reached, sync.OnceFunc(func() { close(reached) })}
}

// awaitOtherLoad makes both loads start together.
func (r *run) awaitOtherLoad() error {
	r.loading.reach()
	if r.other != nil {
		select {
		case <-r.other.loading.reached:
		case <-r.loadCtx.Done():
		}
	}
	return context.Cause(r.loadCtx)
}

// awaitOtherUndone holds the closing read back until no fault can be mirrored any more.
func (r *run) awaitOtherUndone() {
	r.undone.reach()
	if r.other != nil {
		<-r.other.undone.reached
	}
}

// releaseOther keeps the other run from waiting for this one, which has ended.
func (r *run) releaseOther() {
	select {
	case <-r.loading.reached:
	default:
		r.stopLoad(errors.New("the load on the other cluster could not start"))
	}
	r.undone.reach()
}

// faultRecorder also marks each round in the other cluster's history, as a window in
// which nothing was done to that cluster, so that its figures can be had during it.
func (r *run) faultRecorder() history.Recorder {
	if r.other == nil {
		return r.rec
	}
	return mirror{r.rec, r.other.rec}
}

type mirror struct {
	*recorder
	other *recorder
}

func (m mirror) Append(record history.Record) {
	m.recorder.Append(record)
	if f, isFault := record.(*history.Fault); isFault {
		m.other.Append(&history.Fault{Time: m.other.Now(), Name: f.Name, Round: f.Round, Stage: f.Stage, Detail: f.Detail})
	}
}

// Shard is a run's part in a load that several share.
type Shard struct {
	history.Shard
	// StartAt, unless zero, is when the load starts. Otherwise it starts when all shards of
	// the Group are ready, or after Timeout without them.
	StartAt time.Time
	Group   string
	Timeout time.Duration
}

// awaitStart takes the last sample before the load, and returns when that is to start.
func (r *run) awaitStart() (err error) {
	r.sampler.Sample(r.loadCtx)
	s := r.Shard
	if s == nil {
		return nil
	}
	if !s.StartAt.IsZero() {
		if late := time.Since(s.StartAt); late > 0 {
			return fmt.Errorf("the shard was ready only %s after --start-at; give a later time", units.FormatDuration(late.Round(time.Millisecond)))
		}
		defer progress.Within(r.ctx, "waiting for --start-at", time.Until(s.StartAt)).End()
		sleep.For(r.loadCtx, time.Until(s.StartAt))
		return context.Cause(r.loadCtx)
	}
	barrier := r.cluster.Terms().Barrier
	if barrier == nil {
		return errors.New("shards cannot meet on this kind of cluster")
	}
	defer progress.Within(r.ctx, "waiting for the other shards", s.Timeout).End()
	var absent []int
	if r.barrierID, absent, err = barrier.Await(r.loadCtx, s.Group, s.Shard, s.Timeout); len(absent) > 0 {
		r.rec.Append(&history.Notice{Time: r.rec.Now(), ID: "shards-apart", Text: fmt.Sprintf(
			"Shard %d started without the shards %v, which were not ready within %s. All need the same scenario, --prefix and --group.",
			s.Index, absent, units.FormatDuration(s.Timeout))})
	}
	return err
}
