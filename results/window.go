package results

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// span is the time from start up to, but without, end, on the history's clock.
type span struct{ start, end time.Duration }

func (s span) length() time.Duration { return max(s.end-s.start, 0) }

func (s span) contains(t time.Duration) bool { return s.start <= t && t < s.end }

// window is a set of times: spans that are in order, apart and not empty.
type window []span

func newWindow(spans ...span) window {
	var w window
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b span) int { return cmp.Compare(a.start, b.start) }) {
		switch last := len(w) - 1; {
		case s.length() == 0:
		case last >= 0 && s.start <= w[last].end:
			w[last].end = max(w[last].end, s.end)
		default:
			w = append(w, s)
		}
	}
	return w
}

// within is the part of w that lies in limit.
func (w window) within(limit span) window {
	var parts []span
	for _, s := range w {
		parts = append(parts, span{max(s.start, limit.start), min(s.end, limit.end)})
	}
	return newWindow(parts...)
}

func (w window) length() time.Duration {
	var sum time.Duration
	for _, s := range w {
		sum += s.length()
	}
	return sum
}

func (w window) contains(t time.Duration) bool { return w.overlaps(span{t, t + 1}) }

func (w window) overlaps(s span) bool {
	_, found := w.enter(s)
	return found
}

// enter returns the first moment of s that lies in w.
func (w window) enter(s span) (time.Duration, bool) {
	i := sort.Search(len(w), func(i int) bool { return w[i].end > s.start })
	if i == len(w) || w[i].start >= s.end {
		return 0, false
	}
	return max(s.start, w[i].start), true
}

// covers says whether the change between two samples counts towards w. Judging by
// the midpoint moves each edge of w to the sample that is nearest to it.
func (w window) covers(before, after time.Duration) bool {
	return w.contains(before + (after-before)/2)
}
