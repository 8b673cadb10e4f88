package results

import (
	"slices"
	"sort"

	"github.com/etcdbench/etcdbench/history"
)

// leastHeld is the shortest sync, in seconds, that is looked for beyond the end of a window.
const leastHeld = 0.25

// syncs is what one of etcd's histograms of the disk took in during w, with each sync that
// was still under way at the end of a part of w. etcd times a sync only when it ends, so a
// disk that hangs until then would otherwise look fast. added is the part of those last
// syncs that faults added.
func (o *samples) syncs(w window, read func(*scrape) *history.Histogram) (h history.Histogram, added float64) {
	h = o.histogram(w, read)
	for _, part := range w {
		next, pair, found := o.nextSyncs(part, w, read)
		if !found {
			continue
		}
		after := span{pair.scrapes[0].time, pair.scrapes[1].time}
		slowest := bucketOf(next, next.Count)
		took := min(next.Sum, slowest.top())
		if slowest.Lower < leastHeld || took <= (after.end-part.end).Seconds() {
			continue
		}
		if h.Count == 0 {
			h = history.Histogram{Bounds: next.Bounds, Counts: make([]uint64, len(next.Bounds))}
		} else if !slices.Equal(h.Bounds, next.Bounds) {
			continue
		}
		h.Count++
		h.Sum += took
		for i, bound := range h.Bounds {
			if bound > slowest.Lower {
				h.Counts[i]++
			}
		}
		byFaults, _ := pair.growth(window{after}, func(s *scrape) *float64 { return s.WALFsyncAdded })
		added += min(byFaults, took)
	}
	return h, added
}

// nextSyncs gives the first syncs that ended after a part of w, and the two
// scrapes that show them. It finds none if they count in w already.
func (o *samples) nextSyncs(part span, w window, read func(*scrape) *history.Histogram) (history.Histogram, *samples, bool) {
	first := sort.Search(len(o.scrapes), func(i int) bool { return o.scrapes[i].time >= part.end })
	for i := max(first, 1); i < len(o.scrapes); i++ {
		between := span{o.scrapes[i-1].time, o.scrapes[i].time}
		if (window{part}).covers(between.start, between.end) {
			continue
		}
		if w.covers(between.start, between.end) {
			break
		}
		pair := &samples{scrapes: o.scrapes[i-1 : i+1], starts: o.starts}
		if h := pair.histogram(window{between}, read); h.Count > 0 {
			return h, pair, true
		}
	}
	return history.Histogram{}, nil, false
}
