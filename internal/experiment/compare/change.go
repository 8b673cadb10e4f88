package compare

import (
	"math"
	"slices"

	"github.com/etcdbench/etcdbench/internal/quantile"
	"github.com/etcdbench/etcdbench/results"
)

// Verdict is what the runs say of one metric.
type Verdict string

// The verdicts.
const (
	// Same is a change within the threshold or the floor.
	Same Verdict = "same"
	// Noise is a larger change that is not significant, and like the old runs' own scatter.
	Noise Verdict = "noise"
	// Unclear is a worsening that stands out from that scatter, but is not significant.
	Unclear Verdict = "unclear"
	// Outliers means that some new runs are far worse than every old one.
	Outliers Verdict = "outliers"
	// Worse and Better are both large and significant. So is Changed, which is for a
	// metric that has no bad direction.
	Worse   Verdict = "worse"
	Better  Verdict = "better"
	Changed Verdict = "changed"
	// TooFew means that no change, however large, could be significant.
	TooFew Verdict = "too-few-runs"
	// Missing means that new runs lack a metric that the old ones have.
	Missing Verdict = "missing"
	// Added means that only new runs have the metric.
	Added Verdict = "added"
)

// Change is one metric on both sides.
type Change struct {
	Metric string       `json:"metric"`
	Unit   results.Unit `json:"unit"`
	// Scope is empty for the whole run, or else "events cluster", "workload NAME" or
	// "fault NAME".
	Scope string `json:"scope,omitempty"`
	// Gates says whether it counts towards the outcome.
	Gates   bool    `json:"gates"`
	Verdict Verdict `json:"verdict"`
	// Old and New are nil if no run of that side has the metric, and then so is Shift.
	Old   *Sample `json:"old,omitempty"`
	New   *Sample `json:"new,omitempty"`
	Shift *Shift  `json:"shift,omitempty"`
	// Outliers counts the new runs that are far worse than every old one.
	Outliers int `json:"outliers,omitempty"`

	floor float64
	// shifted says that the runs as a whole moved, by much and significantly.
	shifted bool
}

// Sample holds one value from each run that has the metric.
type Sample struct {
	Median float64   `json:"median"`
	Values []float64 `json:"values"`
}

// Shift is how far the new side lies above the old, in the metric's unit.
type Shift struct {
	Estimate float64 `json:"estimate"`
	// Interval covers 1-alpha for this metric alone. It is nil with too few runs.
	Interval *Interval `json:"interval,omitempty"`
	// P is one-sided, in the direction of Estimate, and not adjusted.
	P float64 `json:"p"`
}

// Interval is a confidence interval.
type Interval struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

func (s *Sample) size() int {
	if s == nil {
		return 0
	}
	return len(s.Values)
}

// judge sets the shift and the verdict. A test is significant at level or below.
func (c *Change) judge(s *Scenario, o Options, level float64) {
	if c.Old != nil && c.New != nil {
		c.Shift = &Shift{}
		c.Shift.Estimate, c.Shift.Interval = shift(c.Old.Values, c.New.Values, o.Alpha)
		if c.Shift.Estimate < 0 {
			c.Shift.P = pAbove(c.New.Values, c.Old.Values)
		} else {
			c.Shift.P = pAbove(c.Old.Values, c.New.Values)
		}
	}
	switch {
	case c.Old == nil:
		c.Verdict = Added
	case c.New.size() < s.NewRuns && (c.New == nil || c.Old.size() == s.OldRuns):
		// The runs that lack it may be the worst ones.
		c.Verdict = Missing
	case !canTell(c.Old.size(), c.New.size(), level):
		c.Verdict = TooFew
	default:
		c.Outliers = c.outliers(c.tolerance(o))
		c.Verdict = c.test(o, level)
	}
}

// tolerance is the greatest change that does not matter.
func (c *Change) tolerance(o Options) float64 {
	return max(o.Threshold*math.Abs(c.Old.Median), c.floor)
}

// test gives the verdict on a metric of which both sides have enough.
func (c *Change) test(o Options, level float64) Verdict {
	tolerance := c.tolerance(o)
	large := math.Abs(c.Shift.Estimate) > tolerance
	c.shifted = large && significant(c.Shift.P, level)
	switch {
	case c.shifted && c.worsened(),
		significant(pMoreOften(share{0, c.Old.size()}, share{c.Outliers, c.New.size()}), level):
		return Worse
	case c.Outliers > 0:
		return Outliers
	case !large:
		return Same
	case c.shifted && worseDirection(c.Metric) == neither:
		return Changed
	case c.shifted:
		return Better
	case c.worsened() && c.standsOut(tolerance, o.Alpha):
		return Unclear
	}
	return Noise
}

func (c *Change) worsened() bool { return float64(worseDirection(c.Metric))*c.Shift.Estimate > 0 }

func (c *Change) label() string {
	if c.Scope == "" {
		return c.Metric
	}
	return c.Metric + " (" + c.Scope + ")"
}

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
		values[i] = float64(worseDirection(c.Metric)) * value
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
	mostBeyond := quantile.Median(after) > worst+max(tolerance, worst-best)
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
	return float64(worseDirection(c.Metric)) * slices.Max(c.badness(s))
}

// runsToSettle is how many runs a side would make a suspect change significant, if they
// go on like these.
func (c *Change) runsToSettle(level float64) int {
	if c.Verdict == Outliers {
		return runsForShares(share{0, c.Old.size()}, share{c.Outliers, c.New.size()}, level)
	}
	return runsForRanks(c.badness(c.Old), c.badness(c.New), level)
}
