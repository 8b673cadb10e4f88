package results

import (
	"cmp"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// health is how one member fared, as far as its own answers tell.
type health struct {
	history.Member
	*samples
	// views come from its statuses or, if it gave none, from its metrics.
	views []view
	// silent is when it gave no view, and blocked the part of that in which its
	// process showed other signs of life.
	silent, blocked window
	// restarts holds, for each new process, the time between the two scrapes around it.
	restarts []span
	// outside is when it was no member of the cluster.
	outside       window
	leaderless    window
	defragmenting window
	// quickestPing is its quickest ping. latePings is around each ping that took much longer,
	// and mostlyLate is when most did. starved is the part of that which was its own trouble,
	// and not the harness's.
	quickestPing                   time.Duration
	latePings, mostlyLate, starved window
	// crawling is the part of mostlyLate in which it was so slow that it gave hardly any view.
	crawling window
	// contended is when a contended machine made it late.
	contended window
	// heldOff says that it was starved without waiting in the run queue, as under a CPU limit.
	heldOff bool

	// The rules leave these for the table of needs.
	diskGap                   gap
	linkRead, unclearLateness bool
}

type view struct {
	time        time.Duration
	led, leads  bool
	size, inUse int64
}

func (v view) when() time.Duration { return v.time }

const (
	// leastSilence is several polls of the status. Metrics are read once a second.
	leastSilence       = time.Second
	leastScrapeSilence = 2500 * time.Millisecond
	// Pings are mostly late while they are latePing late for half of strainedWithin.
	latePing, mostlyLateWithin = 15 * time.Millisecond, 3 * time.Second
	// heldPing is a ping so late that the process may not have run.
	heldPing = 200 * time.Millisecond
)

func newHealth(line *timeline, m history.Member, fromStart bool) *health {
	v := &health{Member: m, samples: cmp.Or(line.samples[m.Name], &samples{})}
	least := v.readViews()
	v.readMembership(line)
	v.readScrapes(line.measured)
	v.readSilences(line, least, fromStart)
	v.readPings(line.measured)
	for i := 1; i < len(v.views); i++ {
		if s := (span{v.views[i-1].time, v.views[i].time}); !v.views[i-1].led && s.length() < least && !v.outside.overlaps(s) {
			v.leaderless = append(v.leaderless, s)
		}
	}
	v.leaderless = v.leaderless.within(line.measured)
	return v
}

// readViews returns the gap between them from which the member was silent.
func (v *health) readViews() time.Duration {
	for _, s := range v.statuses {
		v.views = append(v.views, view{s.time, s.Leader != "", s.Leader == v.Name, s.DBSize, s.DBInUse})
	}
	if len(v.views) > 0 {
		return leastSilence
	}
	for _, s := range v.scrapes {
		if s.HasLeader != nil && s.DBSize != nil && s.DBInUse != nil {
			v.views = append(v.views, view{s.time, *s.HasLeader > 0, *s.HasLeader > 0, int64(*s.DBSize), int64(*s.DBInUse)})
		}
	}
	return leastScrapeSilence
}

// readMembership counts a member as outside from the start of the change that removes
// it, until it first has a leader after one that adds it.
func (v *health) readMembership(line *timeline) {
	isIt := func(m history.Member) bool { return m.Name == v.Name }
	inside, since, changing := slices.ContainsFunc(line.cluster.Members, isIt), time.Duration(0), time.Duration(0)
	for _, m := range line.memberships {
		switch listed := slices.ContainsFunc(m.Members, isIt); {
		case m.Changing:
			changing = m.Time
		case inside && !listed:
			inside, since = false, cmp.Or(changing, m.Time)
		case !inside && listed:
			joined := line.last
			if i := slices.IndexFunc(v.views, func(w view) bool { return w.time > m.Time && w.led }); i >= 0 {
				joined = v.views[i].time
			}
			inside, v.outside = true, v.outside.with(span{since, joined + grace})
		}
	}
	if !inside {
		v.outside = v.outside.with(span{since, line.last + 1})
	}
}

func (v *health) readScrapes(watched span) {
	for i := 1; i < len(v.scrapes); i++ {
		before, after := &v.scrapes[i-1], &v.scrapes[i]
		between := span{before.time, after.time}
		_, restarted := v.restart(before, after)
		if restarted && newWindow(watched).overlaps(between) && !v.outside.overlaps(between) {
			v.restarts = append(v.restarts, between)
		}
		if before.Defragmenting != nil && *before.Defragmenting > 0 {
			v.defragmenting = append(v.defragmenting, between)
		}
		if !restarted && before.DefragSeconds != nil && after.DefragSeconds != nil && *after.DefragSeconds > *before.DefragSeconds {
			took := time.Duration((*after.DefragSeconds - *before.DefragSeconds) * float64(time.Second))
			v.defragmenting = append(v.defragmenting, between.widened(took, 0))
		}
	}
	v.defragmenting = newWindow(v.defragmenting...)
}

func (v *health) readSilences(line *timeline, least time.Duration, fromStart bool) {
	var times []time.Duration
	if fromStart {
		times = append(times, 0)
	}
	polled := fromStart
	for i, w := range v.views {
		times = append(times, w.time)
		polled = polled || i > 0 && w.time-v.views[i-1].time < least
	}
	if !polled {
		return
	}
	times = append(times, line.measured.end)
	blind := line.unwatched()
	for i := 1; i < len(times); i++ {
		gap := span{times[i-1], times[i]}
		if left, found := v.outside.enter(gap); found {
			gap.end = left
		}
		seen := span{max(gap.start, line.measured.start), min(gap.end, line.measured.end)}
		// A watch that is too short for a silence still shows a member that never answered.
		if seen.length()-blind.within(seen).length() < least && len(v.views) > 0 {
			continue
		}
		v.silent = append(v.silent, seen)
		if v.livedThrough(gap) {
			v.blocked = append(v.blocked, seen)
		}
	}
	v.silent, v.blocked = newWindow(v.silent...), newWindow(v.blocked...)
}

// unwatched is when the harness itself stood still, and so asked nothing.
func (t *timeline) unwatched() window {
	var gaps []span
	for i := 1; i < len(t.usage); i++ {
		gaps = append(gaps, span{t.usage[i-1].Time, t.usage[i].Time})
	}
	return newWindow(window(gaps).atLeast(1300 * time.Millisecond)...)
}

// livedThrough tells a member whose Status waited for its database from one that did
// not run: it answered pings meanwhile, or its metrics kept coming. A prompt ping before
// that Status proves nothing, since a pause may begin between the two.
func (v *health) livedThrough(gap span) bool {
	if len(v.statuses) == 0 || newWindow(v.restarts...).overlaps(gap) {
		return false
	}
	if i := slices.IndexFunc(v.statuses, func(s status) bool { return s.time == gap.end }); i >= 0 {
		switch last := v.statuses[i]; {
		case 2*last.slowestPing() >= gap.length():
			return false
		case last.PingMeanwhile > 0 && last.slowestPing() < heldPing && gap.length() < leastScrapeSilence:
			return true
		}
	}
	const margin = 200 * time.Millisecond
	inner, scrapes := gap.widened(-margin, -margin), 0
	for _, s := range v.scrapes {
		if inner.contains(s.time) {
			scrapes++
		}
	}
	return time.Duration(scrapes)*2*time.Second >= inner.length()
}

func (s status) slowestPing() time.Duration { return max(s.Ping, s.PingMeanwhile) }

// gone is when the process did not run, or did not exist.
func (v *health) gone() window {
	return slices.DeleteFunc(slices.Clone(v.silent), v.blocked.overlaps)
}

func (v *health) readPings(watched span) {
	pings := slices.DeleteFunc(slices.Clone(v.statuses), func(s status) bool { return s.Ping <= 0 })
	for _, s := range pings {
		v.quickestPing = min(cmp.Or(v.quickestPing, s.Ping), s.Ping)
	}
	// Each late ping stands for the time until the next, since polls do not come evenly.
	var late []span
	var lateFor time.Duration
	for i, s := range pings {
		if s.PingMeanwhile >= v.quickestPing+heldPing {
			v.latePings = append(v.latePings, span{s.time - s.PingMeanwhile, s.time}.widened(time.Second/2, time.Second/2))
		}
		if s.Ping < v.quickestPing+latePing {
			continue
		}
		v.latePings = append(v.latePings, span{s.time - s.Ping, s.time}.widened(time.Second/2, time.Second/2))
		if i+1 == len(pings) {
			break
		}
		stands := span{s.time - s.Ping, pings[i+1].time - pings[i+1].Ping}
		if stands.length() >= leastSilence {
			continue
		}
		late, lateFor = append(late, stands), lateFor+stands.length()
		for stands.end-late[0].start > mostlyLateWithin {
			late, lateFor = late[1:], lateFor-late[0].length()
		}
		if 2*lateFor >= mostlyLateWithin {
			v.mostlyLate = append(v.mostlyLate, span{late[0].start, stands.end})
		}
	}
	v.crawling = v.findCrawls(pings).within(watched)
	v.latePings, v.mostlyLate = newWindow(v.latePings...), v.mostlyLate.with(v.crawling...).within(watched)
}

// findCrawls finds a member with so little CPU that its polls are seconds apart. One that
// was paused, or waited for its disk, answers pings promptly in between.
func (v *health) findCrawls(pings []status) (crawls window) {
	const leastGaps, crawlingPing = 3, 3 * latePing
	var stretch span
	gaps, prompt := 0, 0
	for i := 1; i < len(pings); i++ {
		gap, late := span{pings[i-1].time, pings[i].time}, pings[i].Ping-v.quickestPing
		if prompt++; late >= latePing {
			prompt = 0
		}
		switch {
		case prompt >= 2 || newWindow(v.restarts...).overlaps(gap):
			gaps = 0
		case gap.length() >= leastSilence && late >= crawlingPing:
			if gaps++; gaps == 1 {
				stretch.start = gap.start
			}
			if stretch.end = gap.end; gaps >= leastGaps {
				crawls = crawls.with(stretch)
			}
		}
	}
	return crawls
}

// lateness is how much longer than at best its pings took during s, on average.
func (v *health) lateness(s span) (mean time.Duration, pinged bool) {
	var sum, n time.Duration
	for _, one := range samplesAround(v.statuses, s) {
		if s.contains(one.time) && one.Ping > 0 && one.Ping < leastSilence {
			sum, n = sum+one.Ping-v.quickestPing, n+1
		}
	}
	return sum / max(n, 1), n > 0
}

// viewAt returns the latest view at a time, if there is one.
func (v *health) viewAt(at time.Duration) (view, bool) {
	i, _ := slices.BinarySearchFunc(v.views, at+1, func(w view, t time.Duration) int { return cmp.Compare(w.time, t) })
	if i == 0 {
		return view{}, false
	}
	return v.views[i-1], true
}

// interval is what a histogram took in between two scrapes of one process.
type interval struct {
	span
	history.Histogram
}

func (v *health) intervals(read func(*scrape) *history.Histogram) []interval {
	var all []interval
	for i := 1; i < len(v.scrapes); i++ {
		a, b := &v.scrapes[i-1], &v.scrapes[i]
		before, after := read(a), read(b)
		if _, restarted := v.restart(a, b); restarted || after == nil || len(after.Counts) != len(after.Bounds) || !grew(before, after) {
			continue
		}
		h := history.Histogram{Bounds: after.Bounds, Counts: slices.Clone(after.Counts), Count: after.Count - before.Count, Sum: after.Sum - before.Sum}
		for j := range h.Counts {
			h.Counts[j] -= before.Counts[j]
		}
		all = append(all, interval{span{a.time, b.time}, h})
	}
	return all
}

// joinIntervals adds up intervals that are in order.
func joinIntervals(parts []interval) interval {
	var sum interval
	for i, part := range parts {
		if i == 0 {
			sum.start, sum.Bounds, sum.Counts = part.start, part.Bounds, make([]uint64, len(part.Bounds))
		}
		if slices.Equal(sum.Bounds, part.Bounds) {
			sum.end, sum.Count, sum.Sum = part.end, sum.Count+part.Count, sum.Sum+part.Sum
			for j, n := range part.Counts {
				sum.Counts[j] += n
			}
		}
	}
	return sum
}

func (in interval) mean() float64 { return in.Sum / float64(max(in.Count, 1)) }

// above counts the observations that certainly passed a limit, and those that may have.
func (in interval) above(limit float64) (certainly, perhaps uint64) {
	perhaps = in.Count
	for i, bound := range in.Bounds {
		if bound <= limit {
			perhaps = in.Count - in.Counts[i]
		}
		if bound >= limit {
			return in.Count - in.Counts[i], perhaps
		}
	}
	return 0, perhaps
}
