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
	// markSpan is how far a member may lag and still be seen to make progress.
	markSpan = time.Minute
	// recordOverhead is what etcd stores beside a key and its value.
	recordOverhead = 64
	// rewritten is how many values a commit may copy, since they share its last page.
	rewritten = 6
	// slack allows for pages that are half empty.
	slack = 2
)

// room keeps a load from filling a database. A size that was sampled is always
// out of date, so it adds all that the load has sent and the sample may not show.
type room struct {
	// loads counts this load and its fellow shards, which are taken to send as much.
	loads     int64
	databases []*database
	// sent adds up the records that were admitted, and ended those whose writes are over.
	largest, sent, ended int64
	// owed adds up the tombstones of the keys that the run may have. A delete, a lease's expiry
	// and the clean-up each write one without asking, so its room is kept from the create on.
	owed int64
	// keyShare is the largest ratio of a tombstone to the record that it would end.
	keyShare float64
	// revision is the highest that any member has reported.
	revision int64
	marks    []mark
}

type database struct {
	member      string
	quota, size int64
	// settled is the part of room.ended that size takes in.
	settled int64
	// follows is set if its member is not sampled. All members store the same, so its file
	// grows only once another's is as large.
	follows bool
}

// A mark says that a member which has reached revision, and is asked settleTime
// later, shows the puts that had ended.
type mark struct {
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

func newRoom(databases []*database, loads int) (*room, error) {
	for _, d := range databases {
		if d.size >= d.limit() {
			return nil, fmt.Errorf("the database of %s already holds %s, which is over %d%% of its quota of %s; "+
				"compact and defragment it, or raise the quota",
				d.member, mebibytes(d.size), fullPercent, units.Size(d.quota))
		}
	}
	return &room{databases: databases, loads: int64(max(loads, 1))}, nil
}

func (d *database) limit() int64 { return d.quota / 100 * fullPercent }

func (r *room) observe(member string, read reading) {
	now := time.Now()
	r.revision = max(r.revision, read.revision)
	r.marks = append(r.marks, mark{now, r.ended, r.revision})
	for now.Sub(r.marks[0].time) > markSpan {
		r.marks = r.marks[1:]
	}
	if read.size == 0 {
		return
	}
	settled := r.settledIn(read)
	for _, d := range r.databases {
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
func (r *room) settledIn(read reading) int64 {
	for _, m := range slices.Backward(r.marks) {
		if read.asked.Sub(m.time) >= settleTime && m.revision <= cmp.Or(read.revision, math.MaxInt64) {
			return m.ended
		}
	}
	return 0
}

// tombstone is the record of a key's removal, which holds the whole key.
func tombstone(key int) int64 { return int64(key) + recordOverhead }

func (r *room) admit(key, value int, mayCreate bool) (ended func(), err error) {
	cost := int64(key+value) + recordOverhead
	if mayCreate {
		r.owed += tombstone(key)
	}
	r.keyShare = max(r.keyShare, float64(tombstone(key))/float64(cost))
	r.sent += cost
	r.largest = max(r.largest, cost)
	for _, d := range r.databases {
		if r.worstSize(d) > d.limit() {
			return nil, r.explain(d)
		}
	}
	return func() { r.ended += cost }, nil
}

// removed is for a key that is certainly gone. Its tombstone is now a write like any other.
func (r *room) removed(key int) {
	r.owed = max(r.owed-tombstone(key), 0)
	r.sent += tombstone(key)
	r.ended += tombstone(key)
}

// worstSize is how large a database may be once all that was admitted has been
// stored, and then removed.
func (r *room) worstSize(d *database) int64 {
	size := r.stored(d)
	return size + r.removal(size)
}

func (r *room) stored(d *database) int64 {
	return d.size + slack*r.loads*(r.sent-d.settled) + rewritten*r.largest
}

// removal is what the run's tombstones may add to a database. Keys expire unseen, but no more
// can be left than fit into its size.
func (r *room) removal(size int64) int64 {
	return slack * min(r.loads*r.owed, int64(r.keyShare*float64(size)))
}

// worstGrowth is the most that all which was admitted can have added to a database.
func (r *room) worstGrowth() int64 {
	return r.worstSize(new(database))
}

func (r *room) explain(d *database) error {
	return fmt.Errorf("the load was stopped to keep the database of %s below %d%% of its quota of %s: "+
		"it holds %s, %s of writes may not show in that, and removing the run's keys may take %s; "+
		"write less, or make room",
		d.member, fullPercent, units.Size(d.quota), mebibytes(d.size), mebibytes(r.loads*(r.sent-d.settled)),
		mebibytes(r.removal(r.stored(d))))
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1fMiB", float64(n)/float64(units.MiB)) }
