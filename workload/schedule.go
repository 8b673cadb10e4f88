package workload

import (
	"iter"
	"math"
	"slices"
	"time"
)

// schedule yields the time at which each operation is due, counted from the start
// of a workload that lasts for length. Operation n is due when the area under the
// rate passes n, so no answer of etcd's can move it.
// A shard's schedule is late by a part of an operation.
func (p Pace) schedule(length time.Duration, part float64) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		points := p.curve(length)
		n, before := part, 0.0
		for i := 1; i < len(points); i++ {
			from, to := points[i-1], points[i]
			span := (to.At - from.At).Seconds()
			if span == 0 {
				continue
			}
			rate, slope := float64(from.Rate), float64(to.Rate-from.Rate)/span
			area := float64(from.Rate+to.Rate) / 2 * span
			// The margin keeps rounding from adding an operation at the very end.
			for ; n < before+area-1e-6; n++ {
				due := from.At + timeToCover(n-before, rate, slope)
				if due >= length || !yield(due) {
					return
				}
			}
			before += area
		}
	}
}

// curve gives the pace as points from time zero to length or later.
func (p Pace) curve(length time.Duration) []Point {
	if len(p.Points) == 0 {
		return []Point{{0, p.From}, {length, p.To}}
	}
	first, last := p.Points[0], p.Points[len(p.Points)-1]
	return slices.Concat([]Point{{0, first.Rate}}, p.Points, []Point{{max(length, last.At), last.Rate}})
}

// timeToCover solves rate*t + slope*t*t/2 = area, in the form that stays exact as
// the slope nears zero.
func timeToCover(area, rate, slope float64) time.Duration {
	if area <= 0 {
		return 0
	}
	seconds := 2 * area / (rate + math.Sqrt(max(0, rate*rate+2*slope*area)))
	return time.Duration(math.Round(seconds * float64(time.Second)))
}
