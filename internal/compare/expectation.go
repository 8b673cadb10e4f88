package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/etcdbench/etcdbench/results"
)

// A limit is an expectation by what it asks, so that those of different runs can be matched.
type limit struct {
	metric, workload, during, member string
	onEvents                         bool
	low, high                        float64
}

// limitOf leaves the cluster out if a run's two count together.
func limitOf(e results.Expectation, together bool) limit {
	l := limit{
		metric: e.Metric, workload: e.Workload, during: e.During, member: e.Member,
		onEvents: e.Cluster == "events" && !together,
		low:      math.Inf(-1), high: math.Inf(1),
	}
	if e.Min != nil {
		l.low = *e.Min
	}
	if e.Max != nil {
		l.high = *e.Max
	}
	return l
}

// A record is how the runs of one side fared against a limit.
type record struct {
	// broke is out of the runs that judged it.
	broke share
	// notJudged counts the runs that had to judge it, and could not.
	notJudged int
	// example is the summary of a run that broke it or, if none did, could not judge it.
	example string
}

func recordOf(runs []Run, l limit, together bool) (r record) {
	for _, run := range runs {
		find := func(verdict results.Verdict) int {
			return slices.IndexFunc(run.Result.Expectations, func(e results.Expectation) bool {
				return e.Verdict == verdict && limitOf(e, together) == l
			})
		}
		switch broken, open := find(results.Broken), find(results.NotJudged); {
		case broken >= 0:
			r.broke.some++
			r.broke.of++
			r.example = run.Result.Expectations[broken].Summary
		case open >= 0:
			r.notJudged++
			if r.broke.some == 0 {
				r.example = run.Result.Expectations[open].Summary
			}
		case find(results.Held) >= 0:
			r.broke.of++
		}
	}
	return r
}

// judgeExpectations finds those that the new runs break more often than the old.
func (p *pair) judgeExpectations(alpha float64, why *reasons) {
	together, seen := p.layoutsDiffer(), map[limit]bool{}
	for _, run := range p.after {
		for _, e := range run.Result.Expectations {
			if l := limitOf(e, together); !seen[l] {
				seen[l] = true
				p.judgeLimit(recordOf(p.before, l, together), recordOf(p.after, l, together), alpha, why)
			}
		}
	}
}

// judgeLimit takes a few breaks for a doubt only: between equal set-ups, a limit that
// breaks in one run of ten would otherwise be a regression in one comparison of four.
func (p *pair) judgeLimit(before, after record, alpha float64, why *reasons) {
	level := alpha / 2
	broke := fmt.Sprintf("%s: %d of %d new runs broke an expectation", p.title(), after.broke.some, after.broke.of)
	held := fmt.Sprintf("%s that held in %d of %d old runs: %s",
		broke, before.broke.of-before.broke.some, before.broke.of, after.example)
	alwaysHeld := before.broke.some == 0
	switch {
	case after.broke.some == 0:
		if after.notJudged > 0 {
			why.doubt(fmt.Sprintf("%s: %d new runs could not judge an expectation: %s",
				p.title(), after.notJudged, after.example))
		}
	case before.broke.of == 0:
		why.doubt(broke + " that no old run was judged by: " + after.example)
	case alwaysHeld && after.broke.most(), significant(pMoreOften(before.broke, after.broke), level):
		why.add(results.Fail, held)
	case alwaysHeld, after.broke.value()-before.broke.value() > 0.5:
		why.suspect(held, p, runsForShares(before.broke, after.broke, level))
	}
}
