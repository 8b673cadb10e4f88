// Package watch follows keys for a whole run, as an API server's cache or an informer does.
//
// A [Watcher] lists, watches from there, resumes when its stream breaks, and lists again
// when a compaction has overtaken it. Its [Source] is etcd or a real API server. The clients
// record every message, so a watcher keeps nothing but the revision that it has reached.
//
// That revision is what the load waits for, after the starting population and at the end.
// A watcher that stands still then says so in the history, and the checker holds it against etcd.
package watch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	// ResumeDelay follows a broken stream.
	ResumeDelay = 100 * time.Millisecond
	// RelistDelay follows a compacted watch.
	RelistDelay = time.Second
	// ProgressInterval is how long a watch must be quiet before it is asked how far
	// it has come, and how often it is asked again.
	ProgressInterval = 200 * time.Millisecond
	// StallLimit is how long a watch on a healthy cluster may stand still.
	StallLimit = 15 * time.Second
)

// A Watcher follows a span of keys for the whole run, and resumes where it was
// when its stream breaks.
type Watcher struct {
	// Sources are tried in turn. If all lead to one member, Member names it.
	Sources []Source
	Member  string
	// Key starts the span, and names it in messages.
	Key string
	// Lists says that it starts from a list, and lists again when it has fallen
	// behind a compaction. Otherwise it skips what was compacted.
	Lists bool
	// Listed says that the first of those lists counts as done.
	Listed bool
	// Relists says that it also lists again whenever its stream has broken.
	Relists bool
	// Latest is set if it cannot learn how far it has come but from events. It gives the
	// revision of the last one that it is sure to get.
	Latest func() int64
	// Lost, if set, says whether its source can no longer be expected to follow the cluster.
	Lost func() bool
	// Limiter, if set, is where it waits for its turn to list.
	Limiter *ListLimiter
	// Stall, if set, is called after each message with events.
	Stall func(context.Context)

	// Reached is the revision up to which it has seen everything.
	Reached atomic.Int64
	// Outdated is set from a restore until it moves on, since Reached may lie in the future.
	Outdated atomic.Bool
	// stream is nil while no watch is established.
	stream atomic.Pointer[Stream]
	// listing is set while it lists, or waits for its turn to.
	listing atomic.Bool
	// awaited is set before the watcher is stopped, if it failed to catch up.
	awaited atomic.Int64
	// left is set once its workload is over and it is owed nothing more.
	left atomic.Bool
}

// A ListLimiter bounds the lists that a group of watchers has under way, and so their memory.
type ListLimiter struct {
	turns chan struct{}
	// finished counts the lists that succeeded.
	finished atomic.Int64
}

// NewListLimiter allows that many lists at once.
func NewListLimiter(lists int) *ListLimiter { return &ListLimiter{turns: make(chan struct{}, lists)} }

// Run watches until ctx ends. It has seen all up to the given revision, unless it has yet to list.
func (w *Watcher) Run(ctx context.Context, epoch int64) {
	stale := w.Lists && !w.Listed
	if !stale {
		w.Reached.Store(epoch)
	}
	for attempt := 0; ; attempt++ {
		c, delay := w.Sources[attempt%len(w.Sources)], ResumeDelay
		if stale {
			if revision, err := w.list(ctx, c); err == nil {
				w.Reached.Store(revision)
				w.Outdated.Store(false)
				stale = false
			}
		}
		if !stale {
			compacted, refused := w.follow(ctx, c)
			stale = w.Relists || compacted > 0 && w.Lists
			if compacted > 0 && !w.Lists {
				w.Reached.Store(compacted)
			}
			if refused {
				delay = RelistDelay
			}
		}
		if stale {
			delay = RelistDelay
		}
		if !sleep.For(ctx, delay) {
			return
		}
	}
}

func (w *Watcher) list(ctx context.Context, from Source) (int64, error) {
	if w.Limiter == nil {
		return from.List(ctx)
	}
	w.listing.Store(true)
	defer w.listing.Store(false)
	select {
	case w.Limiter.turns <- struct{}{}:
		defer func() { <-w.Limiter.turns }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	revision, err := from.List(ctx)
	if err == nil {
		w.Limiter.finished.Add(1)
	}
	return revision, err
}

// follow reads one stream to its end. If a compaction ended it, it returns that
// compaction's revision. Refused says that a real API server turned the watch away.
func (w *Watcher) follow(ctx context.Context, from Source) (compacted int64, refused bool) {
	stream, err := from.Watch(ctx, w.Reached.Load()+1, len(w.Sources) == 1)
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
			if w.Stall != nil {
				w.Stall(ctx)
			}
		default:
			w.advance(answer.Revision)
		}
	}
}

