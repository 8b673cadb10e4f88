package workload

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// A watchGroup is a workload's own watchers, spread over the API servers.
type watchGroup struct {
	watchers []*watcher
	// cancels ends the watch of each, and is empty until they have come.
	cancels []context.CancelFunc
	// begun and over are closed at the workload's start and end. The slow watchers
	// stall only between them.
	begun, over chan struct{}
}

// A watcherFactory makes the watchers that share one connection to an API server.
type watcherFactory func() *watcher

func (l *Load) newWatchGroup(p part, s shape) (a *watchGroup, err error) {
	a = &watchGroup{begun: make(chan struct{}), over: make(chan struct{})}
	servers, seat := len(l.servers), l.dialWatchers
	if p.spec.ViaAPI() {
		servers, seat = len(l.real.servers), l.real.dialWatchers
	}
	for i := range servers {
		line := &listLimiter{turns: make(chan struct{}, s.listers())}
		// One connection serves the slow watchers, and one the others.
		connections := map[bool]watcherFactory{}
		for n := i; n < s.watchers; n += servers {
			slow := n < s.slow
			if connections[slow] == nil {
				if connections[slow], err = seat(i, p.spec.Name, s, slow); err != nil {
					return nil, err
				}
			}
			w := connections[slow]()
			if w.limiter = line; slow {
				w.stall = a.stalls(s.stall)
			}
			a.watchers = append(a.watchers, w)
		}
	}
	return a, nil
}

func (l *Load) dialWatchers(index int, workload string, s shape, slow bool) (watcherFactory, error) {
	server := l.servers[index]
	target := server.target
	target.Slow, target.Wide = slow, false
	c, err := l.dial(server.name+"/"+workload, target)
	return func() *watcher {
		return l.newCache(server, s.resource, c, etcdclient.Cause{Purpose: history.PurposeLoad, Workload: workload})
	}, err
}

// stalls returns a slow watcher's habit. A reader that is merely slow would not do:
// etcd queues 128 messages for it, and the news of a compaction comes behind them.
func (a *watchGroup) stalls(stall time.Duration) func(context.Context) {
	var readUntil time.Time
	return func(ctx context.Context) {
		select {
		case <-a.begun:
		default:
			return
		}
		if time.Now().Before(readUntil) {
			return
		}
		select {
		case <-time.After(stall):
		case <-a.over:
		case <-ctx.Done():
		}
		readUntil = time.Now().Add(stall)
	}
}

func (a *watchGroup) isOpen() bool { return len(a.cancels) > 0 }

// open starts the watchers, unless they are there.
func (a *watchGroup) open(l *Load) {
	if a.isOpen() {
		return
	}
	for _, w := range a.watchers {
		ctx, cancel := context.WithCancel(l.watches)
		a.cancels = append(a.cancels, cancel)
		l.watching.Go(func() { w.run(ctx, 0) })
	}
}

// run has the group watch from start to end. If that is the end of the run,
// it stays, so that the closing phase can see whether it missed anything.
func (a *watchGroup) run(ctx context.Context, l *Load, start, end time.Duration, stay bool) {
	defer close(a.over)
	if len(a.watchers) == 0 || !sleep.For(ctx, start-l.rec.Now()) {
		return
	}
	a.open(l)
	close(a.begun)
	if sleep.For(ctx, end-l.rec.Now()) && !stay {
		a.closeWhenCaughtUp(l)
	}
}

// closeWhenCaughtUp lets each watcher go once it has come as far as any watch has by now. If
// they left at once, the events that were late would be missing from the lag.
func (a *watchGroup) closeWhenCaughtUp(l *Load) {
	var furthest int64
	for _, w := range slices.Concat(l.watchers, a.watchers) {
		if !w.outdated.Load() {
			furthest = max(furthest, w.reached.Load())
		}
	}
	for i, w := range a.watchers {
		l.watching.Go(func() {
			if w.await(l.watches, w.owed(furthest), math.MaxInt64) {
				w.left.Store(true)
				a.cancels[i]()
			}
		})
	}
}
