package results

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// A diskGauge is one of etcd's histograms of its disk, with the p99 that etcd advises.
type diskGauge struct {
	name  string
	limit float64
	// computes says that its time has work for the CPU in it.
	computes bool
	read     func(*scrape) *history.Histogram
}

var diskGauges = []diskGauge{
	{"WAL fsync", 0.010, false, func(s *scrape) *history.Histogram { return s.WALFsync }},
	{"commit", 0.025, true, func(s *scrape) *history.Histogram { return s.BackendCommit }},
}

const (
	// A p99 takes leastSamples, and counts against a disk if leastSlow were slow.
	leastSamples, leastSlow = 100, 10
	// tailStretch is the number of scrapes over which a p99 is also taken.
	tailStretch = 10
	// stalledSync is the bound of a bucket of etcd's, in seconds. One sync beyond it
	// holds up several heartbeats.
	stalledSync = 0.512
)

func (q *inquiry) slowDisk() {
	// Members may share a disk, which a defragmentation keeps busy.
	var defragmenting window
	for _, m := range q.members {
		defragmenting = defragmenting.with(m.defragmenting...)
	}
	var idle []string
	for _, m := range q.members {
		judged := false
		for _, gauge := range diskGauges {
			// A sync that a stopped process had begun is timed until it runs again.
			sound := slices.DeleteFunc(m.intervals(gauge.read), func(in interval) bool {
				around := in.widened(time.Second, 0)
				return m.gone().overlaps(around) || m.starved.overlaps(around) || defragmenting.overlaps(around)
			})
			stalled := !gauge.computes && q.diskStalls(m, sound)
			sound = slices.DeleteFunc(sound, func(in interval) bool { return !newWindow(q.watched).covers(in.start, in.end) })
			calm := slices.DeleteFunc(slices.Clone(sound), func(in interval) bool { return m.hesitant.overlaps(in.span) })
			if gauge.computes {
				sound = slices.DeleteFunc(sound, func(in interval) bool { return m.strained.overlaps(in.span) })
			}
			slow := gauge.slowThroughout(m, sound)
			if len(slow) == 0 {
				slow = gauge.slowTail(calm)
			}
			q.blameDisk(m, gauge, slow)
			judged = judged || stalled || len(slow) > 0 || joinIntervals(calm).Count >= leastSamples
		}
		if !judged && len(m.scrapes) > 0 {
			idle = append(idle, m.Name)
		}
	}
	q.cannotJudge("The disk of %s is not judged: it made too few syncs for a p99 while it had the CPU. Watch for longer, or while it takes writes.", idle)
	if c := q.found("slow-disk"); c != nil {
		c.summary = fmt.Sprintf("The disk of %s is too slow for etcd.", c.who())
		c.remedy = "Move the data to a faster disk that nothing else uses. Defragmenting will not cure it, and longer raft timers only stop the elections."
	}
}

// slowThroughout returns the stretches in which the mean and most samples were slow.
// These need far fewer samples than a p99.
func (g diskGauge) slowThroughout(m *vitals, intervals []interval) []interval {
	var slow, stretch []interval
	end := func() {
		if sum := joinIntervals(stretch); sum.Count >= leastSlow && (len(stretch) >= 3 || sum.Sum >= 0.75) {
			slow = append(slow, stretch...)
		}
		stretch = nil
	}
	for _, in := range intervals {
		// On a busy machine, a sync's time takes in the wait to run again.
		var wait time.Duration
		if m.strained.overlaps(in.span) {
			wait, _ = m.lateness(in.widened(time.Second, time.Second))
		}
		switch _, perhaps := in.above(g.limit); {
		case in.Count == 0:
		case in.mean()-wait.Seconds() > g.limit && 2*perhaps > in.Count:
			stretch = append(stretch, in)
		default:
			end()
		}
	}
	end()
	return slow
}

