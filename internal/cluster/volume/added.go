package volume

import (
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// addedTime matches the holds of WAL syncs with the readings of etcd's histogram.
// etcd times a sync only once it is over, so a reading may lack the latest holds,
// and to count a stall one reading early would make nonsense of both.
type addedTime struct {
	// pending holds those that no reading has shown yet. The first overdue of them
	// were over before the last reading was matched.
	pending []time.Duration
	overdue int
	total   time.Duration
	count   uint64
	sum     float64
}

func (t *addedTime) note(held time.Duration) { t.pending = append(t.pending, held) }

func (t *addedTime) within(h *history.Histogram) time.Duration {
	if h.Count <= t.count {
		return t.total
	}
	syncs, room := h.Count-t.count, h.Sum-t.sum
	taken := 0
	for _, held := range t.pending {
		if taken >= t.overdue && (uint64(taken) >= syncs || held.Seconds() > room) {
			break
		}
		taken, room, t.total = taken+1, room-held.Seconds(), t.total+held
	}
	t.pending = t.pending[taken:]
	// etcd syncs its WAL one call at a time, so only the last can be under way.
	t.overdue, t.count, t.sum = len(t.pending)-1, h.Count, h.Sum
	return t.total
}

// Added says how much of a reading of the process's WAL fsync histogram is time
// for which rules held the syncs. Readings must come in their order.
func (a *Attachment) Added(walFsync *history.Histogram) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.added.within(walFsync)
}
