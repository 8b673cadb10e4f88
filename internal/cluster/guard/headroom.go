package guard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

const (
	// fullPercent is the share of a quota that the load keeps below.
	fullPercent = 80
	// settleTime is how long a put may take to show in the database's size. etcd
	// commits its backend every 100ms.
	settleTime = time.Second
	// checkpointSpan is how far a member may lag and still be seen to make progress.
	checkpointSpan = time.Minute
	// recordOverhead is what etcd stores beside a key and its value.
	recordOverhead = 64
	// rewritten is how many values a commit may copy, since they share its last page.
	rewritten = 6
	// slack allows for pages that are half empty.
	slack = 2
)

// headroom keeps a load from filling a database. A size that was sampled is always
// out of date, so it adds all that the load has sent and the sample may not show.
type headroom struct {
	// loads counts this load and its fellow shards, which are taken to send as much.
	loads     int64
	databases []*database
	// sent adds up the records that were admitted, and ended those whose writes are over.
	largest, sent, ended int64
	// tombstones adds up the tombstones of the keys that the run may have. A delete, a lease's expiry
	// and the clean-up each write one without asking, so its room is kept from the create on.
	tombstones int64
	// keyShare is the largest ratio of a tombstone to the record that it would end.
	keyShare float64
	// revision is the highest that any member has reported.
	revision    int64
	checkpoints []checkpoint
}

type database struct {
	member      string
	quota, size int64
	// settled is the part of headroom.ended that size takes in.
	settled int64
	// follows is set if its member is not sampled. All members store the same, so its file
	// grows only once another's is as large.
	follows bool
}

// A checkpoint says that a member which has reached revision, and is asked settleTime
// later, shows the puts that had ended.
type checkpoint struct {
	time            time.Time
	ended, revision int64
}

// A reading is what a member said of its database.
type reading struct {
	asked time.Time
	size  int64
	// revision is zero if the member did not tell it.
	revision int64
}

func newHeadroom(databases []*database, loads int) (*headroom, error) {
	for _, d := range databases {
		if d.size >= d.limit() {
			return nil, fmt.Errorf("the database of %s already holds %s, which is over %d%% of its quota of %s; "+
				"compact and defragment it, or raise the quota",
				d.member, mebibytes(d.size), fullPercent, units.Size(d.quota))
		}
	}
	return &headroom{databases: databases, loads: int64(max(loads, 1))}, nil
}

func (d *database) limit() int64 { return d.quota / 100 * fullPercent }

func (h *headroom) observe(member string, read reading) {
	now := time.Now()
	h.revision = max(h.revision, read.revision)
	h.checkpoints = append(h.checkpoints, checkpoint{now, h.ended, h.revision})
	for now.Sub(h.checkpoints[0].time) > checkpointSpan {
		h.checkpoints = h.checkpoints[1:]
	}
	if read.size == 0 {
		return
	}
	settled := h.settledIn(read)
	for _, d := range h.databases {
		switch {
		case d.follows:
			d.size = max(d.size, read.size)
		case d.member == member:
			d.size = read.size
		default:
			continue
		}
		d.settled = max(d.settled, settled)
	}
}

// settledIn gives the part of ended that a reading takes in.
func (h *headroom) settledIn(read reading) int64 {
	for _, m := range slices.Backward(h.checkpoints) {
		if read.asked.Sub(m.time) >= settleTime && m.revision <= cmp.Or(read.revision, math.MaxInt64) {
			return m.ended
		}
	}
	return 0
}

// tombstone is the record of a key's removal, which holds the whole key.
func tombstone(key int) int64 { return int64(key) + recordOverhead }

func (h *headroom) admit(key, value int, mayCreate bool) (ended func(), err error) {
	cost := int64(key+value) + recordOverhead
	if mayCreate {
		h.tombstones += tombstone(key)
	}
	h.keyShare = max(h.keyShare, float64(tombstone(key))/float64(cost))
	h.sent += cost
	h.largest = max(h.largest, cost)
	for _, d := range h.databases {
		if h.worstSize(d) > d.limit() {
			return nil, h.explain(d)
		}
	}
	return func() { h.ended += cost }, nil
}

// removed is for a key that is certainly gone. Its tombstone is now a write like any other.
func (h *headroom) removed(key int) {
	h.tombstones = max(h.tombstones-tombstone(key), 0)
	h.sent += tombstone(key)
	h.ended += tombstone(key)
}

// worstSize is how large a database may be once all that was admitted has been
// stored, and then removed.
func (h *headroom) worstSize(d *database) int64 {
	size := h.stored(d)
	return size + h.removal(size)
}

func (h *headroom) stored(d *database) int64 {
	return d.size + slack*h.loads*(h.sent-d.settled) + rewritten*h.largest
}

// removal is what the run's tombstones may add to a database. Keys expire unseen, but no more
// can be left than fit into its size.
func (h *headroom) removal(size int64) int64 {
	return slack * min(h.loads*h.tombstones, int64(h.keyShare*float64(size)))
}

// worstGrowth is the most that all which was admitted can have added to a database.
func (h *headroom) worstGrowth() int64 {
	return h.worstSize(new(database))
}

func (h *headroom) explain(d *database) error {
	return fmt.Errorf("the load was stopped to keep the database of %s below %d%% of its quota of %s: "+
		"it holds %s, %s of writes may not show in that, and removing the run's keys may take %s; "+
		"write less, or make room",
		d.member, fullPercent, units.Size(d.quota), mebibytes(d.size), mebibytes(h.loads*(h.sent-d.settled)),
		mebibytes(h.removal(h.stored(d))))
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1fMiB", float64(n)/float64(units.MiB)) }
