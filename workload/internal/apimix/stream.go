package apimix

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/watch"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// tick is how often a stream of api-mix considers what to send.
const tick = 10 * time.Millisecond

// A stream keeps a number of random watches on one stream, and opens another stream
// when that breaks. It resumes nothing: the checker judges each watch by itself.
type stream struct {
	generator
	client *etcdclient.Client
	// lastID is the last watch ID that it chose.
	lastID int64

	// While settling, the stream reads at full speed and asks for no more watches.
	settling atomic.Bool
	// owed is set by the closing phase, to the revision that every watch must reach.
	// awaited is the same if they failed to.
	owed, awaited atomic.Int64

	mu sync.Mutex
	// asked holds the start revisions of the creates that have no answer yet, and open
	// those of the watches by their IDs. A compacted watch stays in over until it is
	// cancelled, since etcd reports no progress on a stream that holds one.
	asked []int64
	open  map[int64]int64
	over  []int64
	// reached is the revision of the last progress notice for the whole stream, and
	// heard when the last message came that was no such notice.
	reached int64
	heard   time.Time
}

func (s *stream) Member() string { return s.client.Member() }

func (s *stream) Settle() { s.settling.Store(true) }

func (s *stream) Run(ctx context.Context) {
	for ok := true; ok && !s.settling.Load(); ok = sleep.For(ctx, watch.ResumeDelay) {
		s.follow(ctx)
	}
}

// follow reads one stream to its end, while another goroutine sends on it.
func (s *stream) follow(ctx context.Context) {
	stream, err := s.client.Open(ctx, s.mix.Name)
	if err != nil {
		return
	}
	s.reset(map[int64]int64{})
	sending, stop := context.WithCancel(ctx)
	var sender sync.WaitGroup
	sender.Go(func() { s.send(sending, stream) })
	defer func() {
		stop()
		stream.Close(s.awaited.Load())
		sender.Wait()
		s.reset(nil)
	}()
	for next := time.Now(); ; {
		answer, err := stream.Next()
		if err != nil {
			return
		}
		s.note(answer)
		if rate := s.mix.ReadRate; rate > 0 && !s.settling.Load() {
			// Sleeps that ran late are made up for, but no time that the stream was idle.
			next = next.Add(max(time.Second/time.Duration(rate), time.Since(next)-tick))
			sleep.For(ctx, time.Until(next))
		}
	}
}

func (s *stream) reset(open map[int64]int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked, s.open, s.over = nil, open, nil
	s.reached = 0
	s.heard = time.Now()
}

func (s *stream) note(answer *history.WatchAnswer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, open := s.open[answer.Watch]
	switch {
	case answer.Created && len(s.asked) > 0:
		if !answer.Canceled {
			s.open[answer.Watch] = s.asked[0]
		}
		s.asked = s.asked[1:]
	case answer.Canceled && open:
		delete(s.open, answer.Watch)
		s.over = append(s.over, answer.Watch)
	case len(answer.Events) == 0 && !answer.Canceled:
		if answer.Watch == -1 {
			s.reached = answer.Revision
		}
		return
	}
	s.heard = time.Now()
}

// send sends what is due at each tick.
func (s *stream) send(ctx context.Context, stream *etcdclient.Stream) {
	times := func(rate int) int { return int(float64(rate)*tick.Seconds() + s.random.Float64()) }
	var asked time.Time
	for ok := true; ok; ok = sleep.For(ctx, tick) {
		churn, progress := times(s.mix.Churn), times(s.mix.Progress)
		if s.settling.Load() {
			churn, progress = 0, 0
			// As watch.Watcher.Await does, it asks only a stream that has been quiet.
			if quiet, done := s.progress(); !done && min(quiet, time.Since(asked)) >= watch.ProgressInterval {
				progress, asked = 1, time.Now()
			}
		}
		cancel, create := s.turnOver(churn)
		for _, id := range cancel {
			stream.Cancel(id)
		}
		for _, w := range create {
			stream.Create(w, s.watchID())
		}
		for range progress {
			stream.RequestProgress()
		}
	}
}

// turnOver picks the watches to cancel, and draws those that fill the stream up again.
func (s *stream) turnOver(churn int) (cancel []int64, create []history.Watch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cancel = s.over
	s.over = nil
	ids, owed := slices.Sorted(maps.Keys(s.open)), s.owed.Load()
	for i, place := range s.random.Perm(len(ids)) {
		// A watch of the future keeps etcd from reporting progress.
		if id := ids[place]; i < churn || owed > 0 && s.open[id] > owed {
			cancel = append(cancel, id)
			delete(s.open, id)
		}
	}
	for !s.settling.Load() && len(s.open)+len(s.asked) < s.mix.Watches {
		w := s.watch()
		create = append(create, w)
		s.asked = append(s.asked, w.Revision)
	}
	return cancel, create
}

// watchID is zero, a new ID, or one that is taken. It is never that of a watch that has
// ended, whose last events etcd would send to the new one.
func (s *stream) watchID() int64 {
	if s.flawed("watch-id") {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.open) > 0 {
			return slices.Min(slices.Collect(maps.Keys(s.open)))
		}
	}
	if !s.with("watch-id", 3) {
		return 0
	}
	s.lastID++
	return 1<<32 + s.lastID
}

// progress says for how long nothing has come, and whether the closing phase has all it wants.
func (s *stream) progress() (quiet time.Duration, done bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.heard), len(s.asked) == 0 && (len(s.open) == 0 || s.reached >= s.owed.Load())
}

func (s *stream) Expect(ctx context.Context, revision int64) error {
	s.owed.Store(revision)
	for since := time.Now(); ; {
		quiet, done := s.progress()
		switch {
		case done:
			return nil
		case min(quiet, time.Since(since)) > watch.StallLimit:
			s.awaited.Store(revision)
			return fmt.Errorf("a stream of workload %q was silent for %s, and never reached revision %d", s.mix.Name, watch.StallLimit, revision)
		case !sleep.For(ctx, tick):
			return ctx.Err()
		}
	}
}
