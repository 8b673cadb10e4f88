package compare

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/aclements/go-moremath/stats"

	"github.com/etcdbench/etcdbench/internal/quantile"
)

// leastRuns keeps many runs on one side from making up for one or two on the other.
const leastRuns = 3

// pAbove is the one-sided p of the Mann-Whitney test that high lies above low.
// It calls the test behind benchstat, whose own package offers only both sides at once.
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

// A share is how many of a side's runs have some trait.
type share struct{ some, of int }

func (s share) value() float64 { return float64(s.some) / float64(s.of) }

func (s share) most() bool { return 2*s.some > s.of }

// pMoreOften is the one-sided p of Fisher's exact test that a trait is commoner in high.
func pMoreOften(low, high share) float64 {
	draws := stats.HypergeometicDist{N: low.of + high.of, K: low.some + high.some, Draws: high.of}
	var p float64
	for k := high.some; k <= high.of; k++ {
		p += draws.PMF(float64(k))
	}
	return p
}

// mostRuns bounds the runs a side that are ever asked for.
const mostRuns = 1000

// runsForShares is the size of the sides from which these shares differ significantly.
func runsForShares(low, high share, level float64) int {
	at := func(s share, n int) share { return share{s.some * n / s.of, n} }
	n := min(low.of, high.of) + 1
	for n < mostRuns && !significant(pMoreOften(at(low, n), at(high, n)), level) {
		n++
	}
	return n
}

// runsForRanks is the size of the sides at which the Mann-Whitney test finds an overlap
// like this one four times in five, by Noether's formula.
func runsForRanks(low, high []float64, level float64) int {
	const power = 0.8
	var above float64
	for _, l := range low {
		for _, h := range high {
			above += float64(cmp.Compare(h, l))
		}
	}
	lead := above / float64(2*len(low)*len(high))
	z := stats.StdNormal.InvCDF(1-level) + stats.StdNormal.InvCDF(power)
	return int(math.Ceil(min(z*z/(6*lead*lead), mostRuns)))
}

// shift estimates how far the new runs lie above the old. Where it can, it goes by their
// ratios, as latencies grow. Nothing that is never negative falls by more than all of it.
func shift(before, after []float64, alpha float64) (float64, *Interval) {
	base, least := quantile.Median(before), min(slices.Min(before), slices.Min(after))
	return hodgesLehmann(before, after, alpha, func(b, a float64) float64 {
		switch {
		case least > 0:
			return base * (a - b) / b
		case least == 0:
			return max(a-b, -base)
		}
		return a - b
	})
}

// hodgesLehmann gives the median of all differences between a new and an old run. Its
// interval covers 1-alpha, and is nil if the runs are too few for that.
func hodgesLehmann(before, after []float64, alpha float64, difference func(b, a float64) float64) (float64, *Interval) {
	differences := make([]float64, 0, len(before)*len(after))
	for _, b := range before {
		for _, a := range after {
			differences = append(differences, difference(b, a))
		}
	}
	slices.Sort(differences)
	count := len(differences)
	estimate := (differences[(count-1)/2] + differences[count/2]) / 2

	cdf := distributionOfU(len(before), len(after))
	outside := sort.Search(count/2+1, func(u int) bool { return cdf(float64(u)) > alpha/2 })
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
