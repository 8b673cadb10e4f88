package workload

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/history"
)

// stallLimit is how long a watch on a healthy cluster may stand still.
const stallLimit = 15 * time.Second

// startWatchers opens the API servers' watches, and for each resource that they do
// not watch, one for the checker: only a watch shows when a lease's keys expired.
func (l *Load) startWatchers(epoch int64) error {
	for _, server := range l.servers {
		for _, r := range l.resources {
			if r.cached {
				server.caches[r] = l.newCache(server, r, server.clients[r], background)
				l.watchers = append(l.watchers, server.caches[r])
			}
		}
		if l.config.Compaction > 0 {
			from := etcdSource{server.control, background, history.Watch{Key: l.keys.compactKey()}}
			l.watchers = append(l.watchers, &watcher{sources: []source{from}, member: server.target.Member, key: from.span.Key})
		}
	}
	if l.real != nil {
		l.watchers = append(l.watchers, l.real.informers()...)
	}
	for _, r := range l.resources {
		if r.cached {
			continue
		}
		keys := below(l.keys.dir(r))
		w := &watcher{key: keys.key}
		for _, member := range l.config.Members {
			// Its events count in watch-lag, so it has no faster link than the others.
			member.Endpoint = l.config.endpoint(member, member)
			c, err := l.dial("checker/"+r.path, member.target())
			if err != nil {
				return err
			}
			w.sources = append(w.sources, etcdSource{c, background, history.Watch{Key: keys.key, End: keys.end}})
		}
		l.checkerWatches.watchers = append(l.checkerWatches.watchers, w)
	}

	for _, w := range l.watchers {
		l.watching.Go(func() { w.run(l.watches, epoch) })
	}
	l.watchers = append(l.watchers, l.checkerWatches.watchers...)
	l.startCheckerWatches(epoch)
	return nil
}

// checkerWatches are the watchers that only the checker needs.
type checkerWatches struct {
	watchers []*watcher
	running  sync.WaitGroup
	cancel   context.CancelFunc
}

func (l *Load) startCheckerWatches(revision int64) {
	ctx, cancel := context.WithCancel(l.watches)
	l.checkerWatches.cancel = cancel
	for _, w := range l.checkerWatches.watchers {
		l.checkerWatches.running.Go(func() { w.run(ctx, revision) })
	}
}

func (w *checkerWatches) stop() {
	if w.cancel != nil {
		w.cancel()
	}
	w.running.Wait()
}

// openWatchers lists the watchers that are meant to be watching.
func (l *Load) openWatchers() []*watcher {
	all := slices.Clone(l.watchers)
	for _, d := range l.drivers {
		if d.watchGroup.isOpen() {
			all = append(all, d.watchGroup.watchers...)
		}
	}
	// Nobody expects the watches of a member that is down to move, nor those of a real API
	// server that is out of touch.
	return slices.DeleteFunc(all, func(w *watcher) bool {
		from, viaAPI := w.sources[0].(apiSource)
		return slices.Contains(l.down, w.member) || viaAPI && from.server.lost.Load()
	})
}

// awaitWatchers waits until every watch has reached a revision. One that stands
// still instead is marked, and its end will say so in the history.
func (l *Load) awaitWatchers(ctx context.Context, revision int64) error {
	var group errgroup.Group
	for _, w := range l.openWatchers() {
		group.Go(func() error {
			revision := w.owed(revision)
			if w.await(ctx, revision, stallLimit) {
				return nil
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			w.awaited.Store(revision)
			return fmt.Errorf("a watch on %s stood at revision %d for %s, and never reached %d",
				w.key, w.reached.Load(), stallLimit, revision)
		})
	}
	for _, d := range l.drivers {
		if mix, is := d.pattern.(*apiMix); is {
			for _, s := range mix.streams {
				if s.begun.Load() && !slices.Contains(l.down, s.member) {
					group.Go(func() error { return s.await(ctx, revision) })
				}
			}
		}
	}
	return group.Wait()
}
