package load

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/progress"
)

// A batch is operations of one part that come before the clock starts. planned may be nil, and
// count is about how many it yields.
type batch struct {
	driver  *driver
	planned iter.Seq[plan.Operation]
	count   float64
}

// A plannedWrite is one operation of a batch.
type plannedWrite struct {
	op     plan.Operation
	driver *driver
}

// evenlyMixed takes from each batch in proportion to its count.
func evenlyMixed(batches []batch) iter.Seq[plannedWrite] {
	type cursor struct {
		batch
		next  func() (plan.Operation, bool)
		taken float64
	}
	return func(yield func(plannedWrite) bool) {
		var open []*cursor
		for _, b := range batches {
			if b.planned != nil {
				next, stop := iter.Pull(b.planned)
				defer stop()
				open = append(open, &cursor{b, next, 0.5})
			}
		}
		for len(open) > 0 {
			c := slices.MinFunc(open, func(a, b *cursor) int { return cmp.Compare(a.taken*b.count, b.taken*a.count) })
			c.taken++
			if op, more := c.next(); !more {
				open = slices.DeleteFunc(open, func(other *cursor) bool { return other == c })
			} else if !yield(plannedWrite{op, c.driver}) {
				return
			}
		}
	}
}

// writeOffClock carries out batches at full speed, and stops at the first error. what names
// an operation in that. Each that stores a value advances the task by its driver's writeCost.
func writeOffClock(
	ctx context.Context, task *progress.Task, batches []batch, what func(*driver, plan.Operation) string,
) (done int64, err error) {
	group, ctx := errgroup.WithContext(ctx)
	var completed atomic.Int64
	follow := func(d *driver, server int, lane <-chan plannedWrite) error {
		store := d.upstreams[server].newStore(d.cause(history.PurposePopulate))
		for next := range lane {
			writing, cancel := context.WithTimeout(ctx, plan.WriteDeadline)
			err := next.op.Do(writing, store, next.op)
			cancel()
			if err != nil {
				return fmt.Errorf("%s could not write %s: %w", titleOf(d.workload), what(d, next.op), err)
			}
			completed.Add(1)
			if next.op.Size > 0 {
				task.Add(d.writeCost())
			}
		}
		return nil
	}
	group.Go(func() error {
		// The operations on one object go to one writer, so that they never conflict.
		type laneID struct {
			driver *driver
			number int64
		}
		lanes := map[laneID]chan plannedWrite{}
		defer func() {
			for _, lane := range lanes {
				close(lane)
			}
		}()
		for next := range evenlyMixed(batches) {
			d := next.driver
			d.sample.note(next.op.Object)
			id := laneID{d, next.op.Object.Number % d.writersOffClock()}
			if lanes[id] == nil {
				lane := make(chan plannedWrite, 16)
				lanes[id] = lane
				group.Go(func() error { return follow(d, int(id.number)%len(d.upstreams), lane) })
			}
			select {
			case lanes[id] <- next:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	err = group.Wait()
	return completed.Load(), err
}

// writeCost weighs one of the part's writes against those of the others, so that the small objects
// of one part do not promise an early end to the large ones of the next.
func (d *driver) writeCost() int64 {
	// About so many bytes take as long as the rest of a request.
	const overhead = 8 << 10
	return overhead + int64(d.shape.Size)
}

func (d *driver) writersOffClock() int64 {
	// More bytes in flight would only make etcd's own deadline pass on a slow disk.
	writers := min(max((4<<20)/d.shape.Size, 1), 128)
	if d.workload.ViaAPI {
		// More would only be queued by the servers' priority and fairness, or turned away.
		writers = min(writers, 8*len(d.upstreams))
	}
	return int64(writers)
}
