// Package compare says whether one set of runs is worse than another, beyond noise.
//
// Runs are the samples, since the requests of one run share its luck. They are paired by
// scenario, and each metric of a pair is a Change. A gating metric is worse if a Mann-Whitney test
// finds it so, at an equal share of alpha, and its Hodges-Lehmann shift exceeds the threshold.
// Fisher's test does the same for outliers and broken expectations. What looks worse but is not
// significant makes the comparison inconclusive, with the number of runs that would settle it.
//
// Judging reads no file, and nothing draws a random number.
package compare

import (
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// Comparison is what two sets of runs show.
type Comparison struct {
	// Outcome is Violation if a new run had one, or else Fail for a regression, or else
	// Inconclusive if the runs cannot tell.
	Outcome results.Outcome `json:"outcome"`
	// Reasons says why the outcome is not Pass, the gravest first.
	Reasons []string `json:"reasons"`
	Options Options  `json:"options"`
	// Tests counts the changes that gate, which share Options.Alpha equally.
	Tests int `json:"tests"`
	// RunsNeeded is how many runs of each scenario on each side are enough for them.
	RunsNeeded int `json:"runsNeeded"`
	// MoreRuns is about how many runs, added to each side, would settle what is Inconclusive.
	// It is zero if more runs are not what is lacking.
	MoreRuns  int        `json:"moreRuns,omitempty"`
	Scenarios []Scenario `json:"scenarios"`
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

	runs *pair
	// oldStarved and newStarved say that significantly more runs of that side were short of CPU.
	oldStarved, newStarved bool
}

// Compare judges the new runs against the old. The options must be valid.
func Compare(before, after []Run, o Options) Comparison {
	c := Comparison{Reasons: []string{}, Options: o, Scenarios: []Scenario{}, Notes: []string{}}
	why := &reasons{byOutcome: map[results.Outcome][]string{}}
	pairs := c.pair(before, after, why)
	for _, p := range pairs {
		s := Scenario{
			Name: p.name, Variant: p.variant, OldRuns: len(p.before), NewRuns: len(p.after),
			Changes: p.gather(o.Metrics), Differences: differences(p.before, p.after),
			Notes: append(caveats("old", p.before), caveats("new", p.after)...), runs: p,
		}
		if p.layoutsDiffer() {
			s.Notes = append(s.Notes, "Where a run had two clusters, its load and latency count both, "+
				"and any other figure is the worse one's")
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
	for i, p := range pairs {
		c.judge(&c.Scenarios[i], p, level, why)
	}
	c.doubtUntested(why)
	c.decide(why)
	return c
}

func (c *Comparison) judge(s *Scenario, p *pair, level float64, why *reasons) {
	doubt := func(format string, args ...any) { why.doubt(s.title() + ": " + fmt.Sprintf(format, args...)) }
	enough := canTell(s.OldRuns, s.NewRuns, level)
	switch overlap := p.overlap(); {
	case overlap != "":
		doubt("%s; give each side a directory with runs of its own, as from run --repeat %d --out DIR",
			overlap, c.RunsNeeded)
	case s.OldRuns == 0 && p.oldLeftOut > 0:
		doubt("every old run is left out; mend the cause, and make that side again")
	case s.NewRuns == 0 && p.newLeftOut > 0:
		doubt("every new run is left out; mend the cause, and make that side again")
	case s.OldRuns > 0 && s.NewRuns > 0 && !slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Gates }):
		doubt("the runs have none of the gating metrics")
	case !enough:
		why.suspect(fmt.Sprintf("%s: %d old and %d new runs are too few to tell, and %d a side are needed",
			s.title(), s.OldRuns, s.NewRuns, c.RunsNeeded), p, c.RunsNeeded)
	}
	// What a busy machine did to one side is neither a regression nor the lack of one.
	worse, before, after := results.Fail, starved(p.before), starved(p.after)
	s.newStarved = enough && significant(pMoreOften(before, after), c.Options.Alpha)
	s.oldStarved = enough && significant(pMoreOften(after, before), c.Options.Alpha)
	if s.newStarved || s.oldStarved {
		doubt("the machine or etcdbench was the limit in %d of %d old and %d of %d new runs; "+
			"make both sides again on a quiet machine", before.some, before.of, after.some, after.of)
	}
	if s.newStarved {
		worse = results.Inconclusive
	}
	// An expectation can regress in too few runs for that test.
	p.judgeExpectations(c.Options.Alpha, s.newStarved || before.some == 0, why)
	for i := range s.Changes {
		change := &s.Changes[i]
		switch change.judge(s, c.Options, level); {
		case !change.Gates:
		case change.Verdict == Worse:
			why.add(worse, s.title()+": "+change.describe())
		case change.Verdict == Unclear, change.Verdict == Outliers:
			why.suspect(s.title()+": "+change.describe(), p, change.runsToSettle(level))
		case change.Verdict == Missing && s.NewRuns > 0:
			doubt("%d of %d new runs lack %s, which the old side has",
				s.NewRuns-change.New.size(), s.NewRuns, change.label())
		case change.Verdict == Added && s.OldRuns > 0:
			doubt("no old run has %s, which the new side has", change.label())
		case change.Verdict == TooFew && enough:
			why.suspect(fmt.Sprintf("%s: only %d old and %d new runs have %s, and %d a side are needed",
				s.title(), change.Old.size(), change.New.size(), change.label(), c.RunsNeeded),
				p, c.RunsNeeded*max(s.OldRuns, s.NewRuns)/min(change.Old.size(), change.New.size()))
		}
	}
}

// doubtUntested keeps a metric that the user chose from passing unseen. A default
// one may be absent, as watch-lag is where nothing watches.
func (c *Comparison) doubtUntested(why *reasons) {
	if len(c.Scenarios) == 0 {
		why.doubt("there are no runs to compare")
	}
	if c.Tests == 0 || slices.Equal(c.Options.Metrics, Defaults().Metrics) {
		return
	}
	for _, metric := range c.Options.Metrics {
		if !slices.ContainsFunc(c.Scenarios, func(s Scenario) bool {
			return slices.ContainsFunc(s.Changes, func(change Change) bool { return change.Gates && change.Metric == metric })
		}) {
			why.doubt("no run has " + metric + ", so it cannot gate")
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

// reasons collects what keeps a comparison from passing.
type reasons struct {
	byOutcome  map[results.Outcome][]string
	suspicions []suspicion
}

// A suspicion is a doubt that so many more runs a side would settle.
type suspicion struct {
	reason   string
	moreRuns int
}

func (r *reasons) add(outcome results.Outcome, reason string) {
	r.byOutcome[outcome] = append(r.byOutcome[outcome], reason)
}

// doubt is for what stays, however many runs are added.
func (r *reasons) doubt(reason string) { r.add(results.Inconclusive, reason) }

// suspect is for what the needed number of runs a side would settle.
func (r *reasons) suspect(reason string, p *pair, needed int) {
	if needed >= mostRuns {
		r.doubt(reason)
		return
	}
	r.suspicions = append(r.suspicions, suspicion{reason, max(needed-min(len(p.before), len(p.after)), 1)})
}

// advise turns the suspicions into reasons, and gives the most runs that any wants. It
// asks for none beside a doubt, since the comparison would be as inconclusive with them.
func (r *reasons) advise() (moreRuns int) {
	inVain := len(r.byOutcome[results.Inconclusive]) > 0
	for _, s := range r.suspicions {
		if !inVain {
			s.reason += fmt.Sprintf("; about %s a side would settle it", words.Count(s.moreRuns, "more run"))
			moreRuns = max(moreRuns, s.moreRuns)
		}
		r.doubt(s.reason)
	}
	return moreRuns
}

// ranking has the gravest outcome first. A regression that is proven stays so, whatever
// else the runs leave open.
var ranking = []results.Outcome{results.Violation, results.Fail, results.Inconclusive}

// Graver gives the one of two comparisons' outcomes that decides.
func Graver(a, b results.Outcome) results.Outcome {
	for _, outcome := range ranking {
		if a == outcome || b == outcome {
			return outcome
		}
	}
	return results.Pass
}

func (c *Comparison) decide(why *reasons) {
	moreRuns := why.advise()
	c.Outcome = results.Pass
	for _, outcome := range ranking {
		if found := why.byOutcome[outcome]; len(found) > 0 {
			c.Outcome = Graver(c.Outcome, outcome)
			c.Reasons = append(c.Reasons, found...)
		}
	}
	if c.Outcome == results.Inconclusive {
		c.MoreRuns = moreRuns
	}
}
