package workload

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	// resumeDelay follows a broken stream, and relistDelay a compacted watch.
	resumeDelay = 100 * time.Millisecond
	relistDelay = time.Second
	// progressInterval is how long a watch must be quiet before it is asked how far
	// it has come, and how often it is asked again.
	progressInterval = 200 * time.Millisecond
)

// A watcher follows a span of keys for the whole run, and resumes where it was
// when its stream breaks.
type watcher struct {
	// sources are tried in turn. If all lead to one member, member names it.
	sources []source
	member  string
	// key starts the span, and names it in messages.
	key string
	// lists says that it starts from a list, and lists again when it has fallen
	// behind a compaction. Otherwise it skips what was compacted.
	lists bool
	// relists says that it also lists again whenever its stream has broken.
	relists bool
	// latest is set if it cannot learn how far it has come but from events. It gives the
	// revision of the last one that it is sure to get.
	latest func() int64
	// limiter, if set, is where it waits for its turn to list.
	limiter *listLimiter
	// stall, if set, is called after each message with events.
	stall func(context.Context)

	// reached is the revision up to which it has seen everything.
	reached atomic.Int64
	// outdated is set from a restore until it moves on, since reached may lie in the future.
	outdated atomic.Bool
	// stream is nil while no watch is established.
	stream atomic.Pointer[stream]
	// listing is set while it lists, or waits for its turn to.
	listing atomic.Bool
	// awaited is set before the watcher is stopped, if it failed to catch up.
	awaited atomic.Int64
	// left is set once its workload is over and it is owed nothing more.
	left atomic.Bool
}

// listLimiter bounds the lists that a group of watchers has under way, and so their memory.
type listLimiter struct {
	turns chan struct{}
	// finished counts the lists that succeeded.
	finished atomic.Int64
}

// newCache returns a watcher like an API server's cache of one resource, over one of
// that server's connections.
func (l *Load) newCache(server *apiServer, r resource, c *etcdclient.Client, why etcdclient.Cause) *watcher {
	keys := below(l.keys.dir(r))
	from := etcdSource{c, why, history.Watch{Key: keys.key, End: keys.end, PrevKV: true, ProgressNotify: true}}
	return &watcher{sources: []source{from}, member: server.target.Member, key: keys.key, lists: true, relists: l.config.Relist}
}

// run watches until ctx ends. At the given revision the span held no key.
func (w *watcher) run(ctx context.Context, epoch int64) {
	stale := w.lists
	if !stale {
		w.reached.Store(epoch)
	}
	for attempt := 0; ; attempt++ {
		c, delay := w.sources[attempt%len(w.sources)], resumeDelay
		if stale {
			if revision, err := w.list(ctx, c); err == nil {
				w.reached.Store(revision)
				w.outdated.Store(false)
				stale = false
			}
		}
		if !stale {
			compacted, refused := w.follow(ctx, c)
			if stale = w.relists || compacted > 0 && w.lists; compacted > 0 && !w.lists {
				w.reached.Store(compacted)
			}
			if refused {
				delay = relistDelay
			}
		}
		if stale {
			delay = relistDelay
		}
		if !sleep.For(ctx, delay) {
			return
		}
	}
}

func (w *watcher) list(ctx context.Context, from source) (int64, error) {
	if w.limiter == nil {
		return from.list(ctx)
	}
	w.listing.Store(true)
	defer w.listing.Store(false)
	select {
	case w.limiter.turns <- struct{}{}:
		defer func() { <-w.limiter.turns }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	revision, err := from.list(ctx)
	if err == nil {
		w.limiter.finished.Add(1)
	}
	return revision, err
}

// follow reads one stream to its end. If a compaction ended it, it returns that
// compaction's revision. Refused says that a real API server turned the watch away.
func (w *watcher) follow(ctx context.Context, from source) (compacted int64, refused bool) {
	stream, err := from.watch(ctx, w.reached.Load()+1, len(w.sources) == 1)
	if err != nil {
		return 0, false
	}
	defer func() {
		w.stream.Store(nil)
		stream.Close(w.awaited.Load())
	}()
	for {
		answer, err := stream.Next()
		switch {
		case err != nil:
			return 0, false
		case answer.Canceled:
			return answer.CompactRevision, answer.Status != 0
		case answer.Created:
			w.stream.Store(&stream)
		case len(answer.Events) > 0:
			w.advance(answer.Events[len(answer.Events)-1].KV.ModRevision)
			if w.stall != nil {
				w.stall(ctx)
			}
		default:
			w.advance(answer.Revision)
		}
	}
}

// advance never goes back: a member that lags may report progress up to a revision
// that the watcher had passed on another.
func (w *watcher) advance(revision int64) {
	if revision > w.reached.Load() {
		w.reached.Store(revision)
		w.outdated.Store(false)
	}
}

// owed is how far the watch must come, if the cluster has come to a revision.
func (w *watcher) owed(revision int64) int64 {
	if w.latest != nil {
		return min(revision, w.latest())
	}
	return revision
}

// await reports whether the watch came to be established and to reach a revision.
// It gives up when ctx ends, or when the watch has stood still for patience.
func (w *watcher) await(ctx context.Context, revision int64, patience time.Duration) bool {
	const poll = 5 * time.Millisecond
	var asked time.Time
	var listed int64
	moved, at := time.Now(), w.reached.Load()
	for {
		stream, reached := w.stream.Load(), w.reached.Load()
		if w.left.Load() || stream != nil && reached >= revision {
			return true
		}
		if reached != at {
			moved, at = time.Now(), reached
		}
		// One that is in a line of lists does not stand still while the line moves.
		if w.listing.Load() && w.limiter.finished.Load() != listed {
			moved, listed = time.Now(), w.limiter.finished.Load()
		}
		// Old releases answer at once, even ahead of events that they owe, and so
		// Kubernetes does not ask them. A run should not provoke that for its own ends.
		if stream != nil && min(time.Since(asked), time.Since(moved)) >= progressInterval {
			(*stream).RequestProgress()
			asked = time.Now()
		}
		if time.Since(moved) > patience || !sleep.For(ctx, poll) {
			return false
		}
	}
}