// slowTail returns all the intervals if their p99 is over the limit, or else those in
// a stretch of which it is.
func (g diskGauge) slowTail(intervals []interval) []interval {
	if g.tailIsSlow(joinIntervals(intervals)) {
		return intervals
	}
	var slow []interval
	for start, taken := 0, 0; start+tailStretch <= len(intervals); start++ {
		if end := start + tailStretch; g.tailIsSlow(joinIntervals(intervals[start:end])) {
			slow, taken = append(slow, intervals[max(start, taken):end]...), end
		}
	}
	return slow
}

func (g diskGauge) tailIsSlow(sum interval) bool {
	if sum.Count < leastSamples {
		return false
	}
	slow, perhaps := sum.above(g.limit)
	// A bucket that holds the limit counts only if the mean is over the limit too.
	if sum.mean() > g.limit {
		slow = perhaps
	}
	return slow >= leastSlow && 100*slow > sum.Count
}

func (q *inquiry) blameDisk(m *vitals, gauge diskGauge, slow []interval) {
	if len(slow) == 0 {
		return
	}
	c, sum := q.raise("slow-disk"), joinIntervals(slow)
	// One piece of evidence for a member will do.
	if !slices.Contains(c.members, m.Name) {
		c.members = append(c.members, m.Name)
		c.note("%s's %s p99 was %s, %s (limit %s)", m.Name, gauge.name, bucketOfP99(sum.Histogram), q.during(sum.span), Seconds.Format(gauge.limit))
	}
	var slows, stops []span
	for _, in := range slow {
		slows = append(slows, in.span)
		if grave, _ := in.above(stalledSync / 2); grave > 0 {
			stops = append(stops, in.span)
		}
	}
	c.slows, c.stops = c.slows.with(slows...), c.stops.with(stops...)
}

// diskStalls finds single syncs that took very long while the process ran. etcd times
// one when it ends, which may be after the load.
func (q *inquiry) diskStalls(m *vitals, intervals []interval) bool {
	var stalls window
	var count uint64
	var longest float64
	for _, in := range intervals {
		n, _ := in.above(stalledSync)
		if n == 0 {
			continue
		}
		least := bucketOf(in.Histogram, in.Count).Lower
		stall := in.widened(time.Duration(min(in.Sum, 2*least)*float64(time.Second)), 0)
		held := slices.ContainsFunc(m.statuses, func(s status) bool { return s.Ping.Seconds() >= least/2 && stall.contains(s.time) })
		if !held && !m.gone().overlaps(stall) && newWindow(q.watched).overlaps(stall) {
			stalls, count, longest = stalls.with(stall), count+n, max(longest, least)
		}
	}
	// One short hiccup is no verdict on a disk.
	if count < 3 && longest < 2*stalledSync {
		return false
	}
	c := q.raise("slow-disk")
	c.members, c.stops = append(c.members, m.Name), c.stops.with(stalls...)
	c.note("%s's WAL fsync stalled %s, at worst for over %s, while its process ran", m.Name, timesOf(int(count)), Seconds.format(longest, 4))
	return true
}

func (q *inquiry) defragStall() {
	for _, m := range q.members {
		when := m.defragmenting.within(q.watched)
		if len(when) == 0 {
			continue
		}
		took, _ := m.growth(newWindow(q.watched.widened(0, aftershock)), func(s *scrape) *float64 { return s.DefragSeconds })
		var held window
		for _, s := range m.silent {
			if when.overlaps(s) {
				held = append(held, s)
			}
		}
		// One that has not ended is not timed yet.
		if took == 0 && when.length() > leastScrapeSilence {
			held = when
		}
		if len(held) == 0 && (took < 1 || len(when) > 1) {
			continue
		}
		c := q.raise("defrag-stall")
		c.members, c.stops = append(c.members, m.Name), c.stops.with(when...)
		c.note("%s defragmented for %s", m.Name, Seconds.Format(max(took, held.length().Seconds())))
		c.summary = fmt.Sprintf("A defragmentation blocked %s.", c.who())
		c.remedy = "Defragment one member at a time, the leader last, and move its clients away first."
	}
}
