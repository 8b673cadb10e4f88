// Package quantile gives the quantiles of a few figures, such as one for each run or each reading.
// Latencies are too many to keep, and are counted in histograms.
package quantile

import (
	"math"
	"slices"
)

// Of interpolates between the two nearest values, and is zero if there are none. The share is
// from 0 to 1. The values may be in any order, and keep it.
func Of(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	values = slices.Clone(values)
	slices.Sort(values)
	rank := share * float64(len(values)-1)
	below, above := values[int(rank)], values[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

// Median is the middle value, or the mean of the two in the middle.
func Median(values []float64) float64 { return Of(values, 0.5) }
