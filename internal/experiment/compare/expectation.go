package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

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
	return limit{
		metric: e.Metric, workload: e.Workload, during: e.During, member: e.Member,
		onEvents: e.Cluster == "events" && !together,
		low:      *cmp.Or(e.Min, new(math.Inf(-1))), high: *cmp.Or(e.Max, new(math.Inf(1))),
	}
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

// judgeExpectations finds those that the new runs break more often than the old. If only
// the new side may have been starved, a regression must show in its other runs too.
func (p *pair) judgeExpectations(alpha float64, oldWasSpared bool, why *reasons) {
	level, together, seen := alpha/2, p.layoutsDiffer(), map[limit]bool{}
	calm := slices.DeleteFunc(slices.Clone(p.after), Run.starved)
	for _, run := range p.after {
		for _, e := range run.Result.Expectations {
			l := limitOf(e, together)
			if seen[l] {
				continue
			}
			seen[l] = true
			before, after := recordOf(p.before, l, together), recordOf(p.after, l, together)
			if oldWasSpared && l.starvingBreaks() && regressed(before, after, level) &&
				!regressed(before, recordOf(calm, l, together), level) {
				why.doubt(fmt.Sprintf("%s: %d of %d new runs broke an expectation, but the machine or etcdbench "+
					"was the limit in %d; make them again on a quiet machine: %s",
					p.title(), after.broke.some, after.broke.of, len(p.after)-len(calm), after.example))
				continue
			}
			p.judgeLimit(before, after, level, why)
		}
	}
}

// aboutData starts the names of the metrics that a lack of CPU does not worsen.
var aboutData = []string{
	"alarms", "crashes", "db-size.", "db-in-use.", "projected.",
	"finding.quota-", "finding.corrupt-alarm", "finding.damaged-data", "finding.request-too-large",
}

// starvingBreaks says whether a lack of CPU can break the limit: all then takes longer,
// more times out, and less gets done.
func (l limit) starvingBreaks() bool {
	if slices.ContainsFunc(aboutData, func(start string) bool { return strings.HasPrefix(l.metric, start) }) {
		return false
	}
	if worseDirection(l.metric) == up {
		return !math.IsInf(l.high, 1)
	}
	return !math.IsInf(l.low, -1)
}

func regressed(before, after record, level float64) bool {
	if before.broke.of == 0 || after.broke.some == 0 {
		return false
	}
	return before.broke.some == 0 && after.broke.most() || significant(pMoreOften(before.broke, after.broke), level)
}

// judgeLimit takes a few breaks for a doubt only: between equal set-ups, a limit that
// breaks in one run of ten would otherwise be a regression in one comparison of four.
func (p *pair) judgeLimit(before, after record, level float64, why *reasons) {
	broke := fmt.Sprintf("%s: %d of %d new runs broke an expectation", p.title(), after.broke.some, after.broke.of)
	held := fmt.Sprintf("%s that held in %d of %d old runs: %s",
		broke, before.broke.of-before.broke.some, before.broke.of, after.example)
	switch {
	case after.broke.some == 0:
		if after.notJudged > 0 {
			why.doubt(fmt.Sprintf("%s: %d new runs could not judge an expectation: %s",
				p.title(), after.notJudged, after.example))
		}
	case before.broke.of == 0:
		why.doubt(broke + " that no old run was judged by: " + after.example)
	case regressed(before, after, level):
		why.add(results.Fail, held)
	case before.broke.some == 0, after.broke.value()-before.broke.value() > 0.5:
		why.suspect(held, p, runsForShares(before.broke, after.broke, level))
	}
}
