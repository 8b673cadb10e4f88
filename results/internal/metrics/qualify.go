package metrics

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// A basis is what must have happened, or have been read, for a metric to mean anything.
type basis int

const (
	// itself is for a metric that is absent unless it means something.
	itself basis = iota
	// ofClients is for what the workloads' clients met, onOperations for what only an
	// operation that is under way can show, and onWrites for what only a write can.
	ofClients
	onOperations
	onWrites
	// onStatus and onScrape are for what each member tells by Status and by /metrics, and
	// onSyncs for what it tells there once a sync has ended.
	onStatus
	onScrape
	onSyncs
)

// qualify takes back a verdict that the run has not earned, and names what was left out.
func (run *Run) qualify(e *Expectation, metric Metric, f Figures, unjudged string) {
	if f.Metrics == nil {
		return
	}
	switch metric.basis {
	case ofClients, onOperations, onWrites:
		run.qualifyByLoad(e, metric.basis, f)
	case onStatus, onScrape, onSyncs:
		run.qualifyByMembers(e, metric.basis, f.window)
	}
	if e.Metric == "compaction-time" && e.Verdict == Held && *e.Value == 0 && f.Metrics["compactions"] == 0 {
		e.doubt("no compaction ran")
	}
	// A count that lacks some kinds of finding may be too low.
	if unjudged != "" && e.restsOnNoMore() {
		e.doubt(unjudged)
	}
	if have, need := f.samples(e.Metric); e.Verdict == Held && e.Max != nil && have < need {
		e.doubt(fmt.Sprintf("that percentile takes %s samples and there are %d, so lengthen the run or bound a lower one",
			Count.Format(float64(need)), have))
	}
}

// restsOnNoMore says whether a higher value could change the verdict.
func (e *Expectation) restsOnNoMore() bool {
	if e.Value == nil {
		return false
	}
	if e.Max != nil {
		return *e.Value <= *e.Max
	}
	return e.Min != nil && *e.Value < *e.Min
}

func (e *Expectation) doubt(why string) {
	e.Verdict = NotJudged
	e.Summary += ", but " + why
}

// samples gives the samples behind a percentile, and how many it takes for the share beyond
// it to round to one. Both are zero for any other metric.
func (f Figures) samples(metric string) (have, need int64) {
	least := func(perMille int64) int64 {
		if perMille == 1000 {
			return 1
		}
		return 500 / (1000 - perMille)
	}
	if b, found := f.bucket(metric); found {
		return int64(b.Count), least(990)
	}
	if sum, perMille := f.latencyQuantile(metric); sum != nil {
		return sum.Due.All, least(perMille)
	}
	for _, q := range quantiles {
		switch {
		case f.Tally == nil:
		case metric == "service."+q.name:
			return f.Tally.Service.Count, least(q.perMille)
		case metric == "watch-lag."+q.name:
			return f.Tally.WatchLag.Count, least(q.perMille)
		}
	}
	return 0, 0
}

func (b basis) noun() string {
	if b == onWrites {
		return "write"
	}
	return "operation"
}

func exercised(t *traffic.Tally, b basis) bool {
	if b == onWrites {
		return t.Due.Writes+t.Waiting.Writes > 0
	}
	return t.Due.All+t.Waiting.All > 0
}

func (run *Run) qualifyByLoad(e *Expectation, b basis, f Figures) {
	if e.Value == nil {
		return
	}
	sum := f.Tally
	if f.api != nil && strings.HasPrefix(e.Metric, "api.") {
		sum = f.api
	}
	if b != ofClients && sum != nil && !exercised(sum, b) {
		e.doubt("no " + b.noun() + " came due")
		return
	}
	if e.Verdict == Held {
		run.qualifyClosedLoop(e, f)
	}
	if e.Verdict != Held || f.window != traffic.WholeRun || sum == f.api && sum != nil {
		return
	}
	for i, fault := range run.Timeline.Faults {
		if run.idleDuring(i+1, b, run.ByName[e.Workload]) {
			e.doubt(fmt.Sprintf("no %s came due during the fault %q", b.noun(), fault.Name))
			return
		}
	}
}

