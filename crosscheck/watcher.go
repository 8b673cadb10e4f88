package crosscheck

import "github.com/etcdbench/etcdbench/history"

// watcher is the server's side of a watch. Its watch is nil until it is opened.
type watcher struct {
	*watch
	// next is the first revision that it has not sent.
	next  int64
	ended bool
}

func (g *generator) watchers() []*watcher {
	var watchers []*watcher
	if g.fullWatch {
		w := &watcher{}
		g.open(w, history.Watch{Key: prefix, End: prefixEnd(prefix), Revision: 2, PrevKV: true, ProgressNotify: true})
		watchers = append(watchers, w)
	}
	for range g.partWatches {
		watchers = append(watchers, &watcher{})
	}
	return watchers
}

func (g *generator) open(w *watcher, request history.Watch) {
	w.watch, w.next = &watch{start: g.clock(), request: request}, request.Revision
	if w.next == 0 {
		w.next = g.store.revision() + 1
	}
	g.trial.watches = append(g.trial.watches, w.watch)
	g.send(w, history.WatchAnswer{Created: true})
}

func (g *generator) partWatch() history.Watch {
	request := history.Watch{Key: g.anyKey(), PrevKV: g.rand.IntN(2) == 0, ProgressNotify: true}
	if g.rand.IntN(3) > 0 {
		request.Key = pick(g.rand, append([]string{prefix}, folders...))
		request.End = prefixEnd(request.Key)
	}
	if g.rand.IntN(2) == 0 {
		request.Revision = g.pastRevision()
	}
	return request
}

func (g *generator) stepWatcher(w *watcher) {
	switch {
	case w.watch == nil:
		if g.rand.IntN(4) == 0 {
			g.open(w, g.partWatch())
		}
	case w.ended:
	case w.next <= g.store.revision():
		g.catchUp(w)
	case g.rand.IntN(6) == 0:
		g.send(w, history.WatchAnswer{})
	}
}

// drain brings a watch up to the last revision, and has it say so.
func (g *generator) drain(w *watcher) {
	if w.watch == nil {
		return
	}
	for !w.ended && w.next <= g.store.revision() {
		g.catchUp(w)
	}
	if !w.ended {
		g.send(w, history.WatchAnswer{})
	}
}

// catchUp sends the events of the next few revisions in one message.
func (g *generator) catchUp(w *watcher) {
	if w.next < g.store.compacted {
		g.send(w, history.WatchAnswer{Canceled: true, CompactRevision: g.store.compacted})
		w.ended = true
		return
	}
	var events []history.Event
	for last := min(g.store.revision(), w.next+g.rand.Int64N(4)); w.next <= last; w.next++ {
		for _, e := range g.store.events[w.next] {
			if !within(e.KV.Key, w.request.Key, w.request.End) {
				continue
			}
			if e.Prev != nil && w.request.PrevKV && w.next > g.store.compacted {
				e.Prev = new(*e.Prev)
			} else {
				e.Prev = nil
			}
			events = append(events, e)
		}
	}
	if len(events) > 0 {
		g.send(w, history.WatchAnswer{Events: events})
	}
}

func (g *generator) send(w *watcher, a history.WatchAnswer) {
	a.Time, a.Revision = g.clock(), g.store.revision()
	w.answers = append(w.answers, a)
}
