package timeline

import (
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// Interval is what a histogram took in between two scrapes of one process.
type Interval struct {
	Span
	history.Histogram
}

// Histogram is what one of etcd's histograms took in during w.
func (member *Samples) Histogram(w Window, read func(*Scrape) *history.Histogram) history.Histogram {
	var sum history.Histogram
	for before, after := range changes(member, w, read) {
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

func (h *Health) Intervals(read func(*Scrape) *history.Histogram) []Interval {
	var all []Interval
	for i := 1; i < len(h.Scrapes); i++ {
		a, b := &h.Scrapes[i-1], &h.Scrapes[i]
		before, after := read(a), read(b)
		if _, restarted := h.Restart(a, b); restarted || after == nil || len(after.Counts) != len(after.Bounds) || !grew(before, after) {
			continue
		}
		h := history.Histogram{Bounds: after.Bounds, Counts: slices.Clone(after.Counts), Count: after.Count - before.Count, Sum: after.Sum - before.Sum}
		for j := range h.Counts {
			h.Counts[j] -= before.Counts[j]
		}
		all = append(all, Interval{Span{a.Time, b.Time}, h})
	}
	return all
}

// FirstIntervals gives what a histogram took in before a process first showed it. etcd
// lists the one of round trips only once it has a reading.
func (h *Health) FirstIntervals(read func(*Scrape) *history.Histogram) (all []Interval) {
	for i := 1; i < len(h.Scrapes); i++ {
		before, after := &h.Scrapes[i-1], &h.Scrapes[i]
		from, restarted := h.Restart(before, after)
		if h := read(after); h != nil && len(h.Counts) == len(h.Bounds) && (restarted || read(before) == nil) {
			all = append(all, Interval{Span{from, after.Time}, *h})
		}
	}
	return all
}

// JoinIntervals adds up intervals that are in order.
func JoinIntervals(parts []Interval) Interval {
	var sum Interval
	for i, part := range parts {
		if i == 0 {
			sum.Start, sum.Bounds, sum.Counts = part.Start, part.Bounds, make([]uint64, len(part.Bounds))
		}
		if slices.Equal(sum.Bounds, part.Bounds) {
			sum.End, sum.Count, sum.Sum = part.End, sum.Count+part.Count, sum.Sum+part.Sum
			for j, n := range part.Counts {
				sum.Counts[j] += n
			}
		}
	}
	return sum
}

func (in Interval) Mean() float64 { return in.Sum / float64(max(in.Count, 1)) }

// Above counts the observations that certainly passed a limit, and those that may have.
func (in Interval) Above(limit float64) (certainly, perhaps uint64) {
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
