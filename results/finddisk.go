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
	// wakeups is how many waits for a CPU its time may take in.
	wakeups int
	// stalled is the bound of a bucket of etcd's, in seconds. One sync beyond it holds up
	// several heartbeats.
	stalled float64
	read    func(*scrape) *history.Histogram
}

var diskGauges = []diskGauge{
	{
		name: "WAL fsync", limit: 0.010, wakeups: wakeupsPerSync, stalled: stalledSync,
		read: func(s *scrape) *history.Histogram { return s.WALFsync },
	},
	{
		name: "commit", limit: 0.025, computes: true, wakeups: wakeupsPerCommit, stalled: 2 * stalledSync,
		read: func(s *scrape) *history.Histogram { return s.BackendCommit },
	},
}

const (
	// A p99 takes leastSamples, and counts against a disk if leastSlow were slow.
	leastSamples, leastSlow = 100, 10
	// The slower a disk, the fewer syncs it makes, so leastGrave that took long enough will do.
	leastGrave = 3
	// tailStretch is the number of scrapes over which a p99 is also taken.
	tailStretch = 10
	stalledSync = 0.512
	leastHang   = 3 * time.Second
)

const (
	fewSyncs  gap = "there were too few syncs on %s for a p99, which takes 100"
	diskOrCPU gap = "the syncs of %s were slow, but no more than a wait for the CPU can explain"
	maybeHung gap = "the last syncs of %s may never have ended"
)

func (d *diagnoser) slowDisk() {
	// Members may share a disk, which a defragmentation keeps busy.
	var defragmenting window
	for _, m := range d.members {
		defragmenting = defragmenting.with(m.defragmenting...)
	}
	for _, m := range d.members {
		var gaps []gap
		for _, gauge := range diskGauges {
			gaps = append(gaps, d.judgeGauge(m, gauge, defragmenting))
		}
		switch hung := d.hungSync(m); {
		case d.raisedFor(FindingSlowDisk, "", m.Name):
		case hung != judged:
			m.diskGap = hung
		case slices.Contains(gaps, diskOrCPU):
			m.diskGap = diskOrCPU
		case !slices.Contains(gaps, judged):
			m.diskGap = fewSyncs
		}
	}
	if c := d.found(FindingSlowDisk); c != nil {
		c.summary = fmt.Sprintf("The disk of %s is too slow for etcd.", c.who())
		c.remedy = "Move the data to a faster disk that nothing else uses. " +
			"Defragmenting will not cure it, and longer raft timers only stop the elections."
	}
}

// judgeGauge blames the disk for what nothing else explains, and says what keeps the gauge
// from clearing it.
func (d *diagnoser) judgeGauge(m *health, gauge diskGauge, defragmenting window) gap {
	// A sync that a stopped process had begun is timed until it runs again.
	gone := m.gone()
	sound := slices.DeleteFunc(m.intervals(gauge.read), func(in interval) bool {
		around := in.widened(time.Second, 0)
		return gone.overlaps(around) || m.starved.overlaps(around) || defragmenting.overlaps(around)
	})
	d.diskStalls(m, gauge, sound)
	sound = slices.DeleteFunc(sound, func(in interval) bool { return !newWindow(d.watched).covers(in.start, in.end) })
	calm := slices.DeleteFunc(slices.Clone(sound), func(in interval) bool { return m.latePings.overlaps(in.span) })
	steady := sound
	if gauge.computes {
		steady = slices.DeleteFunc(slices.Clone(sound), func(in interval) bool { return m.mostlyLate.overlaps(in.span) })
	}
	worstWait := func(s span) float64 { return (wakeupsAtWorst * d.memberDelay(m, s)).Seconds() }
	slow := gauge.slowThroughout(steady, func(in interval) float64 { return d.diskTime(m, gauge, in) })
	if len(slow) == 0 {
		slow = gauge.slowTail(calm, worstWait)
	}
	if len(slow) == 0 {
		slow = gauge.graveSpell(steady, worstWait)
	}
	d.blameDisk(m, gauge, slow)

	// A wait only adds to a time, so times that are good with it clear the disk.
	noWait := func(span) float64 { return 0 }
	looksSlow := func(intervals []interval) bool {
		return len(gauge.slowTail(intervals, noWait)) > 0 || len(gauge.slowThroughout(intervals, interval.mean)) > 0
	}
	quiet := slices.DeleteFunc(calm, func(in interval) bool { return d.memberDelay(m, in.span) > 0 })
	switch {
	case !looksSlow(sound):
		return unless(joinIntervals(sound).Count >= leastSamples, fewSyncs)
	case 2*len(quiet) >= len(sound) && joinIntervals(quiet).Count >= leastSamples:
		return judged
	}
	return diskOrCPU
}

