package compare

import (
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"
	"golang.org/x/perf/benchmath"
)

// leastRuns keeps many runs on one side from making up for one or two on the other.
const leastRuns = 3

func median(values []float64) float64 {
	sample := benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
	return benchmath.AssumeNothing.Summary(sample, 0.95).Center
}

// pAbove is the one-sided p of the Mann-Whitney test that high lies above low.
// It calls the test behind benchmath, which itself offers only both sides at once.
func pAbove(low, high []float64) float64 {
	test, err := stats.MannWhitneyUTest(low, high, stats.LocationLess)
	if err != nil {
		// A side is empty, or all values are equal.
		return 1
	}
	return test.P
}

// significant allows for rounding, since an exact p such as 1/20 can equal the level.
func significant(p, level float64) bool { return p <= level*(1+1e-9) }

// canTell says whether sides of these sizes reach the level when they do not overlap.
func canTell(before, after int, level float64) bool {
	ranks := make([]float64, before+after)
	for i := range ranks {
		ranks[i] = float64(i)
	}
	return min(before, after) >= leastRuns && significant(pAbove(ranks[:before], ranks[before:]), level)
}

func runsNeeded(level float64) int {
	n := leastRuns
	for !canTell(n, n, level) {
		n++
	}
	return n
}

// shift gives the Hodges-Lehmann estimate, which is the median of all differences
// between a new and an old run. Its interval covers 1-alpha, and is nil if the runs
// are too few for that.
func shift(before, after []float64, alpha float64) (float64, *Interval) {
	differences := make([]float64, 0, len(before)*len(after))
	for _, b := range before {
		for _, a := range after {
			differences = append(differences, a-b)
		}
	}
	slices.Sort(differences)
	count := len(differences)
	estimate := (differences[(count-1)/2] + differences[count/2]) / 2

	cdf := distributionOfU(len(before), len(after))
	outside, beyond := 0, count/2+1
	for outside < beyond {
		if middle := (outside + beyond) / 2; cdf(float64(middle)) <= alpha/2 {
			outside = middle + 1
		} else {
			beyond = middle
		}
	}
	if outside == 0 {
		return estimate, nil
	}
	return estimate, &Interval{Low: differences[outside-1], High: differences[count-outside]}
}

func distributionOfU(n, m int) (cdf func(float64) float64) {
	if max(n, m) <= stats.MannWhitneyTiesExactLimit {
		return stats.UDist{N1: n, N2: m}.CDF
	}
	normal := stats.NormalDist{Mu: float64(n*m) / 2, Sigma: math.Sqrt(float64(n*m*(n+m+1)) / 12)}
	return func(u float64) float64 { return normal.CDF(u + 0.5) }
}
