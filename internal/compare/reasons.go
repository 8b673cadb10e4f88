package compare

import (
	"fmt"

	"github.com/etcdbench/etcdbench/results"
)

// reasons collects what keeps a comparison from passing.
type reasons struct {
	byOutcome map[results.Outcome][]string
	// moreRuns is the most that any doubt wants added to each side.
	moreRuns int
}

func (r *reasons) add(outcome results.Outcome, reason string) {
	r.byOutcome[outcome] = append(r.byOutcome[outcome], reason)
}

func (r *reasons) doubt(reason string) { r.add(results.Inconclusive, reason) }

// suspect is a doubt that so many runs a side would settle.
func (r *reasons) suspect(reason string, p *pair, needed int) {
	more := max(needed-min(len(p.before), len(p.after)), 1)
	r.moreRuns = max(r.moreRuns, more)
	runs := "runs"
	if more == 1 {
		runs = "run"
	}
	r.doubt(fmt.Sprintf("%s; about %d more %s a side would settle it", reason, more, runs))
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
	c.Outcome = results.Pass
	for _, outcome := range ranking {
		if found := why.byOutcome[outcome]; len(found) > 0 {
			c.Outcome = Graver(c.Outcome, outcome)
			c.Reasons = append(c.Reasons, found...)
		}
	}
	if c.Outcome == results.Inconclusive {
		c.MoreRuns = why.moreRuns
	}
}