// diskTime is an interval's mean, less the wait to run again that a sync's time takes in.
func (d *diagnoser) diskTime(m *health, gauge diskGauge, in interval) float64 {
	delay := d.memberDelay(m, in.span)
	wait := time.Duration(gauge.wakeups) * delay
	if m.mostlyLate.overlaps(in.span) {
		late, _ := m.lateness(in.widened(time.Second, time.Second))
		wait = max(wait, late)
	}
	own := in.mean() - wait.Seconds()
	if gauge.computes {
		return own
	}
	// An imitated disk times its own holds, which few waits get into.
	near := samples{scrapes: samplesAround(m.scrapes, in.span)}
	held, _ := near.growth(newWindow(in.span), func(s *scrape) *float64 { return s.WALFsyncAdded })
	return max(own, held/float64(max(in.Count, 1))-(wakeupsPerHold*delay).Seconds())
}

// slowThroughout returns the stretches in which the mean and most samples were slow.
// These need far fewer samples than a p99.
func (g diskGauge) slowThroughout(intervals []interval, mean func(interval) float64) []interval {
	const longWait = 0.75
	var slow, stretch []interval
	end := func() {
		sum := joinIntervals(stretch)
		if sum.Count >= leastSlow && len(stretch) >= 3 || sum.Count >= leastGrave && sum.Sum >= longWait {
			slow = append(slow, stretch...)
		}
		stretch = nil
	}
	for _, in := range intervals {
		switch _, perhaps := in.above(g.limit); {
		case in.Count == 0:
		case 2*perhaps > in.Count && mean(in) > g.limit:
			stretch = append(stretch, in)
		default:
			end()
		}
	}
	end()
	return slow
}

// slowTail returns all the intervals if their p99 is over the limit, or else those in
// a stretch of which it is. wait gives what the machine may have added, in seconds.
func (g diskGauge) slowTail(intervals []interval, wait func(span) float64) []interval {
	isSlow := func(sum interval) bool { return sum.Count >= leastSamples && tailIsOver(sum, g.limit+wait(sum.span)) }
	if isSlow(joinIntervals(intervals)) {
		return intervals
	}
	var slow []interval
	for start, taken := 0, 0; start+tailStretch <= len(intervals); start++ {
		if end := start + tailStretch; isSlow(joinIntervals(intervals[start:end])) {
			slow, taken = append(slow, intervals[max(start, taken):end]...), end
		}
	}
	return slow
}

func tailIsOver(sum interval, limit float64) bool {
	slow, perhaps := sum.above(limit)
	// A bucket that holds the limit counts only if the mean is over the limit too.
	if sum.mean() > limit {
		slow = perhaps
	}
	return slow >= leastSlow && 100*slow > sum.Count
}

// graveSpell returns the intervals with a few very slow syncs, which the many quick ones
// before and after a short spell would outnumber.
func (g diskGauge) graveSpell(intervals []interval, wait func(span) float64) (slow []interval) {
	var spell []interval
	var count uint64
	end := func() {
		if count >= leastGrave && joinIntervals(spell).Sum >= 2*g.stalled {
			slow = append(slow, spell...)
		}
		spell, count = nil, 0
	}
	for _, in := range intervals {
		if grave, _ := in.above(max(g.stalled/4, wait(in.span))); grave > 0 {
			spell, count = append(spell, in), count+grave
		} else if in.Count > 0 {
			end()
		}
	}
	end()
	return slow
}

