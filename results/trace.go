package results

import (
	"cmp"
	"maps"
	"slices"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/metrics"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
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
	// Modelled says that some of the times of syncs are those of an imitated disk.
	Modelled bool
	// IOPS and Bandwidth are empty unless the disk filter counted.
	IOPS, Bandwidth DiskTrace
	// DBSize and DBInUse are in bytes.
	DBSize, DBInUse []Reading
	// HeapGoal is the bytes at which Go next collects the garbage.
	HeapGoal []Reading
}

// DiskTrace is a member's use of its disk, a second, and the limits on it. Those may overlap.
type DiskTrace struct{ Used, Limit []Reading }

// Reading is a value that held for a time.
type Reading struct{ Start, End, Value float64 }

// Trace is empty for a result that Evaluate did not make.
func (r *Result) Trace() Trace { return r.trace }

// A tracer turns times on the history's clock into readings.
type tracer struct{ *timeline.Timeline }

func newTrace(load *traffic.Traffic, whole *traffic.Tally) Trace {
	t := tracer{load.Timeline}
	out := Trace{Latency: whole.Latency().Curve(), APIOutages: t.readings(load.APIOutages(load.Windows[traffic.WholeRun]))}
	for _, w := range load.Workloads {
		out.Workloads = append(out.Workloads, w.Tallies[traffic.WholeRun].Latency().Curve())
	}
	if t.Cluster != nil && t.Measured.Length() > 0 {
		for _, m := range t.EveryMember() {
			out.Members = append(out.Members, t.traceMember(timeline.NewHealth(t.Timeline, m, false)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Readiness)) {
		ready, unready := t.Readyz(name)
		out.APIServers = append(out.APIServers, APIServerTrace{name, t.readings(ready), t.readings(unready)})
	}
	return out
}

func (t tracer) readings(spans []timeline.Span) (readings []Reading) {
	for _, s := range spans {
		readings = t.extend(readings, s, 0)
	}
	return readings
}

func (t tracer) traceMember(h *timeline.Health) MemberTrace {
	m := MemberTrace{Name: h.Name}
	m.WALFsync, m.SlowestWALFsync = t.traceSyncs(h, timeline.WALTimer)
	m.BackendCommit, m.SlowestBackendCommit = t.traceSyncs(h, timeline.CommitTimer)
	m.Modelled = slices.ContainsFunc(h.Disks, func(d timeline.SlowDisk) bool { return d.ReplacesHost })
	m.IOPS = t.traceDisk(h, timeline.DiskOperations)
	m.Bandwidth = t.traceDisk(h, timeline.DiskBytes)
	m.PeerRTT, _ = t.traceIntervals(append(h.Intervals(timeline.PeerRTT), h.FirstIntervals(timeline.PeerRTT)...))

	m.HeapGoal = t.traceHeap(h)

	leaders := t.leaders()
	for i, seen := range h.Views {
		// A view stands until the next, unless the member fell silent.
		held := timeline.Between(seen.Time, t.Measured.End)
		bridged := false
		if i+1 < len(h.Views) {
			held.End = h.Views[i+1].Time
			bridged = h.Views[i+1].Bridges()
		}
		if h.Coarse {
			known := h.Seen.Within(held)
			if len(known) == 0 {
				continue
			}
			held = known[0]
		} else if h.Silent.Overlaps(held) || held.Length() >= timeline.LeastScrapeSilence && !bridged {
			continue
		}
		if seen.Size > 0 || !h.Coarse {
			m.DBSize = t.extend(m.DBSize, held, float64(seen.Size))
			m.DBInUse = t.extend(m.DBInUse, held, float64(seen.InUse))
		}
		switch {
		case !seen.Led:
			m.Leaderless = t.extend(m.Leaderless, held, 0)
		case len(h.Statuses) == 0:
			// Metrics do not say who leads.
		case !seen.Leads:
			m.Following = t.extend(m.Following, held, 0)
		case !h.Coarse && leaders.deposed(h.Statuses[i]):
			m.Leaderless = t.extend(m.Leaderless, held, 0)
		default:
			m.Leading = t.extend(m.Leading, held, 0)
		}
	}
	m.Down = t.readings(t.down(h))
	return m
}

// succession holds the first status of each term that had a leader.
type succession []*timeline.Status

func (t tracer) leaders() (all succession) {
	for _, s := range t.Statuses {
		if s.Leader != "" && (len(all) == 0 || s.Term > all[len(all)-1].Term) {
			all = append(all, s)
		}
	}
	return all
}

// deposed says whether a later term had a leader by then. A member that is cut off
// may not know yet.
func (all succession) deposed(s timeline.Status) bool {
	i := timeline.IndexAfter(all, s.Time)
	return i > 0 && all[i-1].Term > s.Term
}

// down takes in the restarts that were too quick to count as a silence.
func (t tracer) down(h *timeline.Health) timeline.Window {
	down := slices.Concat(h.Silent, h.Stopped)
	for _, e := range t.Events {
		if e.Member != h.Name || e.Change == history.MemberStarted || h.Outside.Contains(e.Time) {
			continue
		}
		gap := timeline.Between(e.Time, t.Measured.End)
		if i := timeline.IndexAfter(h.Statuses, e.Time); i < len(h.Statuses) {
			gap.End = h.Statuses[i].Time
		}
		if left, found := h.Outside.Enter(gap); found {
			gap.End = left
		}
		down = append(down, gap)
	}
	return timeline.NewWindow(down...)
}

func (t tracer) traceHeap(h *timeline.Health) (goals []Reading) {
	for i := 1; i < len(h.Scrapes); i++ {
		s := timeline.Between(h.Scrapes[i-1].Time, h.Scrapes[i].Time)
		if goal := h.Scrapes[i].HeapGoal; goal != nil && !h.Silent.Overlaps(s) {
			goals = t.extend(goals, s, *goal)
		}
	}
	return goals
}

func (t tracer) traceDisk(h *timeline.Health, q timeline.DiskQuantity) (out DiskTrace) {
	for _, load := range h.DiskLoads(timeline.NewWindow(t.Measured)) {
		out.Used = t.extend(out.Used, load.Span, q.Of(load)/load.Length().Seconds())
	}
	for _, d := range h.Disks {
		for _, s := range d.When {
			if q.Limits(d) {
				out.Limit = t.extend(out.Limit, s, q.Limit(d.DiskSpeed))
			}
		}
	}
	return out
}

func (t tracer) traceSyncs(h *timeline.Health, timer timeline.SyncTimer) (means, slowest []Reading) {
	if h.Totals {
		return nil, nil
	}
	measured, modelled := h.SyncIntervals(timer)
	replaced := h.Replaced(timer)
	first := slices.DeleteFunc(h.FirstIntervals(timer.Measured), func(in timeline.Interval) bool {
		// After the fact, the interval of a new process would reach back over the whole absence.
		return replaced.Overlaps(in.Span) || h.Coarse && h.Silent.With(h.Stopped...).Overlaps(in.Span)
	})
	return t.traceIntervals(append(append(measured, modelled...), first...))
}

func (t tracer) traceIntervals(all []timeline.Interval) (means, slowest []Reading) {
	slices.SortFunc(all, func(a, b timeline.Interval) int { return cmp.Compare(a.Start, b.Start) })
	for _, in := range all {
		if in.Count == 0 {
			continue
		}
		means = t.extend(means, in.Span, in.Mean())
		slowest = t.extend(slowest, in.Span, metrics.BucketOf(in.Histogram, in.Count).Figure())
	}
	return means, slowest
}

// extend adds the measured part of s, to the last reading if it only prolongs that.
func (t tracer) extend(readings []Reading, s timeline.Span, value float64) []Reading {
	if s = s.Within(t.Measured); s.Length() == 0 {
		return readings
	}
	next := Reading{t.Seconds(s.Start), t.Seconds(s.End), value}
	if last := len(readings) - 1; last >= 0 && readings[last].End == next.Start && readings[last].Value == value {
		readings[last].End = next.End
		return readings
	}
	return append(readings, next)
}
