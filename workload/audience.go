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

// An audience is a workload's own watchers, spread over the API servers.
type audience struct {
	watchers []*watcher
	// leave ends the watch of each, and is empty until they have come.
	leave []context.CancelFunc
	// begun and over are closed at the workload's start and end. The slow watchers
	// dawdle only between them.
	begun, over chan struct{}
}

// A seating makes the watchers that share one connection to an API server.
type seating func() *watcher

func (l *Load) newAudience(p part, s shape) (a *audience, err error) {
	a = &audience{begun: make(chan struct{}), over: make(chan struct{})}
	servers, seat := len(l.servers), l.seat
	if p.spec.ViaAPI() {
		servers, seat = len(l.plane.servers), l.plane.seat
	}
	for i := range servers {
		line := &listers{turns: make(chan struct{}, s.listers())}
		// One connection serves the slow watchers, and one the others.
		connections := map[bool]seating{}
		for n := i; n < s.watchers; n += servers {
			slow := n < s.slow
			if connections[slow] == nil {
				if connections[slow], err = seat(i, p.spec.Name, s, slow); err != nil {
					return nil, err
				}
			}
			w := connections[slow]()
			if w.listers = line; slow {
				w.dawdle = a.dawdler(s.stall)
			}
			a.watchers = append(a.watchers, w)
		}
	}
	return a, nil
}

func (l *Load) seat(index int, workload string, s shape, slow bool) (seating, error) {
	server := l.servers[index]
	target := server.target
	target.Slow, target.Wide = slow, false
	c, err := l.dial(server.name+"/"+workload, target)
	return func() *watcher {
		return l.newCache(server, s.resource, c, etcdclient.Cause{Purpose: history.PurposeLoad, Workload: workload})
	}, err
}

// dawdler returns a slow watcher's habit. A reader that is merely slow would not do:
// etcd queues 128 messages for it, and the news of a compaction comes behind them.
func (a *audience) dawdler(stall time.Duration) func(context.Context) {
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

func (a *audience) present() bool { return len(a.leave) > 0 }

// gather starts the watchers, unless they are there.
func (a *audience) gather(l *Load) {
	if a.present() {
		return
	}
	for _, w := range a.watchers {
		ctx, cancel := context.WithCancel(l.watches)
		a.leave = append(a.leave, cancel)
		l.watching.Go(func() { w.run(ctx, 0) })
	}
}

// attend has the audience watch from start to end. If that is the end of the run,
// it stays, so that the closing phase can see whether it missed anything.
func (a *audience) attend(ctx context.Context, l *Load, start, end time.Duration, stay bool) {
	defer close(a.over)
	if len(a.watchers) == 0 || !sleep.For(ctx, start-l.rec.Now()) {
		return
	}
	a.gather(l)
	close(a.begun)
	if sleep.For(ctx, end-l.rec.Now()) && !stay {
		a.disperse(l)
	}
}

// disperse lets each watcher go once it has come as far as any watch has by now. If
// they left at once, the events that were late would be missing from the lag.
func (a *audience) disperse(l *Load) {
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
				a.leave[i]()
			}
		})
	}
}
