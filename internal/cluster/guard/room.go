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
	// longestName bounds what follows the run's prefix in a key.
	longestName = 96
)

// room keeps a load from filling a database. A size that was sampled is always
// out of date, so it adds all that the load has sent and the sample may not show.
type room struct {
	// tombstone is what the removal of one key will add.
	tombstone int64
	// loads counts this load and its fellow shards, which are taken to send as much.
	loads     int64
	databases []*database
	// puts and largest describe all that was admitted. sent adds up its bytes with
	// their overhead, and ended those of the puts that are over.
	puts, largest, sent, ended int64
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

func newRoom(databases []*database, keyLength, loads int) (*room, error) {
	for _, d := range databases {
		if d.size >= d.limit() {
			return nil, fmt.Errorf("the database of %s already holds %s, which is over %d%% of its quota of %s; "+
				"compact and defragment it, or raise the quota",
				d.member, mebibytes(d.size), fullPercent, units.Size(d.quota))
		}
	}
	tombstone := int64(keyLength) + longestName + recordOverhead
	return &room{databases: databases, loads: int64(max(loads, 1)), tombstone: tombstone}, nil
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

func (r *room) admit(bytes int64) (ended func(), err error) {
	cost := bytes + recordOverhead
	r.puts++
	r.sent += cost
	r.largest = max(r.largest, cost)
	for _, d := range r.databases {
		if r.worstSize(d) > d.limit() {
			return nil, r.explain(d)
		}
	}
	return func() { r.ended += cost }, nil
}

// worstSize is how large a database may be once all that was admitted has been
// stored, and then removed.
func (r *room) worstSize(d *database) int64 {
	// Pages can be half empty.
	size := d.size + 2*r.loads*(r.sent-d.settled) + rewritten*r.largest
	// The run cannot have more keys than it made puts, or than fit into that size.
	keys := min(r.loads*r.puts, size/(r.sent/r.puts))
	return size + keys*r.tombstone
}

// worstGrowth is the most that all which was admitted can have added to a database.
func (r *room) worstGrowth() int64 {
	if r.puts == 0 {
		return 0
	}
	return r.worstSize(new(database))
}

func (r *room) explain(d *database) error {
	return fmt.Errorf("the load was stopped to keep the database of %s below %d%% of its quota of %s: "+
		"it holds %s, and %s of writes may not show in that; write less, or make room",
		d.member, fullPercent, units.Size(d.quota), mebibytes(d.size), mebibytes(r.loads*(r.sent-d.settled)))
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1fMiB", float64(n)/float64(units.MiB)) }
