package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/quantile"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// A leak is judged on what the garbage collector finds alive. Resident memory would count the
// mapped database, and the whole heap is a sawtooth whose height follows GOGC.

const (
	heapGrowth = "heap.growth"
	// etcd keeps keptEntries of its raft log in memory, for slow followers. It keeps all of it for
	// 30s after it has sent a snapshot, which logKept covers.
	keptEntries = 5000
	logKept     = 35 * time.Second
)

var heapTolerance = tolerance{share: 0.2, amount: 8 * mib}

func heap(s *timeline.Scrape) *float64     { return s.Heap }
func keyCount(s *timeline.Scrape) *float64 { return s.Keys }
func dbInUse(s *timeline.Scrape) *float64  { return s.DBInUse }

// heapLeak adds heap.growth to the figures, as the projection adds its own.
func (d *Diagnoser) heapLeak() {
	if !d.expects(findingHeapLeak, heapGrowth) {
		return
	}
	var growths []float64
	for _, m := range d.members {
		t, lacking := d.heapTrend(m)
		if lacking != judged {
			continue
		}
		from, doubt, leaks := d.judgeHeap(m, t)
		if leaks {
			d.blameHeap(m, t, from)
		}
		if doubt == judged {
			growths = append(growths, t.rise(t.lowest()))
			d.run.MemberFigures(m.Name, traffic.WholeRun).Metrics[heapGrowth] = t.rise(t.lowest())
		}
	}
	if len(growths) > 0 && (d.found[findingHeapLeak] != nil || d.gapOfAll(heapNeeds) == judged) {
		d.run.Figures(traffic.WholeRun).Metrics[heapGrowth] = slices.Max(growths)
	}
}

// heapTrend is that of the one process that lived through half of the steady state, since a
// restart frees what has leaked. It is inapplicable for a member that had none.
func (d *Diagnoser) heapTrend(m *member) (trend, gap) {
	steady, lacking := d.steadyState()
	lives := m.lives(heap)
	switch {
	case lacking != judged:
		// The reason is the whole run's.
		return trend{}, inapplicable
	case len(lives) == 0:
		return trend{}, m.lacking(heap, "size of the heap")
	}
	i := slices.IndexFunc(lives, func(life []reading) bool {
		return 2*extentOf(life).Within(steady.Span).Length() > steady.Length()
	})
	if i < 0 {
		return trend{}, cmp.Or(unless(len(lives) > 1, noMetrics), inapplicable)
	}
	life := extentOf(lives[i])
	steady.Span = steady.Within(timeline.Between(m.logFullAt(life), life.End))
	t, enough := trendOf(m.liveHeap(steady), steady, 0.25, func(part timeline.Span) bool { return d.trimsLog(m, part) })
	switch {
	case enough:
		return t, judged
	case len(lives) > 1:
		return t, inapplicable
	}
	return t, "%s had too few garbage collections or raft snapshots between the faults, once its raft log was full; " +
		"raise duration or the load, or lower snapshot-count"
}

func extentOf(readings []reading) timeline.Span {
	return timeline.Between(readings[0].time, readings[len(readings)-1].time+1)
}

// logFullAt is when a process had applied as many entries as it keeps, or else the end of its life.
func (m *member) logFullAt(life timeline.Span) time.Duration {
	statuses := m.Statuses[timeline.IndexAfter(m.Statuses, life.Start-1):]
	for _, s := range statuses {
		if s.Applied >= statuses[0].Applied+keptEntries {
			return min(s.Time, life.End)
		}
	}
	return life.End
}

// trimsLog says whether a part sees the raft log at all its lengths. Before 3.6, etcd trims it
// only at a snapshot, so it may grow for 100,000 entries.
func (d *Diagnoser) trimsLog(m *member, part timeline.Span) bool {
	if v := d.line.Cluster.Version; !strings.HasPrefix(v, "3.4.") && !strings.HasPrefix(v, "3.5.") {
		return true
	}
	snapshots := func(s *timeline.Scrape) *float64 { return s.Snapshots }
	return m.valueAt(part.End-1, snapshots) >= m.valueAt(part.Start, snapshots)+2
}