func (d *diagnoser) blameDisk(m *health, gauge diskGauge, slow []interval) {
	if len(slow) == 0 {
		return
	}
	c, sum := d.raise(FindingSlowDisk), joinIntervals(slow)
	// One piece of evidence for a member will do.
	if !slices.Contains(c.members, m.Name) {
		c.members = append(c.members, m.Name)
		c.note("%s's %s p99 was %s, %s (limit %s)", m.Name, gauge.name, bucketOfP99(sum.Histogram), d.during(sum.span), Seconds.Format(gauge.limit))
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
func (d *diagnoser) diskStalls(m *health, gauge diskGauge, intervals []interval) {
	var stalls window
	var count uint64
	var longest float64
	for _, in := range intervals {
		n, _ := in.above(gauge.stalled)
		if n == 0 || gauge.computes && m.mostlyLate.overlaps(in.span) {
			continue
		}
		slowest := bucketOf(in.Histogram, in.Count)
		least := slowest.Lower
		stall := in.widened(time.Duration(min(in.Sum, slowest.top())*float64(time.Second)), 0)
		held := slices.ContainsFunc(m.statuses, func(s status) bool {
			return s.slowestPing().Seconds() >= least/2 && stall.contains(s.time)
		})
		if !held && !m.gone().overlaps(stall) && newWindow(d.watched).overlaps(stall) {
			stalls, count, longest = stalls.with(stall), count+n, max(longest, least)
		}
	}
	// One short hiccup is no verdict on a disk.
	if count < leastGrave && longest < 2*gauge.stalled {
		return
	}
	c := d.raise(FindingSlowDisk)
	if c.stops = c.stops.with(stalls...); slices.Contains(c.members, m.Name) {
		return
	}
	c.members = append(c.members, m.Name)
	c.note("%s's %s stalled %s, at worst for over %s, while its process ran",
		m.Name, gauge.name, timesOf(int(count)), Seconds.format(longest, 4))
}

// hungSync looks for a sync that had not ended by the last scrape, and that etcd has therefore
// not timed. It blames the disk if nothing else can look the same, and else returns the doubt.
func (d *diagnoser) hungSync(m *health) gap {
	wal, commit := diskGauges[0], diskGauges[1]
	for _, gauge := range diskGauges {
		hang := m.untimed(gauge)
		if !newWindow(d.watched).overlaps(hang) || hang.length() < leastHang ||
			m.gone().with(m.defragmenting...).with(m.starved...).with(m.leaderless...).overlaps(hang) {
			continue
		}
		waiting, arrived := m.proposalsDuring(hang)
		// An answer that was under way may come just after the start.
		statuses := slices.DeleteFunc(slices.Clone(m.statuses), func(s status) bool {
			return !hang.widened(-time.Second, 0).contains(s.time)
		})
		var certain, possible bool
		switch {
		case len(statuses) == 0:
			// A commit holds the lock that Status needs. So does a long transaction, but that computes.
			cpu, timed := m.growth(newWindow(hang), func(s *scrape) *float64 { return s.CPUSeconds })
			alike := !slices.ContainsFunc(d.members, func(o *health) bool { return o.untimed(wal).length() < leastHang })
			possible = waiting || m.blocked.overlaps(hang)
			certain = waiting && (m.blocked.overlaps(hang) || alike) && m.untimed(commit).length() >= leastHang &&
				timed && cpu < hang.length().Seconds()/4
		case gauge.computes || statuses[0].Committed != statuses[len(statuses)-1].Committed:
		default:
			// The raft loop waits for each sync, so the member neither commits nor misses its leader.
			// A follower that gets no entries looks the same, but a leader writes each new proposal.
			last := statuses[len(statuses)-1]
			possible = waiting || d.leftBehind(m).atLeast(leastSilence).overlaps(hang)
			certain = waiting && (arrived || len(d.members) == 1) &&
				last.Leader == m.Name && last.Applied >= last.Committed
		}
		if certain {
			c := d.raise(FindingSlowDisk)
			c.members, c.stops = append(c.members, m.Name), c.stops.with(hang.widened(time.Second, 0))
			c.note("%s ran and had proposals waiting, but ended no %s from %s on",
				m.Name, gauge.name, d.moment(hang.start))
		}
		if possible {
			return maybeHung
		}
	}
	return judged
}

// untimed is the time up to a member's last scrape in which a gauge counted nothing.
func (v *health) untimed(gauge diskGauge) (s span) {
	intervals := v.intervals(gauge.read)
	for i := len(intervals) - 1; i >= 0 && intervals[i].Count == 0; i-- {
		s = span{intervals[i].start, intervals[len(intervals)-1].end}
	}
	return s
}

// proposalsDuring says whether some waited at the last readings in s, and whether more came in it.
func (v *health) proposalsDuring(s span) (waiting, arrived bool) {
	var before *float64
	inRow := 0
	for _, one := range v.scrapes {
		now := one.ProposalsPending
		if now == nil || one.time < s.start || one.time > s.end {
			continue
		}
		if inRow++; *now == 0 {
			inRow = 0
		}
		arrived, before = arrived || before != nil && *now > *before, now
	}
	return inRow >= leastScrapes, arrived
}

func (d *diagnoser) defragStall() {
	for _, m := range d.members {
		when := m.defragmenting.within(d.watched)
		if len(when) == 0 {
			continue
		}
		took, _ := m.growth(newWindow(d.watched.widened(0, grace)), func(s *scrape) *float64 { return s.DefragSeconds })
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
		c := d.raise(FindingDefragStall)
		c.members, c.stops = append(c.members, m.Name), c.stops.with(when...)
		c.note("%s defragmented for %s", m.Name, Seconds.Format(max(took, held.length().Seconds())))
		c.summary = fmt.Sprintf("A defragmentation blocked %s.", c.who())
		c.remedy = "Defragment one member at a time, the leader last, and move its clients away first."
	}
}
