package results

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// samples is what one member said of itself, in the order of time.
type samples struct {
	statuses []status
	scrapes  []scrape
	// starts holds the times at which the run started a process for it.
	starts []time.Duration
}

type status struct {
	time   time.Duration
	member string
	history.Status
}

type scrape struct {
	time time.Duration
	history.Metrics
}

func (s status) when() time.Duration { return s.time }
func (s scrape) when() time.Duration { return s.time }

// sample is a status or a scrape.
type sample interface{ when() time.Duration }

func byTime[S sample](a, b S) int { return cmp.Compare(a.when(), b.when()) }

func (o *samples) add(r *history.Sample) {
	if r.Status != nil {
		s := status{r.Time, r.Member, *r.Status}
		s.Alarms = slices.Clone(s.Alarms)
		o.statuses = append(o.statuses, s)
	}
	if r.Metrics != nil {
		s := scrape{r.Time, *r.Metrics}
		for _, n := range []**float64{
			&s.ProcessStart, &s.CPUSeconds, &s.Resident, &s.DiskWritten,
			&s.ProposalsPending, &s.Compactions, &s.Snapshots, &s.LeasesExpired, &s.WALFsyncAdded,
			&s.Keys, &s.SlowWatchers, &s.HasLeader, &s.Defragmenting, &s.DBSize, &s.DBInUse,
			&s.LeasesGranted, &s.SnapshotsSent, &s.LeaderChanges, &s.LateHeartbeats, &s.DefragSeconds, &s.CompactionSeconds,
		} {
			*n = clone(*n)
		}
		for _, h := range []**history.Histogram{&s.WALFsync, &s.BackendCommit, &s.PeerRTT, &s.CompactionPause} {
			if *h = clone(*h); *h != nil {
				(*h).Bounds, (*h).Counts = slices.Clone((*h).Bounds), slices.Clone((*h).Counts)
			}
		}
		if s.Scheduling = clone(s.Scheduling); s.Peers != nil {
			s.Peers = new(slices.Clone(*s.Peers))
		}
		o.scrapes = append(o.scrapes, s)
	}
}

func (o *samples) sort() {
	slices.SortStableFunc(o.statuses, byTime)
	slices.SortStableFunc(o.scrapes, byTime)
}

// samplesIn yields the samples that describe w: those in it, and one that follows
// it if that is the nearest to its end.
func samplesIn[S sample](samples []S, w window) iter.Seq[*S] {
	return func(yield func(*S) bool) {
		for i := range samples {
			at := samples[i].when()
			if (w.contains(at) || i > 0 && w.covers(samples[i-1].when(), at)) && !yield(&samples[i]) {
				return
			}
		}
	}
}

// samplesAround returns the samples in s, and the nearest on either side.
func samplesAround[S sample](samples []S, s span) []S {
	before := func(one S, at time.Duration) int { return cmp.Compare(one.when(), at) }
	first, _ := slices.BinarySearchFunc(samples, s.start, before)
	end, _ := slices.BinarySearchFunc(samples, s.end, before)
	return samples[max(first-1, 0):min(end+1, len(samples))]
}

// changes yields the pairs of readings of one counter or histogram whose
// differences add up to its growth in w. The first of a pair is nil if the member
// was restarted before the second, which then counts from zero.
func changes[T any](o *samples, w window, read func(*scrape) *T) iter.Seq2[*T, *T] {
	return func(yield func(before, after *T) bool) {
		var previous *scrape
		for i := range o.scrapes {
			current := &o.scrapes[i]
			if read(current) == nil {
				continue
			}
			if previous != nil {
				before, from := read(previous), previous.time
				if at, restarted := o.restart(previous, current); restarted {
					before, from = nil, at
				}
				if w.covers(from, current.time) && !yield(before, read(current)) {
					return
				}
			}
			previous = current
		}
	}
}

// restart says whether two scrapes are of different processes, and the earliest
// time at which the second can have started.
func (o *samples) restart(before, after *scrape) (time.Duration, bool) {
	at, started := before.time, false
	for _, start := range o.starts {
		if before.time < start && start <= after.time {
			at, started = start, true
		}
	}
	if before.ProcessStart == nil || after.ProcessStart == nil {
		return at, started
	}
	// Linux derives a process's start from the boot time, which moves by a second
	// when the clock is adjusted.
	moved := math.Abs(*after.ProcessStart - *before.ProcessStart)
	return at, moved > 1.5 || moved > 0 && started
}

// growth is how much a counter grew in w.
func (o *samples) growth(w window, read func(*scrape) *float64) (sum float64, observed bool) {
	for before, after := range changes(o, w, read) {
		observed = true
		if before == nil || *after < *before {
			sum += *after
		} else {
			sum += *after - *before
		}
	}
	return sum, observed
}

// histogram is what one of etcd's histograms took in during w.
func (o *samples) histogram(w window, read func(*scrape) *history.Histogram) history.Histogram {
	var sum history.Histogram
	for before, after := range changes(o, w, read) {
		if len(after.Counts) != len(after.Bounds) {
			continue
		}
		if sum.Count == 0 {
			sum = history.Histogram{Bounds: after.Bounds, Counts: make([]uint64, len(after.Bounds))}
		}
		if !slices.Equal(sum.Bounds, after.Bounds) {
			continue
		}
		if !grew(before, after) {
			before = &history.Histogram{Counts: make([]uint64, len(after.Counts))}
		}
		sum.Count += after.Count - before.Count
		sum.Sum += after.Sum - before.Sum
		for i := range sum.Counts {
			sum.Counts[i] += after.Counts[i] - before.Counts[i]
		}
	}
	return sum
}

// grew says whether after can be a later reading of before, without a restart.
func grew(before, after *history.Histogram) bool {
	if before == nil || after.Count < before.Count || len(before.Counts) != len(after.Counts) {
		return false
	}
	for i, n := range before.Counts {
		if after.Counts[i] < n {
			return false
		}
	}
	return true
}
