package process

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

// throttlePeriod is that of Linux's own CPU limits.
const throttlePeriod = 100 * time.Millisecond

// A Throttler stops and continues the processes of one member, for as long as it has
// throttles. The tightest of them counts. The zero value has none.
type Throttler struct {
	mu        sync.Mutex
	throttles []*Throttle
	// quit ends the cycle, which then closes ended.
	quit  context.CancelFunc
	ended chan struct{}
}

// Throttle is one limit on the share of the time in which a process runs.
type Throttle struct {
	throttler *Throttler
	share     float64
	times     int
	total     time.Duration
}

// A Signaller signals a member's current process and returns it, or nil if it sent nothing.
type Signaller func(syscall.Signal) *Process

// Add puts a throttle in force. All calls must pass the same signaller.
func (th *Throttler) Add(share float64, signal Signaller) *Throttle {
	th.mu.Lock()
	defer th.mu.Unlock()
	t := &Throttle{throttler: th, share: share}
	if th.throttles = append(th.throttles, t); len(th.throttles) == 1 {
		ctx, quit := context.WithCancel(context.Background())
		before := th.ended
		th.quit, th.ended = quit, make(chan struct{})
		go th.cycle(ctx, signal, before, th.ended)
	}
	return t
}

// cycle waits for the cycle before it, so that only one signals the member.
func (th *Throttler) cycle(ctx context.Context, signal Signaller, before <-chan struct{}, ended chan<- struct{}) {
	defer close(ended)
	if before != nil {
		<-before
	}
	for {
		running := time.Duration(th.share() * float64(throttlePeriod))
		p := signal(syscall.SIGSTOP)
		began := time.Now()
		goOn := sleep.For(ctx, throttlePeriod-running)
		if p != nil {
			if _, err := p.Frozen(); err == nil {
				th.note(time.Since(began))
			}
		}
		signal(syscall.SIGCONT)
		if !goOn || !sleep.For(ctx, running) {
			return
		}
	}
}

func (th *Throttler) share() float64 {
	th.mu.Lock()
	defer th.mu.Unlock()
	if len(th.throttles) == 0 {
		return 1
	}
	return slices.MinFunc(th.throttles, func(a, b *Throttle) int { return cmp.Compare(a.share, b.share) }).share
}

func (th *Throttler) note(held time.Duration) {
	th.mu.Lock()
	defer th.mu.Unlock()
	for _, t := range th.throttles {
		t.times++
		t.total += held
	}
}

// Held says how often the process was seen stopped, and for how long in all.
func (t *Throttle) Held() (int, time.Duration) {
	t.throttler.mu.Lock()
	defer t.throttler.mu.Unlock()
	return t.times, t.total
}

// Lift ends the throttle. If it was the last, the process runs on.
func (t *Throttle) Lift() {
	th := t.throttler
	th.mu.Lock()
	th.throttles = slices.DeleteFunc(th.throttles, func(other *Throttle) bool { return other == t })
	last := len(th.throttles) == 0
	quit, ended := th.quit, th.ended
	th.mu.Unlock()
	if last {
		quit()
		<-ended
	}
}
