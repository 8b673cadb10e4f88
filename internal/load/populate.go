package load

import (
	"context"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/progress"
)

// Populate starts the watches, writes each workload's starting population, and
// waits until the watches have delivered it.
func (l *Load) Populate(ctx context.Context) error {
	defer progress.Begin(ctx, "preparing the load").End()
	epoch, err := l.beginEpoch(ctx)
	if err != nil {
		return err
	}
	if l.real != nil {
		if err := l.real.prepare(ctx); err != nil {
			return err
		}
	}
	if err := l.startWatchers(epoch); err != nil {
		return err
	}
	if err := l.awaitWatchers(ctx, epoch); err != nil {
		return err
	}
	if err := l.writePopulations(ctx); err != nil {
		return err
	}
	for _, d := range l.drivers {
		if d.workload.Start == 0 {
			d.watchGroup.open(l)
		}
	}
	if _, err := l.catchUp(ctx); err != nil {
		return err
	}
	return l.warmMembers(ctx)
}

// warmBytes is the least population for which a read from the disk could show in a run.
const warmBytes = 64 << 20

// warmMembers has each member read a large population once, as a member that has been up for
// one compaction has. bbolt writes past its memory map, and some kernels evict unmapped pages
// after a minute. The run's first compaction would then fetch them one by one.
func (l *Load) warmMembers(ctx context.Context) error {
	var bytes int64
	for _, d := range l.drivers {
		// A member reads a preload when it starts.
		bytes += int64(d.shape.Objects-d.preloaded+d.shape.HistoryValues) * int64(d.shape.Size)
	}
	if bytes < warmBytes || l.config.Guest || l.config.Gated {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	defer progress.Begin(ctx, "warming the members' page cache").End()
	var group errgroup.Group
	for _, member := range l.config.Members {
		group.Go(func() error {
			c, err := l.dialer.Dial("warming", targetOf(member))
			if err == nil {
				err = c.ReadDatabase(ctx)
				c.Close()
			}
			// Only root may ask for a hash.
			if err != nil && !etcdclient.Denied(err) {
				return fmt.Errorf("have %s read the starting population: %w", member.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// beginEpoch makes sure that the run's keys are its own, and gives the revision from which to watch.
func (l *Load) beginEpoch(ctx context.Context) (int64, error) {
	if l.config.Preload != nil {
		l.recordPreload()
		revision, err := l.currentRevision(ctx, l.servers[0].Control, etcdclient.Background)
		if err != nil {
			return 0, fmt.Errorf("read the revision before the load: %w", err)
		}
		return revision, nil
	}
	ctx, cancel := context.WithTimeout(ctx, plan.ReadDeadline)
	defer cancel()
	reply, err := l.servers[0].Control.Range(ctx, etcdclient.Background, etcdclient.Below(l.config.Prefix).Count())
	if err != nil {
		return 0, fmt.Errorf("count the keys before the load: %w", err)
	}
	if reply.GetCount() > 0 {
		return 0, fmt.Errorf("the cluster already has %d keys below %q, and a run needs that prefix to itself", reply.GetCount(), l.config.Prefix)
	}
	epoch := &history.Epoch{Time: l.rec.Now(), Revision: reply.GetHeader().GetRevision()}
	l.rec.Append(epoch)
	return epoch.Revision, nil
}

// writePopulations writes all that comes before the clock starts.
func (l *Load) writePopulations(ctx context.Context) error {
	var cost int64
	for _, d := range l.drivers {
		cost += int64(d.shape.Objects-d.preloaded+d.shape.HistoryValues) * d.writeCost()
	}
	task := progress.Count(ctx, "writing the starting population", cost)
	defer task.End()

	var total int64
	for _, d := range l.drivers {
		written, err := d.populate(ctx, task, d.pattern.Compacted)
		if err != nil {
			return err
		}
		total += written
	}
	if total > 0 && !l.config.Guest {
		// A watch that the compaction overtook would have to list again.
		revision, err := l.catchUp(ctx)
		if err == nil {
			compacting, cancel := context.WithTimeout(ctx, plan.WriteDeadline)
			defer cancel()
			err = l.Compact(compacting, revision)
		}
		if err != nil {
			return fmt.Errorf("compact the first objects: %w", err)
		}
	}
	if l.config.SteadyState != nil {
		if err := l.writeMixedPopulations(ctx, task); err != nil {
			return err
		}
	}
	for _, d := range l.drivers {
		if l.config.SteadyState == nil {
			if _, err := d.populate(ctx, task, d.pattern.Population); err != nil {
				return err
			}
		}
		if _, err := d.populate(ctx, task, d.pattern.History); err != nil {
			return err
		}
	}
	return nil
}

// catchUp waits until the watches have delivered all so far, and gives that revision.
func (l *Load) catchUp(ctx context.Context) (int64, error) {
	revision, err := l.currentRevision(ctx, l.servers[0].Control, etcdclient.Background)
	if err != nil {
		return 0, fmt.Errorf("read the revision after the starting population: %w", err)
	}
	return revision, l.awaitWatchers(ctx, revision)
}

// populate writes one part's objects off the clock.
func (d *driver) populate(ctx context.Context, task *progress.Task, planned iter.Seq[plan.Operation]) (int64, error) {
	return writeOffClock(ctx, task, []batch{{driver: d, planned: planned, count: 1}}, inPopulation)
}

func inPopulation(d *driver, op plan.Operation) string {
	return fmt.Sprintf("object %d of its starting population of %d", op.Object.Number+1, d.shape.Objects)
}
