package load

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/apiserver"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/load/watch"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// startWatchers opens the API servers' watches, and for each resource that they do
// not watch, one for the checker: only a watch shows when a lease's keys expired.
func (l *Load) startWatchers(epoch int64) error {
	for _, server := range l.servers {
		l.watchers = append(l.watchers, server.Watchers...)
	}
	for _, w := range l.watchers {
		// A list of the preload would take as long as the closing read, which checks the same.
		w.Listed = l.config.Preload != nil
	}
	if l.real != nil {
		l.watchers = append(l.watchers, l.real.informers()...)
	}
	for _, r := range l.resources {
		if r.Cached {
			continue
		}
		keys := etcdclient.Below(l.keys.Dir(r))
		w := &watch.Watcher{Key: keys.Key}
		for _, member := range l.config.Members {
			// Its events count in watch-lag, so it has no faster link than the others.
			member.Endpoint = l.config.endpoint(member, member)
			c, err := l.dial("checker/"+r.Path, targetOf(member))
			if err != nil {
				return err
			}
			w.Sources = append(w.Sources, watch.FromEtcd(c, etcdclient.Background, history.Watch{Key: keys.Key, End: keys.End}))
		}
		l.checkerWatches = append(l.checkerWatches, w)
	}

	for _, w := range l.watchers {
		l.watching.Go(func() { w.Run(l.watches, epoch) })
	}
	l.watchers = append(l.watchers, l.checkerWatches...)
	l.startCheckerWatches(epoch)
	return nil
}

func (l *Load) startCheckerWatches(revision int64) {
	ctx, cancel := context.WithCancel(l.watches)
	var running sync.WaitGroup
	for _, w := range l.checkerWatches {
		running.Go(func() { w.Run(ctx, revision) })
	}
	l.stopCheckerWatches = func() {
		cancel()
		running.Wait()
	}
}

// awaitWatchers waits until every watch that is meant to be watching has reached a revision.
func (l *Load) awaitWatchers(ctx context.Context, revision int64) error {
	defer progress.Begin(ctx, "waiting for the watches to catch up").End()
	var group errgroup.Group
	expect := func(watchers []*watch.Watcher) {
		for _, w := range watchers {
			// Nobody expects the watches of a member that is down to move, nor those of a real API
			// server that is out of touch.
			if !slices.Contains(l.down, w.Member) && (w.Lost == nil || !w.Lost()) {
				group.Go(func() error { return w.Expect(ctx, revision) })
			}
		}
	}
	expect(l.watchers)
	for _, d := range l.drivers {
		if d.watchGroup.isOpen() {
			expect(d.watchGroup.watchers)
		}
		for _, s := range d.streams {
			if d.streaming.Load() && !slices.Contains(l.down, s.Member()) {
				group.Go(func() error { return s.Expect(ctx, revision) })
			}
		}
	}
	return group.Wait()
}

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

// watch runs the workload's own watchers and streams from start to end. Those that last to
// the end of the run stay, so that the closing phase can see whether they missed anything.
func (d *driver) watch(ctx context.Context, start, end time.Duration) {
	l, g := d.load, d.watchGroup
	stay := d.workload.End == l.config.Duration
	defer close(g.over)
	if len(g.watchers)+len(d.streams) == 0 || !sleep.For(ctx, start-l.rec.Now()) {
		return
	}
	g.open(l)
	close(g.begun)
	streaming, leave := context.WithCancel(l.watches)
	d.streaming.Store(true)
	for _, s := range d.streams {
		l.watching.Go(func() { s.Run(streaming) })
	}
	if sleep.For(ctx, end-l.rec.Now()) && !stay {
		g.closeWhenCaughtUp(l)
	}
	for _, s := range d.streams {
		s.Settle()
	}
	if context.AfterFunc(l.watches, leave); !stay {
		leave()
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

const healthInterval = 500 * time.Millisecond

// startTasks starts what the API servers do at intervals, whatever the workloads.
func (l *Load) startTasks() {
	tasks := []apiserver.Task{{First: leftoverAge, Interval: leftoverInterval, Do: l.deleteLeftovers}}
	if l.real != nil {
		for _, server := range l.real.servers {
			ask := func(ctx context.Context) { l.real.checkReadiness(ctx, server) }
			tasks = append(tasks, apiserver.Task{Interval: healthInterval, Do: ask})
		}
	}
	for i, server := range l.servers {
		ask := func(ctx context.Context) { l.checkHealth(ctx, i) }
		tasks = append(tasks, apiserver.Task{First: healthInterval, Interval: healthInterval, Do: ask})
		tasks = append(tasks, server.Tasks()...)
	}
	underWay, cancel := context.WithCancel(context.Background())
	starting, stop := context.WithCancel(underWay)
	var running sync.WaitGroup
	for _, t := range tasks {
		running.Go(func() { repeat(underWay, t, starting.Done()) })
	}
	l.stopTasks = func(grace time.Duration) {
		stop()
		defer cancel()
		defer time.AfterFunc(grace, cancel).Stop()
		running.Wait()
	}
}

// checkHealth probes etcd as an imitated server's /readyz would.
func (l *Load) checkHealth(ctx context.Context, server int) {
	ctx, cancel := context.WithTimeout(ctx, plan.HealthDeadline)
	defer cancel()
	sent := l.rec.Now()
	_, err := l.currentRevision(ctx, l.servers[server].Control, etcdclient.Background)
	l.balancer.servers[server].checked(err == nil, sent, l.rec.Now())
}

// repeat does a task until stop is closed. A call that is under way is left to finish,
// so that its outcome is known.
func repeat(ctx context.Context, t apiserver.Task, stop <-chan struct{}) {
	ticker := time.NewTicker(max(t.First, 1))
	defer ticker.Stop()
	for again := false; ; again = true {
		select {
		case <-stop:
			return
		case <-ticker.C:
			if !again && t.First != t.Interval {
				ticker.Reset(t.Interval)
			}
			t.Do(ctx)
		}
	}
}
