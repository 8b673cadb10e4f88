package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// backup is a snapshot of the store.
type backup struct {
	store
	epoch int
}

func (s *store) clone() store {
	c := *s
	c.log, c.past, c.leases = slices.Clip(s.log), slices.Clone(s.past), map[int64][]int{}
	for i := range c.past {
		c.past[i] = slices.Clip(c.past[i])
	}
	for id, keys := range s.leases {
		c.leases[id] = slices.Clip(keys)
	}
	return c
}

// operate takes turns at snapshots and restores, spread evenly over the load.
func (r *run) operate() {
	switch done := len(r.backups) + r.epoch; {
	case r.epoch == r.Restores || int(r.calls) < (done+1)*r.Calls/(2*r.Restores+1):
	case done%2 == 0:
		r.backups = append(r.backups, backup{r.clone(), r.epoch})
	default:
		r.restore(r.backups[r.random.IntN(len(r.backups))])
	}
}

func (r *run) restore(from backup) {
	record := &history.Restore{Time: r.now, Snapshot: from.revision, Epoch: from.epoch, Bump: []int64{0, 0, 5, 1e9}[r.random.IntN(4)]}
	var open []*watcher
	for _, w := range r.watchers {
		if w.stream != 0 {
			w.end("connection reset by peer")
			open = append(open, w)
		}
	}
	r.emit(record)
	r.epoch++
	r.store = from.clone()
	if r.revision += record.Bump; record.Bump > 0 {
		r.compacted = r.revision
	}
	for key := range r.keys {
		if kv, exists := r.at(key, r.revision); exists && kv.Lease == 0 && r.Bug == RestoreLosesKey {
			r.past[key], r.Bug = nil, NoBug
		}
	}
	for _, w := range open {
		w.open()
	}
	// The leases that have ended since are back, with their whole time to live.
	r.after(2*time.Second, func() {
		for _, lease := range slices.Sorted(maps.Keys(from.leases)) {
			r.revoke(lease, r.attached(lease))
		}
	})
}
