package traffic

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// demand follows what each workload has etcd hold in memory: lists, values that are being
// written, and watchers. Lists through a real API server are left out, since its cache may serve them.
type demand struct {
	lists map[listKind]*listCalls
	// written holds the bytes of each workload's puts, by when they were sent.
	written map[string]*amounts
	writers nameCache[amounts]
	// grain is how finely those times are kept.
	grain time.Duration
	// watchers counts those of each open stream, and open those of all.
	watchers map[uint64]int
	open     int
	// MostWatchers is the most that the run had open at once.
	MostWatchers int
}

// A listKind has no start, so that the pages of one list are of one kind.
type listKind struct {
	workload, end string
	limit         int64
}

type listCalls struct {
	// start is the least key that one began at.
	start string
	// sent counts them.
	sent            amounts
	answered, bytes int64
}

// mostListKinds bounds the work of weighing lists. A load has a few for each resource.
const mostListKinds = 256

// amounts has what came in each grain of time that had any. A grain may have several entries.
type amounts []amount

type amount struct {
	start time.Duration
	sum   int64
}

func (a *amounts) add(at, grain time.Duration, n int64) {
	if last := len(*a) - 1; last >= 0 && timeline.Between(0, grain).Contains(at-(*a)[last].start) {
		(*a)[last].sum += n
	} else {
		*a = append(*a, amount{at.Truncate(grain), n})
	}
}

func newDemand(line *timeline.Timeline) demand {
	d := demand{
		lists: map[listKind]*listCalls{}, written: map[string]*amounts{}, watchers: map[uint64]int{}, grain: time.Second,
	}
	if line.Long() {
		d.grain = 15 * time.Second
	}
	return d
}

func (d *demand) add(record history.Record) {
	switch r := record.(type) {
	case *history.WatchCall:
		if r.Create != nil {
			d.watchers[r.Stream]++
			d.open++
			d.MostWatchers = max(d.MostWatchers, d.open)
		}
	case *history.WatchEnd:
		d.open -= d.watchers[r.Stream]
		delete(d.watchers, r.Stream)
	}
}

func (d *demand) send(c *call, r *history.Request) {
	for _, put := range c.puts {
		d.writers.add(d.written, c.owner).add(c.time, d.grain, put.size)
	}
	if r.Range == nil || r.Range.End == "" || r.Range.CountOnly || r.Range.KeysOnly || c.api {
		return
	}
	kind := listKind{c.owner, r.Range.End, r.Range.Limit}
	if d.lists[kind] == nil && len(d.lists) < mostListKinds {
		d.lists[kind] = &listCalls{start: r.Range.Key}
	}
	if c.list = d.lists[kind]; c.list != nil {
		c.list.start = min(c.list.start, r.Range.Key)
		c.list.sent.add(c.time, d.grain, 1)
	}
}

func (l *listCalls) answer(r *history.Answer) {
	if l == nil || r.Outcome != history.Succeeded {
		return
	}
	l.answered++
	for i := range r.Response.KVs {
		l.bytes += r.Response.KVs[i].Value.Size
	}
}

// Demand is what one workload asked for within a window. With no name it is the API servers' own.
type Demand struct {
	Workload string
	// Lists counts the requests, and Unpaged says that some had no limit.
	Lists           int64
	Unpaged         bool
	Listed, Written int64
}

// Bytes adds up what was listed and written.
func (d Demand) Bytes() int64 { return d.Listed + d.Written }

// DemandIn has the workload with the most bytes first.
func (s *Signals) DemandIn(w timeline.Window) []Demand {
	within := func(all amounts) (sum int64) {
		for _, one := range all {
			if w.Overlaps(timeline.Between(one.start, one.start+s.Demand.grain)) {
				sum += one.sum
			}
		}
		return sum
	}
	all := map[string]Demand{}
	for workload, written := range s.Demand.written {
		all[workload] = Demand{Workload: workload, Written: within(*written)}
	}
	for kind, calls := range s.Demand.lists {
		if sent := within(calls.sent); sent > 0 {
			one := all[kind.workload]
			one.Workload = kind.workload
			one.Lists += sent
			one.Listed += sent * s.replySize(kind, calls)
			one.Unpaged = one.Unpaged || kind.limit == 0
			all[kind.workload] = one
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Demand) int {
		return cmp.Or(cmp.Compare(b.Bytes(), a.Bytes()), cmp.Compare(a.Workload, b.Workload))
	})
}

// replySize goes by the keys that the run wrote if no reply came, as when each list kills its member.
func (s *Signals) replySize(kind listKind, calls *listCalls) int64 {
	if calls.answered > 0 {
		return calls.bytes / calls.answered
	}
	var keys, bytes int64
	for live := range s.Storage.keys.values {
		if calls.start <= live.key && (live.key < kind.end || kind.end == "\x00") {
			keys++
			bytes += live.size
		}
	}
	if kind.limit > 0 && kind.limit < keys {
		return bytes / keys * kind.limit
	}
	return bytes
}