// liveHeap has a reading for each collection at which nothing disturbed the member.
//
// The collector's goal is the live heap times a factor from GOGC, which shows in how low the heap
// ever gets beside it. Near GOMEMLIMIT the goal stays behind. Then the better bound is the heap,
// less all that may have been allocated since the collection.
func (m *member) liveHeap(steady steadyState) (readings []reading) {
	changed := func(before, after *float64) bool { return before != nil && after != nil && *before != *after }
	var keepsLogUntil time.Duration
	var goals []float64
	liveShare := 1.0
	for i := 1; i < len(m.Scrapes); i++ {
		before, now := &m.Scrapes[i-1], &m.Scrapes[i]
		if changed(before.SnapshotsSent, now.SnapshotsSent) {
			keepsLogUntil = now.Time + logKept
		}
		calm := steady.Contains(before.Time) && steady.Contains(now.Time) &&
			!steady.disturbed.Contains(now.Time) && now.Time >= keepsLogUntil
		collected := changed(before.LastGC, now.LastGC) && now.Time-before.Time < timeline.LeastScrapeSilence
		if !calm || !collected || !changed(before.Allocated, now.Allocated) || now.Heap == nil || now.HeapGoal == nil {
			continue
		}
		readings = append(readings, reading{now.Time, *now.Heap - (*now.Allocated - *before.Allocated)})
		goals = append(goals, *now.HeapGoal)
		liveShare = min(liveShare, *now.Heap/max(*now.HeapGoal, 1))
	}
	for i, goal := range goals {
		readings[i].value = max(readings[i].value, liveShare*goal)
	}
	return readings
}

// judgeHeap gives the part since which the heap has leaked, or else a doubt if there is one.
func (d *Diagnoser) judgeHeap(m *member, t trend) (from int, doubt gap, leaks bool) {
	if !t.rose(t.lowest(), heapTolerance) {
		return 0, unless(!t.blurred(heapTolerance), "the heap of %s varied too much to tell; raise duration"), false
	}
	if from, leaks = t.keptRising(heapTolerance); !leaks {
		from = t.lowest()
	}
	grew := func(read timeline.NumberField, factor float64) bool {
		readings := slices.Concat(m.lives(read)...)
		median := func(part int) float64 { return quantile.Median(valuesIn(readings, t.parts[part])) }
		return median(t.last()) > factor*median(from)
	}
	rose := gap("the heap of %s " + d.heapRise(t, from))
	if grew(keyCount, 1.1) || grew(dbInUse, 1.25) {
		return from, rose + ", but so did its data: look for objects that pile up, and for leases that elections renew", false
	}
	return from, unless(leaks, rose+", but not steadily; raise duration"), leaks
}

func (d *Diagnoser) heapRise(t trend, from int) string {
	return fmt.Sprintf("went from %s to %s %s",
		sizeOf(int64(t.levels[from])), sizeOf(int64(t.levels[t.last()])), d.during(t.since(from)))
}

func (d *Diagnoser) blameHeap(m *member, t trend, from int) {
	c := d.raise(findingHeapLeak)
	c.blame(m)
	hours := (t.parts[t.last()].Start - t.parts[from].Start).Hours()
	c.note("The live heap of %s %s, or by %s an hour, while its data stayed level",
		m.Name, d.heapRise(t, from), sizeOf(int64(t.rise(from)/hours)))
	c.summary = fmt.Sprintf("The heap of %s keeps growing under a steady load.", c.who())
	c.remedy = "Run again with the etcd flag enable-pprof, and compare two profiles from /debug/pprof/heap. " +
		"A run with --set faults=null tells whether it takes the faults."
}

var heapNeeds = needs{run: needLongLife, member: needHeapTrend}

// needLongLife asks for one member that was not restarted too often. The others are passed over.
func needLongLife(d *Diagnoser) gap {
	if !d.expects(findingHeapLeak, heapGrowth) {
		return inapplicable
	}
	_, lacking := d.steadyState()
	return cmp.Or(lacking, unless(slices.ContainsFunc(d.members, func(m *member) bool {
		return needHeapTrend(d, m) != inapplicable
	}), "every member was restarted, which hides a leak; spare one"))
}

func needHeapTrend(d *Diagnoser, m *member) gap {
	t, lacking := d.heapTrend(m)
	if lacking != judged {
		return lacking
	}
	_, doubt, _ := d.judgeHeap(m, t)
	return doubt
}
