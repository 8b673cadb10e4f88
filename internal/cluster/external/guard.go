package external

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

const (
	// assumedQuota is etcd's default.
	assumedQuota = int64(2 * units.GiB)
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
)

// A guard keeps a load from filling a database. A size that was sampled is always
// out of date, so it adds all that the load has sent and the sample may not show.
type guard struct {
	// tombstone is what the removal of one key will add.
	tombstone int64
	// loads counts this load and its fellow shards, which are taken to send as much.
	loads int64
	// blind is set, before the load starts, if no member tells its size.
	blind bool

	mu        sync.Mutex
	databases []*database
	// puts and largest describe all that was admitted. sent adds up its bytes with
	// their overhead, and ended those of the puts that are over.
	puts, largest, sent, ended int64
	// revision is the highest that any member has reported.
	revision int64
	marks    []mark
	refusal  error
}

type database struct {
	member      string
	quota, size int64
	// settled is the part of guard.ended that size takes in.
	settled int64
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

func newGuard(prefix Prefix) *guard {
	const longestName = 96
	return &guard{loads: 1, tombstone: int64(len(prefix.text)) + longestName + recordOverhead}
}

// watch adds a member's database. A quota of zero is not known, and a negative
// one is off; the size that etcd advises at most then stands in for it.
func (g *guard) watch(member string, quota int64) {
	if quota < 0 {
		quota = int64(8 * units.GiB)
	}
	g.databases = append(g.databases, &database{member: member, quota: cmp.Or(quota, assumedQuota)})
}

// begin follows the first readings. It drops the databases that have none. If that
// leaves none, it takes them all to be half full.
func (g *guard) begin() error {
	unread := func(d *database) bool { return d.size == 0 }
	g.blind = !slices.ContainsFunc(g.databases, func(d *database) bool { return !unread(d) })
	if !g.blind {
		g.databases = slices.DeleteFunc(g.databases, unread)
	}
	for _, d := range g.databases {
		if g.blind {
			d.size = d.quota / 2
		}
		if d.size >= d.limit() {
			return fmt.Errorf("the database of %s already holds %s, which is over %d%% of its quota of %s; compact and defragment it, or raise the quota",
				d.member, mebibytes(d.size), fullPercent, units.Size(d.quota))
		}
	}
	return nil
}

func (d *database) limit() int64 { return d.quota / 100 * fullPercent }

func (g *guard) observe(member string, r reading) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	g.revision = max(g.revision, r.revision)
	g.marks = append(g.marks, mark{now, g.ended, g.revision})
	for now.Sub(g.marks[0].time) > markSpan {
		g.marks = g.marks[1:]
	}
	i := slices.IndexFunc(g.databases, func(d *database) bool { return d.member == member })
	if i < 0 || r.size == 0 {
		return
	}
	d := g.databases[i]
	d.size = r.size
	for _, m := range slices.Backward(g.marks) {
		if r.asked.Sub(m.time) >= settleTime && m.revision <= cmp.Or(r.revision, math.MaxInt64) {
			d.settled = max(d.settled, m.ended)
			break
		}
	}
}

// admit is cluster.Terms.Admit. It never waits for room, since the wait would pass
// for etcd's latency. Once it has refused, it refuses everything.
func (g *guard) admit(bytes int) (done func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.refusal != nil {
		return nil, g.refusal
	}
	cost := int64(bytes) + recordOverhead
	g.puts, g.largest, g.sent = g.puts+1, max(g.largest, cost), g.sent+cost
	for _, d := range g.databases {
		if g.worstSize(d) > d.limit() {
			g.refusal = g.explain(d)
			return nil, g.refusal
		}
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.ended += cost
	}, nil
}

// worstSize is how large a database may be once all that was admitted has been
// stored, and then removed.
func (g *guard) worstSize(d *database) int64 {
	// Pages can be half empty.
	size := d.size + 2*g.loads*(g.sent-d.settled) + rewritten*g.largest
	// The run cannot have more keys than it made puts, or than fit into that size.
	keys := min(g.loads*g.puts, size/(g.sent/g.puts))
	return size + keys*g.tombstone
}

func (g *guard) explain(d *database) error {
	holds := "holds " + mebibytes(d.size)
	if g.blind {
		holds = "is assumed to have been half full"
	}
	return fmt.Errorf("the load was stopped to keep the database of %s below %d%% of its quota of %s: it %s, and %s of writes may not show in that; write less, or make room",
		d.member, fullPercent, units.Size(d.quota), holds, mebibytes(g.loads*(g.sent-d.settled)))
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1fMiB", float64(n)/float64(units.MiB)) }
