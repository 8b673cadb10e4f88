package load

import (
	"context"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/load/watch"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// A watchGroup is a workload's own watchers, spread over the API servers.
type watchGroup struct {
	watchers []*watch.Watcher
	// cancels ends the watch of each, and is empty until they have come.
	cancels []context.CancelFunc
	// begun and over are closed at the workload's start and end. The slow watchers
	// stall only between them.
	begun, over chan struct{}
}

// A watcherFactory makes the watchers that share one connection to an API server.
type watcherFactory func() *watch.Watcher

func newWatchGroup(s plan.Shape, servers []upstream) (g *watchGroup, err error) {
	g = &watchGroup{begun: make(chan struct{}), over: make(chan struct{})}
	for i, server := range servers {
		limiter := watch.NewListLimiter(s.Listers())
		// One connection serves the slow watchers, and one the others.
		connections := map[bool]watcherFactory{}
		for n := i; n < s.Watchers; n += len(servers) {
			slow := n < s.Slow
			if connections[slow] == nil {
				if connections[slow], err = server.dialWatchers(slow); err != nil {
					return nil, err
				}
			}
			w := connections[slow]()
			w.Limiter = limiter
			if slow {
				w.Stall = g.stalls(s.Stall)
			}
			g.watchers = append(g.watchers, w)
		}
	}
	return g, nil
}

// stalls returns a slow watcher's habit. A reader that is merely slow would not do:
// etcd queues 128 messages for it, and the news of a compaction comes behind them.
func (g *watchGroup) stalls(stall time.Duration) func(context.Context) {
	var readUntil time.Time
	return func(ctx context.Context) {
		select {
		case <-g.begun:
		default:
			return
		}
		if time.Now().Before(readUntil) {
			return
		}
		select {
		case <-time.After(stall):
		case <-g.over:
		case <-ctx.Done():
		}
		readUntil = time.Now().Add(stall)
	}
}

func (g *watchGroup) isOpen() bool { return len(g.cancels) > 0 }

// open starts the watchers, unless they are there.
func (g *watchGroup) open(l *Load) {
	if g.isOpen() {
		return
	}
	for _, w := range g.watchers {
		ctx, cancel := context.WithCancel(l.watches)
		g.cancels = append(g.cancels, cancel)
		l.watching.Go(func() { w.Run(ctx, 0) })
	}
}

// run has the group watch from start to end, or with stay, until the load closes.
func (g *watchGroup) run(ctx context.Context, l *Load, start, end time.Duration, stay bool) {
	defer close(g.over)
	if len(g.watchers) == 0 || !sleep.For(ctx, start-l.rec.Now()) {
		return
	}
	g.open(l)
	close(g.begun)
	if sleep.For(ctx, end-l.rec.Now()) && !stay {
		g.closeWhenCaughtUp(l)
	}
}

// closeWhenCaughtUp lets each watcher go once it has come as far as any watch has by
// now. If they left at once, the events that were late would be missing from the lag.
func (g *watchGroup) closeWhenCaughtUp(l *Load) {
	var furthest int64
	for _, w := range slices.Concat(l.watchers, g.watchers) {
		if !w.Outdated.Load() {
			furthest = max(furthest, w.Reached.Load())
		}
	}
	for i, w := range g.watchers {
		l.watching.Go(func() {
			if w.Retire(l.watches, furthest) {
				g.cancels[i]()
			}
		})
	}
}
