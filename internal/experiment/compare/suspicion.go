package compare

import "slices"

// Between equal set-ups on a busy machine, a tail latency differs by more than the
// threshold in up to half of all comparisons. So a change that is not significant counts
// only if it also stands out from the old runs' own scatter. The figures below keep
// that to about one comparison in twenty, on draws from real runs.

// suspectShare is the part of alpha at which a p is suspect without any correction.
const suspectShare = 0.6

// farOutside says how far beyond the worst old run so many new ones must lie: by a
// factor, and by a number of the metric's floors. An overloaded machine stalls one short
// run in six for up to a third of a second, which moves only its high percentiles.
var farOutside = []struct {
	runs                       int
	factor, floors, tailFloors float64
}{
	{runs: 2, factor: 2, floors: 10, tailFloors: 10},
	{runs: 1, factor: 4, floors: 25, tailFloors: 200},
}

// badness turns a side's values so that higher is worse, and sorts them.
func (c *Change) badness(s *Sample) []float64 {
	values := make([]float64, len(s.Values))
	for i, value := range s.Values {
		values[i] = float64(worseWay(c.Metric)) * value
	}
	slices.Sort(values)
	return values
}

// standsOut says whether a worsening by more than the tolerance is unlike the old runs' scatter.
func (c *Change) standsOut(tolerance, alpha float64) bool {
	before, after := c.badness(c.Old), c.badness(c.New)
	best, nextWorst, worst := before[0], before[len(before)-2], before[len(before)-1]
	// A single wild run on either side is enough to spoil a test of ranks.
	wildOldRun := after[0] > nextWorst+tolerance
	mostBeyond := median(after) > worst+max(tolerance, worst-best)
	return significant(c.Shift.P, suspectShare*alpha) || wildOldRun || mostBeyond
}

// outliers counts the new runs that are far worse than every old one.
func (c *Change) outliers(tolerance float64) int {
	worst := slices.Max(c.badness(c.Old))
	for _, far := range farOutside {
		floors := far.floors
		if isTail(c.Metric) {
			floors = far.tailFloors
		}
		// Where less is worse, worst is negative and the factor divides.
		limit := max(worst*far.factor, worst/far.factor, worst+floors*c.floor, worst+tolerance)
		if n := count(c.badness(c.New), func(value float64) bool { return value > limit }); n >= far.runs {
			return n
		}
	}
	return 0
}

// worst is the value of a side's worst run.
func (c *Change) worst(s *Sample) float64 {
	return float64(worseWay(c.Metric)) * slices.Max(c.badness(s))
}

// runsToSettle is how many runs a side would make a suspect change significant, if they
// go on like these.
func (c *Change) runsToSettle(level float64) int {
	if c.Verdict == Outliers {
		return runsForShares(share{0, c.Old.size()}, share{c.Outliers, c.New.size()}, level)
	}
	return runsForRanks(c.badness(c.Old), c.badness(c.New), level)
}
