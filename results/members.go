package results

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

var counters = []struct {
	name string
	read func(*scrape) *float64
}{
	{"cpu", func(s *scrape) *float64 { return s.CPUSeconds }},
	{"disk-written", func(s *scrape) *float64 { return s.DiskWritten }},
	{"compactions", func(s *scrape) *float64 { return s.Compactions }},
	{"snapshots", func(s *scrape) *float64 { return s.Snapshots }},
	{"leases-expired", func(s *scrape) *float64 { return s.LeasesExpired }},
	{"leases-granted", func(s *scrape) *float64 { return s.LeasesGranted }},
	{"snapshots-sent", func(s *scrape) *float64 { return s.SnapshotsSent }},
	{"late-heartbeats", func(s *scrape) *float64 { return s.LateHeartbeats }},
	{"compaction-time", func(s *scrape) *float64 { return s.CompactionSeconds }},
}

var activityMetrics = []Metric{
	ofStatus("raft-entries", Count, "Raft entries that a member applied"),
	ofScrape("keys.max", Count, "The most keys that a member held, by its own count"),
	ofScrape("keys.end", Count, "The keys that a member held at the end"),
	ofScrape("leases-granted", Count, "etcd leases that were granted"),
	ofScrape("snapshots-sent", Count, "Snapshots that a member sent to peers that were too far behind for its log"),
	ofScrape("late-heartbeats", Count, "Raft heartbeats that a leader sent late"),
	ofScrape("slow-watchers.max", Count, "The most watchers that a member counted as behind"),
	ofScrape("compaction-time", Seconds, "The time that a member's compactions took, from start to end"),
	ofScrape("compaction-pause.max", Seconds, "The longest that a compaction held up writes at a stretch, as the upper bound of its bucket"),
}

var etcdHistograms = []struct {
	name   string
	ofDisk bool
	read   func(*scrape) *history.Histogram
}{
	{"wal-fsync", true, func(s *scrape) *history.Histogram { return s.WALFsync }},
	{"backend-commit", true, func(s *scrape) *history.Histogram { return s.BackendCommit }},
	{"peer-rtt", false, func(s *scrape) *history.Histogram { return s.PeerRTT }},
}

// figures is the metrics of one part of a run, with what it takes to judge them.
type figures struct {
	// window is the index of its time in traffic.windows.
	window  int
	metrics Metrics
	buckets []Bucket
	// endless holds how long the waits that never ended were followed.
	endless map[string]time.Duration
	// tally is nil for a member.
	tally *tally
	// api adds up the probes and the workloads that went through real API servers, if any did.
	api *tally
}

// memberFigures gives the figures of one member in one of t.windows.
func (t *traffic) memberFigures(name string, window int) figures {
	f, w := figures{window: window, metrics: Metrics{}}, t.windows[window]
	if writes := t.memberWrites[name]; writes != nil {
		if longest, _, observed := writes.unavailable(w); observed {
			f.metrics["unavailable.worst-member"] = longest.Seconds()
		}
	}
	t.timeline.reportRestarts(f.metrics, name, w)
	t.signals.reportFindings(f.metrics, window, "", name)
	o := t.timeline.samples[name]
	if o == nil {
		return f
	}
	reportGauges(f.metrics, o, w)
	reportEntries(f.metrics, o, w)
	reportCompactionPause(f.metrics, o, w)
	t.reportGrowth(f.metrics, o, w)
	reportAlarms(f.metrics, w, o)
	for _, counter := range counters {
		if sum, observed := o.growth(w, counter.read); observed {
			f.metrics[counter.name] = sum
		}
	}
	for _, source := range etcdHistograms {
		var h history.Histogram
		if source.ofDisk {
			h, _ = o.syncs(w, source.read)
		} else {
			h = o.histogram(w, source.read)
		}
		if h.Count == 0 {
			continue
		}
		b := bucketOfP99(h)
		b.Metric, b.Member = source.name+".p99", name
		f.buckets = append(f.buckets, b)
		f.metrics[source.name+".mean"] = b.Mean
		f.metrics[b.Metric] = max(b.Lower, b.Mean)
		if b.Upper != nil {
			f.metrics[b.Metric] = *b.Upper
		}
	}
	t.timeline.reportAddedTime(f.metrics, o, w)
	return f
}

// reportAddedTime splits the mean WAL fsync into what faults added and the rest.
func (t *timeline) reportAddedTime(m Metrics, o *samples, w window) {
	h, addedLater := o.syncs(w, func(s *scrape) *history.Histogram { return s.WALFsync })
	added, observed := o.growth(w, func(s *scrape) *float64 { return s.WALFsyncAdded })
	if h.Count == 0 || !observed && slices.ContainsFunc(t.faults, (*fault).holdsSyncs) {
		return
	}
	added = min(added+addedLater, h.Sum)
	m["wal-fsync.added.mean"] = added / float64(h.Count)
	m["wal-fsync.own.mean"] = (h.Sum - added) / float64(h.Count)
}

