package guard

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

const (
	// slowWrite is the latency that Kubernetes allows a whole write of its API.
	slowWrite = time.Second
	// slowSeconds is how many seconds in a row most writes may be slow.
	slowSeconds = 5
)

// writeTimer times the calls that write, from when they are sent, so that the run's own queue does
// not count. Each counts once: when it is answered, or as soon as it is slow, since a cluster
// that stalls answers nothing.
type writeTimer struct {
	// open has when each was sent that is yet to count, and overdue those that counted as slow
	// and have no answer yet.
	open    map[uint64]time.Time
	overdue map[uint64]bool
	// quick and slow count the current second's, and streak the slow seconds before it.
	quick, slow, streak int
}

func (w *writeTimer) sent(call uint64) { w.open[call] = time.Now() }

func (w *writeTimer) answered(call uint64) {
	sent, isOpen := w.open[call]
	switch {
	case !isOpen:
		delete(w.overdue, call)
		return
	case time.Since(sent) > slowWrite:
		w.slow++
	default:
		w.quick++
	}
	delete(w.open, call)
}

// endSecond gives the number of slow seconds in a row. One with no write under way changes nothing.
func (w *writeTimer) endSecond() int {
	for call, sent := range w.open {
		if time.Since(sent) > slowWrite {
			w.slow++
			w.overdue[call] = true
			delete(w.open, call)
		}
	}
	switch {
	case w.slow > w.quick, w.quick == 0 && len(w.overdue) > 0:
		w.streak++
	case w.quick > 0:
		w.streak = 0
	}
	w.quick, w.slow = 0, 0
	return w.streak
}

// leaderTracker holds for each member a count that rises with each election: its raft term, or its
// leader changes. So a loss shows even if it was over between two samples.
type leaderTracker map[string]float64

func (l leaderTracker) lostByStatus(member string, status *history.Status) bool {
	return l.changed(member, float64(status.Term)) || status.Leader == ""
}

func (l leaderTracker) lostByMetrics(member string, metrics *history.Metrics) bool {
	changed := metrics.LeaderChanges != nil && l.changed(member, *metrics.LeaderChanges)
	return changed || metrics.HasLeader != nil && *metrics.HasLeader == 0
}

func (l leaderTracker) changed(member string, count float64) bool {
	before, known := l[member]
	l[member] = count
	return known && count != before
}

func (g *Guard) timeWrites(ctx context.Context) {
	for second := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-second:
		}
		g.mu.Lock()
		if g.writes.endSecond() >= slowSeconds {
			g.sawDistress(fmt.Sprintf("most writes took over %v for %ds", slowWrite, slowSeconds))
		}
		g.mu.Unlock()
	}
}
