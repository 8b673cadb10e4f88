package load

import (
	"context"
	"sync"
	"time"
)

const (
	// A deadline that is at least sharedFrom away is put off by less than
	// deadlineStep, which is a thousandth of that.
	sharedFrom   = 10 * time.Second
	deadlineStep = 10 * time.Millisecond
)

// deadlines gives operations whose deadlines are far off and nearly the same one
// context, and so one timer, between them.
type deadlines struct {
	parent context.Context

	mu     sync.Mutex
	latest *sharedDeadline
}

type sharedDeadline struct {
	ctx context.Context
	at  time.Time
	// users counts the operations, and one more while it is the latest.
	users   int
	cancel  context.CancelFunc
	release context.CancelFunc
}

// after is like context.WithTimeout, but release must be called exactly once, and
// need not end the context.
func (d *deadlines) after(timeout time.Duration) (ctx context.Context, release context.CancelFunc) {
	if timeout < sharedFrom {
		return context.WithTimeout(d.parent, timeout)
	}
	wanted := time.Now().Add(timeout)
	d.mu.Lock()
	defer d.mu.Unlock()
	if old := d.latest; old == nil || old.at.Before(wanted) || old.at.Sub(wanted) > deadlineStep {
		if old != nil {
			old.leave()
		}
		d.latest = d.open(wanted.Add(deadlineStep))
	}
	d.latest.users++
	return d.latest.ctx, d.latest.release
}

func (d *deadlines) open(at time.Time) *sharedDeadline {
	s := &sharedDeadline{at: at, users: 1}
	s.ctx, s.cancel = context.WithDeadline(d.parent, at)
	s.release = func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		s.leave()
	}
	return s
}

func (s *sharedDeadline) leave() {
	if s.users--; s.users == 0 {
		s.cancel()
	}
}
