package compare

import (
	"fmt"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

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
		if inVain {
			r.add(results.Inconclusive, s.reason)
			continue
		}
		advice := fmt.Sprintf("about %s a side would settle it", words.Count(s.moreRuns, "more run"))
		r.add(results.Inconclusive, s.reason+"; "+advice)
		moreRuns = max(moreRuns, s.moreRuns)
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
