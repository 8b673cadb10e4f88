package local

import (
	"cmp"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/etcdbench/etcdbench/faults"
)

// throttlePeriod is that of Linux's own CPU limits.
const throttlePeriod = 100 * time.Millisecond

// A governor stops and continues one member, for as long as it has throttles.
type governor struct {
	mu        sync.Mutex
	throttles []*throttle
	// Closing quit ends the cycle, which then closes ended.
	quit, ended chan struct{}
}

type throttle struct {
	governor *governor
	share    float64
	times    int
	total    time.Duration
}

// Throttle implements faults.Throttler.
func (c *Cluster) Throttle(name string, share float64) (faults.Throttle, error) {
	m, err := c.member(name)
	if err != nil {
		return nil, err
	}
	g := &m.governor
	g.mu.Lock()
	defer g.mu.Unlock()
	t := &throttle{governor: g, share: share}
	if g.throttles = append(g.throttles, t); len(g.throttles) == 1 {
		before := g.ended
		g.quit, g.ended = make(chan struct{}), make(chan struct{})
		go g.cycle(m, before, g.quit, g.ended)
	}
	return t, nil
}

// cycle waits for the cycle before it, so that only one signals the member.
func (g *governor) cycle(m *member, before, quit <-chan struct{}, ended chan<- struct{}) {
	defer close(ended)
	if before != nil {
		<-before
	}
	wait := func(d time.Duration) bool {
		select {
		case <-time.After(d):
			return true
		case <-quit:
			return false
		}
	}
	for {
		running := time.Duration(g.share() * float64(throttlePeriod))
		p, began := m.nudge(syscall.SIGSTOP), time.Now()
		goOn := wait(throttlePeriod - running)
		if p != nil {
			if _, err := p.frozen(); err == nil {
				g.note(time.Since(began))
			}
		}
		m.nudge(syscall.SIGCONT)
		if !goOn || !wait(running) {
			return
		}
	}
}

func (g *governor) share() float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.throttles) == 0 {
		return 1
	}
	return slices.MinFunc(g.throttles, func(a, b *throttle) int { return cmp.Compare(a.share, b.share) }).share
}

func (g *governor) note(held time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, t := range g.throttles {
		t.times, t.total = t.times+1, t.total+held
	}
}

func (t *throttle) Held() (int, time.Duration) {
	t.governor.mu.Lock()
	defer t.governor.mu.Unlock()
	return t.times, t.total
}

func (t *throttle) Lift() {
	g := t.governor
	g.mu.Lock()
	g.throttles = slices.DeleteFunc(g.throttles, func(other *throttle) bool { return other == t })
	last, quit, ended := len(g.throttles) == 0, g.quit, g.ended
	g.mu.Unlock()
	if last {
		close(quit)
		<-ended
	}
}

// nudge signals a member that runs, and returns its process. It leaves alone one
// that a fault has paused, which must not get to run.
func (m *member) nudge(sig syscall.Signal) *process {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fate != nil || m.paused || m.process.signal(sig) != nil {
		return nil
	}
	return m.process
}
