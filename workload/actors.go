package workload

import (
	"context"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// An actorEnv is where one actor of a cast has its operations carried out. Its times
// are on the history's clock.
type actorEnv struct {
	// start is when the workload starts.
	start time.Duration
	now   func() time.Duration
	// wait sleeps until a time, and reports whether the workload is still open then.
	wait func(until time.Duration) bool
	// do carries out an operation that was due at the given time, and reports
	// whether it completed. Open is false if the workload closed first.
	do func(op operation, due, deadline time.Duration) (completed, open bool)
	// announce records a change of leadership, and fills in its time and workload.
	announce func(history.Leadership)
}

// runActors runs a cast's actors from start to end.
func (d *driver) runActors(ctx context.Context, c cast, start, end time.Duration) {
	rec := d.load.rec
	ctx, cancel := context.WithTimeout(ctx, end-rec.Now())
	defer cancel()
	var actors sync.WaitGroup
	for _, act := range c.actors() {
		actors.Go(func() {
			alarm, release := newAlarm(ctx)
			defer release()
			done := make(chan struct{}, 1)
			act(&actorEnv{
				start: start, now: rec.Now,
				wait: func(until time.Duration) bool { return until < end && alarm(until-rec.Now()) },
				do: func(op operation, due, deadline time.Duration) (bool, bool) {
					j := &job{operation: op, due: due, deadline: deadline, done: func() { done <- struct{}{} }}
					if !d.submit(j) {
						return false, true
					}
					select {
					case <-done:
						return j.completed, true
					case <-ctx.Done():
						return false, false
					}
				},
				announce: func(change history.Leadership) {
					change.Time, change.Workload = rec.Now(), d.spec.Name
					rec.Append(&change)
				},
			})
		})
	}
	actors.Wait()
}
