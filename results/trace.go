package results

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// Trace is the detail that charts need and result.json leaves out. Its times are
// those of a Result.
type Trace struct {
	Members []MemberTrace
	// Latency is the percentile curve of all workloads, and Workloads has that of each,
	// in the order of Result.Workloads.
	Latency   []Percentile
	Workloads [][]Percentile
	// APIServers has those whose /readyz was asked.
	APIServers []APIServerTrace
	// APIOutages are those of api.unavailable.total, and have no values.
	APIOutages []Reading
}

// APIServerTrace is what a real API server's /readyz said. Its readings have no values.
type APIServerTrace struct {
	Name           string
	Ready, Unready []Reading
}

// MemberTrace is what was seen of one member over time. A time that no reading covers
// was not observed.
type MemberTrace struct {
	Name string
	// These four have no values, and may overlap. Down is when its process had ended
	// or it did not answer.
	Leading, Following, Leaderless, Down []Reading
	// These three are means between two scrapes, in seconds.
	WALFsync, BackendCommit, PeerRTT []Reading
	// SlowestWALFsync and SlowestBackendCommit are the tops of the highest buckets
	// that took anything in.
	SlowestWALFsync, SlowestBackendCommit []Reading
	// DBSize and DBInUse are in bytes.
	DBSize, DBInUse []Reading
}

// Reading is a value that held for a time.
type Reading struct{ Start, End, Value float64 }

// Percentile says that one operation in OneIn took longer than Latency, in seconds.
// The last of a curve is the slowest operation.
type Percentile struct{ OneIn, Latency float64 }

// Trace is empty for a result that Evaluate did not make.
func (r *Result) Trace() Trace { return r.trace }

func (t *traffic) trace(whole *tally) Trace {
	out := Trace{Latency: whole.latency().curve()}
	for _, w := range t.workloads {
		out.Workloads = append(out.Workloads, w.tallies[wholeRun].latency().curve())
	}
	if line := t.timeline; line.cluster != nil && line.measured.length() > 0 {
		for _, m := range line.everyMember() {
			out.Members = append(out.Members, line.traceMember(newHealth(line, m, false)))
		}
	}
	out.APIOutages = t.timeline.readings(t.apiOutages(t.windows[wholeRun]))
	for _, name := range slices.Sorted(maps.Keys(t.timeline.readiness)) {
		ready, unready := t.timeline.readyz(name)
		out.APIServers = append(out.APIServers, APIServerTrace{name, t.timeline.readings(ready), t.timeline.readings(unready)})
	}
	return out
}

func (t *timeline) readings(spans []span) (readings []Reading) {
	for _, s := range spans {
		readings = t.extend(readings, s, 0)
	}
	return readings
}

// curve has twenty points for each tenfold of rarity.
func (d *distribution) curve() []Percentile {
	if d.count == 0 {
		return nil
	}
	var points []Percentile
	n := float64(d.count)
	for step := 0.0; math.Pow(10, step/20) < n; step++ {
		oneIn := math.Pow(10, step/20)
		points = append(points, Percentile{oneIn, d.at(max(d.count-int64(n/oneIn), 1)).Seconds()})
	}
	return append(points, Percentile{n, d.longest.Seconds()})
}

func (t *timeline) traceMember(v *health) MemberTrace {
	m := MemberTrace{Name: v.Name}
	m.WALFsync, m.SlowestWALFsync = t.traceHistogram(v, func(s *scrape) *history.Histogram { return s.WALFsync })
	m.BackendCommit, m.SlowestBackendCommit = t.traceHistogram(v, func(s *scrape) *history.Histogram { return s.BackendCommit })
	m.PeerRTT, _ = t.traceHistogram(v, func(s *scrape) *history.Histogram { return s.PeerRTT })

	leaders := t.leaders()
	for i, seen := range v.views {
		// A view stands until the next, unless the member fell silent.
		held := span{seen.time, t.measured.end}
		if i+1 < len(v.views) {
			held.end = v.views[i+1].time
		}
		if v.silent.overlaps(held) || held.length() >= leastScrapeSilence {
			continue
		}
		m.DBSize = t.extend(m.DBSize, held, float64(seen.size))
		m.DBInUse = t.extend(m.DBInUse, held, float64(seen.inUse))
		switch {
		case !seen.led:
			m.Leaderless = t.extend(m.Leaderless, held, 0)
		case len(v.statuses) == 0:
			// Metrics do not say who leads.
		case !seen.leads:
			m.Following = t.extend(m.Following, held, 0)
		case leaders.deposed(v.statuses[i]):
			m.Leaderless = t.extend(m.Leaderless, held, 0)
		default:
			m.Leading = t.extend(m.Leading, held, 0)
		}
	}
	m.Down = t.readings(t.down(v))
	return m
}

// succession holds the first status of each term that had a leader.
type succession []status

func (t *timeline) leaders() (all succession) {
	for _, s := range t.statuses {
		if s.Leader != "" && (len(all) == 0 || s.Term > all[len(all)-1].Term) {
			all = append(all, s)
		}
	}
	return all
}

// deposed says whether a later term had a leader by then. A member that is cut off
// may not know yet.
func (all succession) deposed(s status) bool {
	i := indexAfter(all, s.time)
	return i > 0 && all[i-1].Term > s.Term
}

// down takes in the restarts that were too quick to count as a silence.
func (t *timeline) down(v *health) window {
	down := append(window{}, v.silent...)
	for _, e := range t.events {
		if e.Member != v.Name || e.Change == history.MemberStarted || v.outside.contains(e.Time) {
			continue
		}
		gap := span{e.Time, t.measured.end}
		if i := indexAfter(v.statuses, e.Time); i < len(v.statuses) {
			gap.end = v.statuses[i].time
		}
		if left, found := v.outside.enter(gap); found {
			gap.end = left
		}
		down = append(down, gap)
	}
	return newWindow(down...)
}

func (t *timeline) traceHistogram(v *health, read func(*scrape) *history.Histogram) (means, slowest []Reading) {
	all := append(v.intervals(read), v.firstIntervals(read)...)
	slices.SortFunc(all, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	for _, in := range all {
		if in.Count == 0 {
			continue
		}
		b := bucketOf(in.Histogram, in.Count)
		top := max(b.Lower, b.Mean)
		if b.Upper != nil {
			top = *b.Upper
		}
		means, slowest = t.extend(means, in.span, in.mean()), t.extend(slowest, in.span, top)
	}
	return means, slowest
}

// firstIntervals gives what a histogram took in before a process first showed it. etcd
// lists the one of round trips only once it has a reading.
func (v *health) firstIntervals(read func(*scrape) *history.Histogram) (all []interval) {
	for i := 1; i < len(v.scrapes); i++ {
		before, after := &v.scrapes[i-1], &v.scrapes[i]
		from, restarted := v.restart(before, after)
		if h := read(after); h != nil && len(h.Counts) == len(h.Bounds) && (restarted || read(before) == nil) {
			all = append(all, interval{span{from, after.time}, *h})
		}
	}
	return all
}

// extend adds the measured part of s, to the last reading if it only prolongs that.
func (t *timeline) extend(readings []Reading, s span, value float64) []Reading {
	if s = (span{max(s.start, t.measured.start), min(s.end, t.measured.end)}); s.length() == 0 {
		return readings
	}
	next := Reading{t.seconds(s.start), t.seconds(s.end), value}
	if last := len(readings) - 1; last >= 0 && readings[last].End == next.Start && readings[last].Value == value {
		readings[last].End = next.End
		return readings
	}
	return append(readings, next)
}