// idleDuring says whether a fault on this cluster was left untried by the load, or by a
// workload that ran through it. only may be nil. A fault of a moment may fall between two
// operations, and those that follow still meet its effects.
func (run *Run) idleDuring(window int, b basis, only *traffic.Workload) bool {
	const moment = 500 * time.Millisecond
	w := run.Windows[window]
	switch {
	case run.Timeline.Faults[window-1].Type == "" || len(w) == 0:
		return false
	case only != nil && w.Within(only.Active).Length() >= moment:
		return !exercised(&only.Tallies[window], b)
	case exercised(run.Total(window), b):
		return false
	}
	return w.Length() >= moment || !slices.ContainsFunc(run.Workloads, func(one *traffic.Workload) bool {
		return w.Overlaps(one.Active) && exercised(&one.Tallies[traffic.WholeRun], b)
	})
}

// qualifyClosedLoop finds a stall that a percentile of latency hides, since a closed loop
// sent next to nothing during it.
func (run *Run) qualifyClosedLoop(e *Expectation, f Figures) {
	sum, perMille := f.latencyQuantile(e.Metric)
	if sum == nil || e.Max == nil {
		return
	}
	for _, w := range run.Workloads {
		if w.Clients == 0 || e.Workload != "" && e.Workload != w.Name {
			continue
		}
		stall := w.Tallies[f.window].Latency().Longest.Seconds()
		if stall-*e.Max > run.Windows[f.window].Within(w.Active).Length().Seconds()*float64(1000-perMille)/1000 {
			e.doubt(fmt.Sprintf("%s ran closed-loop, which hides a wait of %s; give it a rate", w.Name, Seconds.Format(stall)))
			return
		}
	}
}

// qualifyByMembers looks for the members that a figure of the worst member leaves out.
func (run *Run) qualifyByMembers(e *Expectation, b basis, window int) {
	line, w := run.Timeline, run.Windows[window]
	if len(w) == 0 {
		return
	}
	during := w.Extent()
	var unread, down, stuck []string
	for _, name := range line.VotersThroughout(during) {
		switch {
		case e.Member != "" && e.Member != name:
		case b == onSyncs && run.syncNeverEnded(name, e.Metric, window):
			stuck = append(stuck, name)
		case run.readToEnd(name, b, during):
		case line.Hit(name, func(r *timeline.Round) bool { return r.Start < during.End }):
			down = append(down, name)
		default:
			unread = append(unread, name)
		}
	}
	switch {
	case len(stuck) > 0 && e.Max != nil:
		e.Verdict = Broken
		e.Summary += "; on " + strings.Join(stuck, ", ") + ", whose disk was held, none ended"
	case len(unread) > 0 && e.restsOnNoMore():
		e.doubt(strings.Join(unread, ", ") + " could not be read to the end")
	case len(down) > 0 && e.Value != nil:
		e.Summary += ", without " + strings.Join(down, ", ") + " while down as planned"
	}
}

// syncNeverEnded says whether a fault held a member's disk, writes came, and the member
// was read but had no sync to tell of.
func (run *Run) syncNeverEnded(member, metric string, window int) bool {
	w := run.Windows[window]
	held := slices.ContainsFunc(run.Timeline.Faults, func(f *timeline.Fault) bool {
		return f.Traits().HoldsSyncs && slices.ContainsFunc(f.Rounds, func(r *timeline.Round) bool {
			return slices.Contains(r.Members, member) && w.Within(r.Span).Length() >= time.Second
		})
	})
	if !held || !exercised(run.Total(window), onWrites) {
		return false
	}
	_, told := run.MemberFigures(member, window).Metrics[metric]
	return !told && run.readToEnd(member, onSyncs, w.Extent())
}

// readToEnd says whether a member gave a sample in s or just after it, and near its end.
func (run *Run) readToEnd(name string, b basis, s timeline.Span) bool {
	// The sampler asks each second, and waits three for an answer.
	const before, after = 5 * time.Second, 2 * time.Second
	member, near := run.Timeline.SamplesOf(name), timeline.Between(max(s.Start, s.End-before), s.End+after)
	if b == onStatus {
		return slices.ContainsFunc(member.Statuses, func(one timeline.Status) bool { return near.Contains(one.Time) })
	}
	return slices.ContainsFunc(member.Scrapes, func(one timeline.Scrape) bool { return near.Contains(one.Time) })
}