// advance never goes back: a member that lags may report progress up to a revision
// that the watcher had passed on another.
func (w *Watcher) advance(revision int64) {
	if revision > w.Reached.Load() {
		w.Reached.Store(revision)
		w.Outdated.Store(false)
	}
}

// owed is how far the watch must come, if the cluster has come to a revision.
func (w *Watcher) owed(revision int64) int64 {
	if w.Latest != nil {
		return min(revision, w.Latest())
	}
	return revision
}

// Expect waits until the watch has all that it is owed up to a revision. If it stands
// still instead, its end will say so in the history.
func (w *Watcher) Expect(ctx context.Context, revision int64) error {
	revision = w.owed(revision)
	if w.Await(ctx, revision, StallLimit) {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w.awaited.Store(revision)
	return fmt.Errorf("a watch on %s stood at revision %d for %s, and never reached %d",
		w.Key, w.Reached.Load(), StallLimit, revision)
}

// Retire waits for the same, however long it takes, and reports whether it came to that.
// Nothing more is then expected of the watch.
func (w *Watcher) Retire(ctx context.Context, revision int64) bool {
	w.left.Store(w.Await(ctx, w.owed(revision), math.MaxInt64))
	return w.left.Load()
}

// Await reports whether the watch came to be established and to reach a revision.
// It gives up when ctx ends, or when the watch has stood still for stallLimit.
func (w *Watcher) Await(ctx context.Context, revision int64, stallLimit time.Duration) bool {
	const poll = 5 * time.Millisecond
	var asked time.Time
	var listed int64
	moved, at := time.Now(), w.Reached.Load()
	for {
		stream, reached := w.stream.Load(), w.Reached.Load()
		if w.left.Load() || stream != nil && reached >= revision {
			return true
		}
		if reached != at {
			moved, at = time.Now(), reached
		}
		// One that is in a line of lists does not stand still while the line moves.
		if w.listing.Load() && w.Limiter.finished.Load() != listed {
			moved, listed = time.Now(), w.Limiter.finished.Load()
		}
		// Old releases answer at once, even ahead of events that they owe, and so
		// Kubernetes does not ask them. A run should not provoke that for its own ends.
		if stream != nil && min(time.Since(asked), time.Since(moved)) >= ProgressInterval {
			(*stream).RequestProgress()
			asked = time.Now()
		}
		if time.Since(moved) > stallLimit || !sleep.For(ctx, poll) {
			return false
		}
	}
}

// A Source is where a watcher gets its span of keys.
type Source interface {
	// List returns the revision at which it read them.
	List(ctx context.Context) (int64, error)
	// Watch starts at a revision. It waits for a connection only if waitForReady is set.
	Watch(ctx context.Context, from int64, waitForReady bool) (Stream, error)
}

// A Stream is one watch, which records what it gets.
type Stream interface {
	Next() (*history.WatchAnswer, error)
	RequestProgress()
	Close(awaited int64)
}

type etcdSource struct {
	client *etcdclient.Client
	cause  etcdclient.Cause
	span   history.Watch
}

// FromEtcd reads a span from etcd itself. The cause is that of its lists, and names the
// workload that it belongs to, if any.
func FromEtcd(c *etcdclient.Client, why etcdclient.Cause, keys history.Watch) Source {
	return etcdSource{c, why, keys}
}

func (s etcdSource) List(ctx context.Context) (int64, error) {
	all := etcdclient.Listing{Span: etcdclient.Span{Key: s.span.Key, End: s.span.End}}
	err := all.ReadAll(ctx, s.client, s.cause, plan.ListLimit)
	return all.Revision, err
}

func (s etcdSource) Watch(ctx context.Context, from int64, waitForReady bool) (Stream, error) {
	if !waitForReady && !s.client.Connected() {
		return nil, errors.New("there is no connection")
	}
	s.span.Revision = from
	return s.client.Watch(ctx, s.cause.Workload, s.span)
}
