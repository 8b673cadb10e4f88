package workload

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/history"
)

// An aged pattern starts with a history as well as with objects.
type aged interface {
	pattern
	// compacted yields the creates that come before a compaction, and so before population.
	compacted() iter.Seq[operation]
	// past yields the writes that follow population.
	past() iter.Seq[operation]
}

// writePopulations writes all that comes before the clock starts.
func (l *Load) writePopulations(ctx context.Context) error {
	var total int64
	for _, d := range l.drivers {
		if p, is := d.pattern.(aged); is {
			written, err := d.populate(ctx, p.compacted())
			if total += written; err != nil {
				return err
			}
		}
	}
	if total > 0 && !l.config.Guest {
		// A watch that the compaction overtook would have to list again.
		revision, err := l.catchUp(ctx)
		if err == nil {
			compacting, cancel := context.WithTimeout(ctx, writeDeadline)
			defer cancel()
			err = l.Compact(compacting, revision)
		}
		if err != nil {
			return fmt.Errorf("compact the first objects: %w", err)
		}
	}
	for _, d := range l.drivers {
		_, err := d.populate(ctx, d.pattern.population())
		if p, is := d.pattern.(aged); is && err == nil {
			_, err = d.populate(ctx, p.past())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// catchUp waits until the watches have delivered all so far, and gives that revision.
func (l *Load) catchUp(ctx context.Context) (int64, error) {
	revision, err := l.currentRevision(ctx, l.servers[0].control, background)
	if err != nil {
		return 0, fmt.Errorf("read the revision after the starting population: %w", err)
	}
	return revision, l.awaitWatchers(ctx, revision)
}

// populate carries out operations off the clock, and stops at the first error.
func (d *driver) populate(ctx context.Context, planned iter.Seq[operation]) (done int64, err error) {
	group, ctx := errgroup.WithContext(ctx)
	// More bytes in flight would only make etcd's own deadline pass on a slow disk.
	writers := min(max((4<<20)/d.shape.size, 1), 128, d.shape.objects+d.shape.historyValues)
	if d.spec.ViaAPI() {
		// More would only be queued by the servers' priority and fairness, or turned away.
		writers = min(writers, 8*len(d.upstreams))
	}
	// The operations on one object go to one writer, so that they never conflict.
	lanes := make([]chan operation, writers)
	var completed atomic.Int64
	for i := range lanes {
		lanes[i] = make(chan operation, 16)
		s := d.upstreams[i%len(d.upstreams)].newStore(d.cause(history.PurposePopulate))
		group.Go(func() error {
			for op := range lanes[i] {
				opCtx, cancel := context.WithTimeout(ctx, writeDeadline)
				err := op.do(opCtx, s, op)
				cancel()
				if err != nil {
					return fmt.Errorf("%s could not write object %d of its starting population of %d: %w",
						d.spec.title(), op.object.number+1, d.shape.objects, err)
				}
				completed.Add(1)
			}
			return nil
		})
	}
	group.Go(func() error {
		defer func() {
			for _, lane := range lanes {
				close(lane)
			}
		}()
		for op := range planned {
			select {
			case lanes[op.object.number%int64(writers)] <- op:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	err = group.Wait()
	return completed.Load(), err
}
