// Package compare says whether one set of runs is worse than another, beyond noise.
//
// Runs are the samples, since the requests of one run share its luck. The package
// reads no file and draws no random number.
package compare

import (
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/results"
)

// Comparison is what two sets of runs show.
type Comparison struct {
	// Outcome is Fail for a regression, Inconclusive if the runs cannot tell, and
	// Violation if a new run had one.
	Outcome results.Outcome `json:"outcome"`
	// Reasons says why the outcome is not Pass, the gravest first.
	Reasons []string `json:"reasons"`
	Options Options  `json:"options"`
	// Tests counts the changes that gate, which share Options.Alpha equally.
	Tests int `json:"tests"`
	// RunsNeeded is how many runs of each scenario on each side are enough for them.
	RunsNeeded int        `json:"runsNeeded"`
	Scenarios  []Scenario `json:"scenarios"`
	// Notes names the runs that were left out, or did not pass by themselves.
	Notes []string `json:"notes"`
}

// Scenario compares the runs of one scenario and variant.
type Scenario struct {
	Name    string `json:"name"`
	Variant string `json:"variant,omitempty"`
	// OldRuns and NewRuns count the runs that are samples.
	OldRuns     int          `json:"oldRuns"`
	NewRuns     int          `json:"newRuns"`
	Changes     []Change     `json:"changes"`
	Differences []Difference `json:"differences"`
	// Notes says what limits the meaning of the figures.
	Notes []string `json:"notes"`
}

// Compare judges the new runs against the old. The options must be valid.
func Compare(before, after []*results.Result, o Options) Comparison {
	wrap := func(side []*results.Result) []Run {
		runs := make([]Run, len(side))
		for i, r := range side {
			runs[i].Result = r
		}
		return runs
	}
	return Saved(wrap(before), wrap(after), o)
}

// Saved is Compare for runs whose folders and scenario files are known.
func Saved(before, after []Run, o Options) Comparison {
	if len(o.Metrics) == 0 {
		o.Metrics = Defaults().Metrics
	}
	c := Comparison{Outcome: results.Pass, Reasons: []string{}, Options: o, Scenarios: []Scenario{}, Notes: []string{}}
	why := reasons{}
	for _, p := range c.pair(before, after, why) {
		s := Scenario{
			Name: p.name, Variant: p.variant, OldRuns: len(p.before), NewRuns: len(p.after),
			Changes: gather(p.before, p.after, o.Metrics), Differences: differences(p.before, p.after),
			Notes: append(caveats("old", p.before), caveats("new", p.after)...),
		}
		for _, change := range s.Changes {
			if change.Gates {
				c.Tests++
			}
		}
		c.Scenarios = append(c.Scenarios, s)
	}

	level := o.Alpha / float64(max(c.Tests, 1))
	c.RunsNeeded = runsNeeded(level)
	if c.Tests == 0 {
		c.RunsNeeded = runsNeeded(o.Alpha / float64(len(o.Metrics)*max(len(c.Scenarios), 1)))
	}
	for i := range c.Scenarios {
		c.judge(&c.Scenarios[i], level, why)
	}
	c.doubtUntested(why)
	for _, outcome := range []results.Outcome{results.Violation, results.Inconclusive, results.Fail} {
		if len(why[outcome]) > 0 {
			c.Outcome, c.Reasons = c.Outcome.Graver(outcome), append(c.Reasons, why[outcome]...)
		}
	}
	return c
}

type reasons map[results.Outcome][]string

func (r reasons) add(outcome results.Outcome, reason string) { r[outcome] = append(r[outcome], reason) }

func (c *Comparison) judge(s *Scenario, level float64, why reasons) {
	doubt := func(reason string) { why.add(results.Inconclusive, s.title()+": "+reason) }
	enough := canTell(s.OldRuns, s.NewRuns, level)
	if !enough {
		doubt(fmt.Sprintf("%d old and %d new runs are too few to tell; %d a side are needed", s.OldRuns, s.NewRuns, c.RunsNeeded))
	} else if !slices.ContainsFunc(s.Changes, func(change Change) bool { return change.Gates }) {
		doubt("the old runs have none of the gating metrics")
	}
	for i := range s.Changes {
		change := &s.Changes[i]
		switch change.judge(s, c.Options, level); {
		case !change.Gates:
		case change.Verdict == Worse:
			why.add(results.Fail, fmt.Sprintf("%s: %s got worse, from %s to %s",
				s.title(), change.label(), change.Unit.Format(change.Old.Median), change.Unit.Format(change.New.Median)))
		case change.Verdict == Missing:
			doubt(fmt.Sprintf("%d of %d new runs lack %s, which the old side has", s.NewRuns-change.New.size(), s.NewRuns, change.label()))
		case change.Verdict == TooFew && enough:
			doubt(fmt.Sprintf("only %d old and %d new runs have %s; %d a side are needed",
				change.Old.size(), change.New.size(), change.label(), c.RunsNeeded))
		}
	}
}

// doubtUntested keeps a metric that the user chose from passing unseen. A default
// one may be absent, as watch-lag is where nothing watches.
func (c *Comparison) doubtUntested(why reasons) {
	if len(c.Scenarios) == 0 {
		why.add(results.Inconclusive, "there are no runs to compare")
	}
	if c.Tests == 0 || slices.Equal(c.Options.Metrics, Defaults().Metrics) {
		return
	}
	for _, metric := range c.Options.Metrics {
		if !slices.ContainsFunc(c.Scenarios, func(s Scenario) bool {
			return slices.ContainsFunc(s.Changes, func(change Change) bool { return change.Gates && change.Metric == metric })
		}) {
			why.add(results.Inconclusive, "no old run has "+metric+", so it cannot gate")
		}
	}
}

func (s *Scenario) title() string { return title(s.Name, s.Variant) }

func title(name, variant string) string {
	if variant == "" {
		return name
	}
	return name + " (" + variant + ")"
}
