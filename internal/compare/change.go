package compare

import (
	"math"
	"slices"

	"github.com/etcdbench/etcdbench/results"
)

// Verdict is what the runs say of one metric.
type Verdict string

// The verdicts.
const (
	// Same is a change within the threshold or the floor.
	Same Verdict = "same"
	// Unclear is a larger change that noise could explain.
	Unclear Verdict = "unclear"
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

	floor float64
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

// A scope is a part of a run that has metrics of its own.
type scope struct {
	name string
	// whole is for a cluster, and fault for the time of a fault.
	whole, fault bool
}

func scopesOf(r *results.Result) (scopes []scope, metrics []results.Metrics) {
	add := func(s scope, m results.Metrics) { scopes, metrics = append(scopes, s), append(metrics, m) }
	add(scope{whole: true}, r.Metrics)
	if r.Events != nil {
		add(scope{name: "events cluster", whole: true}, r.Events.Metrics)
	}
	for _, w := range r.Workloads {
		add(scope{name: "workload " + r.WorkloadTitle(w)}, w.Metrics)
	}
	for _, f := range r.Faults {
		add(scope{name: "fault " + f.Name, fault: true}, f.Metrics)
	}
	return scopes, metrics
}

// gather lists the changes with their samples, not yet judged. A whole cluster has
// every metric; a workload or a fault has the default and the chosen ones.
func gather(before, after []Run, gating []string) []Change {
	var scopes []scope
	index := func(runs []Run) map[scope][]results.Metrics {
		byScope := map[scope][]results.Metrics{}
		for _, run := range runs {
			own, metrics := scopesOf(run.Result)
			for i, s := range own {
				if !slices.Contains(scopes, s) {
					scopes = append(scopes, s)
				}
				byScope[s] = append(byScope[s], metrics[i])
			}
		}
		return byScope
	}
	oldMetrics, newMetrics := index(before), index(after)

	changes, narrowed := []Change{}, slices.Concat(Defaults().Metrics, gating)
	for _, s := range scopes {
		for _, m := range results.Catalog() {
			own := s.whole || (s.fault && m.NeedsFault)
			if !own && !slices.Contains(narrowed, m.Name) {
				continue
			}
			c := Change{
				Metric: m.Name, Unit: m.Unit, Scope: s.name, floor: floor(m),
				Old: sampleOf(oldMetrics[s], m.Name), New: sampleOf(newMetrics[s], m.Name),
			}
			c.Gates = own && c.Old != nil && slices.Contains(gating, m.Name)
			if c.Old != nil || c.New != nil {
				changes = append(changes, c)
			}
		}
	}
	return changes
}

func sampleOf(runs []results.Metrics, metric string) *Sample {
	var values []float64
	for _, m := range runs {
		if value, present := m[metric]; present {
			values = append(values, value)
		}
	}
	if values == nil {
		return nil
	}
	return &Sample{Median: median(values), Values: values}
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
	case math.Abs(c.Shift.Estimate) <= max(o.Threshold*math.Abs(c.Old.Median), c.floor):
		c.Verdict = Same
	case !significant(c.Shift.P, level):
		c.Verdict = Unclear
	case worseWay(c.Metric) == neither:
		c.Verdict = Changed
	case c.worsened():
		c.Verdict = Worse
	default:
		c.Verdict = Better
	}
}

func (c *Change) worsened() bool { return float64(worseWay(c.Metric))*c.Shift.Estimate > 0 }

func (c *Change) label() string {
	if c.Scope == "" {
		return c.Metric
	}
	return c.Metric + " (" + c.Scope + ")"
}