func (f *fault) holdsSyncs() bool { return f.kind == "slow-disk" || f.kind == "stall-disk" }

func reportGauges(m Metrics, o *samples, w window) {
	for s := range samplesIn(o.statuses, w) {
		m.raise("db-size.max", float64(s.DBSize))
		m["db-size.end"] = float64(s.DBSize)
		m["db-in-use.end"] = float64(s.DBInUse)
	}
	for s := range samplesIn(o.scrapes, w) {
		if s.Resident != nil {
			m.raise("memory.max", *s.Resident)
		}
		if s.ProposalsPending != nil {
			m.raise("proposals-pending.max", *s.ProposalsPending)
		}
		if s.SlowWatchers != nil {
			m.raise("slow-watchers.max", *s.SlowWatchers)
		}
		if s.Keys != nil {
			m.raise("keys.max", *s.Keys)
			m["keys.end"] = *s.Keys
		}
	}
}

// reportEntries follows the applied index, which a restart does not reset. It falls
// while a member replays its log, and entries that are applied again do not count.
func reportEntries(m Metrics, o *samples, w window) {
	var highest uint64
	for i, s := range o.statuses {
		if i > 0 && w.covers(o.statuses[i-1].time, s.time) {
			m["raft-entries"] += float64(max(s.Applied, highest) - highest)
		}
		highest = max(highest, s.Applied)
	}
}

func reportCompactionPause(m Metrics, o *samples, w window) {
	h := o.histogram(w, func(s *scrape) *history.Histogram { return s.CompactionPause })
	if h.Count == 0 {
		return
	}
	// No pause is longer than all together, which etcd cuts to whole milliseconds.
	m["compaction-pause.max"] = min(bucketOf(h, h.Count).top(), h.Sum+0.001)
}

func reportAlarms(m Metrics, w window, members ...*samples) {
	kinds := map[string]bool{}
	for _, o := range members {
		for s := range samplesIn(o.statuses, w) {
			for _, alarm := range s.Alarms {
				kinds[alarm] = true
			}
			m["alarms"] = float64(len(kinds))
		}
	}
}

func bucketOfP99(h history.Histogram) Bucket { return bucketOf(h, uint64(rankOf(990, int64(h.Count)))) }

// bucketOf finds the observation of a rank, which counts from 1.
func bucketOf(h history.Histogram, wanted uint64) Bucket {
	b := Bucket{Mean: h.Sum / float64(h.Count), Count: h.Count}
	for i, bound := range h.Bounds {
		if h.Counts[i] >= wanted {
			b.Upper = &bound
			break
		}
		b.Lower = bound
	}
	return b
}

func (b Bucket) top() float64 {
	if b.Upper == nil {
		return math.Inf(1)
	}
	return *b.Upper
}

// reportMembers sets the figures of the cluster: each is its worst member's, but
// for those that only make sense together.
func (t *traffic) reportMembers(f *figures, window int) {
	names := slices.Concat(slices.Collect(maps.Keys(t.timeline.samples)), slices.Collect(maps.Keys(t.memberWrites)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		member := t.memberFigures(name, window)
		for metric, value := range member.metrics {
			// Only the leader of the moment counts an expiry.
			if metric == "leases-expired" || addsUp(metric) {
				f.metrics[metric] += value
			} else {
				f.metrics.raise(metric, value)
			}
		}
		for _, b := range member.buckets {
			i := slices.IndexFunc(f.buckets, func(worst Bucket) bool { return worst.Metric == b.Metric })
			if i < 0 {
				f.buckets = append(f.buckets, b)
			} else if worst := f.buckets[i]; cmp.Or(cmp.Compare(b.top(), worst.top()), cmp.Compare(b.Mean, worst.Mean)) > 0 {
				f.buckets[i] = b
			}
		}
	}
	reportAlarms(f.metrics, t.windows[window], slices.Collect(maps.Values(t.timeline.samples))...)
	reportLeaderChanges(f.metrics, t.timeline.statuses, t.windows[window])
	t.signals.reportFindings(f.metrics, window, "", "")
}

// reportLeaderChanges goes by terms, since a member that is cut off may still name
// an old leader. A change counts in each window that the time without a leader
// touches, so an election belongs to the fault that caused it, however short.
func reportLeaderChanges(m Metrics, statuses []status, w window) {
	var term uint64
	// led is when the leader of term last said that it led, or if it never did,
	// when it was last named.
	var led time.Duration
	known, heard := false, false
	for i, s := range statuses {
		if w.contains(s.time) || i > 0 && w.covers(statuses[i-1].time, s.time) {
			m.raise("leader-changes", 0)
		}
		switch {
		case s.Leader == "":
		case !known || s.Term > term:
			if known && w.overlaps(span{led, s.time + 1}) {
				m["leader-changes"]++
			}
			term, led, known, heard = s.Term, s.time, true, s.member == s.Leader
		case s.Term == term && (s.member == s.Leader || !heard):
			led, heard = s.time, s.member == s.Leader
		}
	}
}
