package results

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file finds the verdicts that a figure does not earn, for want of what it rests on.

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
func (t *traffic) qualify(e *Expectation, metric Metric, f figures) {
	if f.metrics == nil {
		return
	}
	switch metric.basis {
	case ofClients, onOperations, onWrites:
		t.qualifyByLoad(e, metric.basis, f)
	case onStatus, onScrape, onSyncs:
		t.qualifyByMembers(e, metric.basis, f.window)
	}
	if e.Metric == "compaction-time" && e.Verdict == Held && *e.Value == 0 && f.metrics["compactions"] == 0 {
		e.doubt("no compaction ran")
	}
	// A count that lacks some kinds of finding may be too low.
	if why := t.signals.whyUnjudged(e.Expectation); why != "" && e.restsOnNoMore() {
		e.doubt(why)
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
func (f figures) samples(metric string) (have, need int64) {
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
		return sum.due.all, least(perMille)
	}
	for _, q := range quantiles {
		switch {
		case f.tally == nil:
		case metric == "service."+q.name:
			return f.tally.service.count, least(q.perMille)
		case metric == "watch-lag."+q.name:
			return f.tally.watchLag.count, least(q.perMille)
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

func (t *tally) exercised(b basis) bool {
	if b == onWrites {
		return t.due.writes+t.waiting.writes > 0
	}
	return t.due.all+t.waiting.all > 0
}

func (t *traffic) qualifyByLoad(e *Expectation, b basis, f figures) {
	if e.Value == nil {
		return
	}
	sum := f.tally
	if f.api != nil && strings.HasPrefix(e.Metric, "api.") {
		sum = f.api
	}
	if b != ofClients && sum != nil && !sum.exercised(b) {
		e.doubt("no " + b.noun() + " came due")
		return
	}
	if e.Verdict == Held {
		t.qualifyClosedLoop(e, f)
	}
	if e.Verdict != Held || f.window != wholeRun || sum == f.api && sum != nil {
		return
	}
	for i, fault := range t.timeline.faults {
		if t.idleDuring(i+1, b, t.byName[e.Workload]) {
			e.doubt(fmt.Sprintf("no %s came due during the fault %q", b.noun(), fault.name))
			return
		}
	}
}

// idleDuring says whether a fault on this cluster was left untried by the load, or by a
// workload that ran through it. only may be nil. A fault of a moment may fall between two
// operations, and those that follow still meet its effects.
func (t *traffic) idleDuring(window int, b basis, only *workload) bool {
	const moment = 500 * time.Millisecond
	w := t.windows[window]
	switch {
	case t.timeline.faults[window-1].kind == "" || len(w) == 0:
		return false
	case only != nil && w.within(only.active).length() >= moment:
		return !only.tallies[window].exercised(b)
	case t.total(window).exercised(b):
		return false
	}
	return w.length() >= moment || !slices.ContainsFunc(t.workloads, func(one *workload) bool {
		return w.overlaps(one.active) && one.tallies[wholeRun].exercised(b)
	})
}

// qualifyClosedLoop finds a stall that a percentile of latency hides, since a closed loop
// sent next to nothing during it.
func (t *traffic) qualifyClosedLoop(e *Expectation, f figures) {
	sum, perMille := f.latencyQuantile(e.Metric)
	if sum == nil || e.Max == nil {
		return
	}
	for _, w := range t.workloads {
		if w.Clients == 0 || e.Workload != "" && e.Workload != w.Name {
			continue
		}
		stall := w.tallies[f.window].latency().longest.Seconds()
		if stall-*e.Max > t.windows[f.window].within(w.active).length().Seconds()*float64(1000-perMille)/1000 {
			e.doubt(fmt.Sprintf("%s ran closed-loop, which hides a wait of %s; give it a rate", w.Name, Seconds.Format(stall)))
			return
		}
	}
}

// qualifyByMembers looks for the members that a figure of the worst member leaves out.
func (t *traffic) qualifyByMembers(e *Expectation, b basis, window int) {
	line, w := t.timeline, t.windows[window]
	if len(w) == 0 {
		return
	}
	during := span{w[0].start, w[len(w)-1].end}
	var unread, down, stuck []string
	for _, name := range line.votersThroughout(during) {
		switch {
		case e.Member != "" && e.Member != name:
		case b == onSyncs && t.syncNeverEnded(name, e.Metric, window):
			stuck = append(stuck, name)
		case line.readToEnd(name, b, during):
		case line.hitBefore(name, during.end):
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
func (t *traffic) syncNeverEnded(member, metric string, window int) bool {
	w := t.windows[window]
	held := slices.ContainsFunc(t.timeline.faults, func(f *fault) bool {
		return f.holdsSyncs() && slices.ContainsFunc(f.rounds, func(r *round) bool {
			return slices.Contains(r.members, member) && w.within(r.span).length() >= time.Second
		})
	})
	if !held || !t.total(window).exercised(onWrites) {
		return false
	}
	_, told := t.memberFigures(member, window).metrics[metric]
	return !told && t.timeline.readToEnd(member, onSyncs, span{w[0].start, w[len(w)-1].end})
}

func (t *timeline) votersThroughout(s span) (names []string) {
	atEnd := t.membersAt(s.end)
	for _, m := range t.membersAt(s.start) {
		if !m.Learner && slices.Contains(atEnd, m) {
			names = append(names, m.Name)
		}
	}
	return names
}

// readToEnd says whether a member gave a sample in s or just after it, and near its end.
func (t *timeline) readToEnd(member string, b basis, s span) bool {
	// The sampler asks each second, and waits three for an answer.
	const before, after = 5 * time.Second, 2 * time.Second
	o, near := t.samples[member], span{max(s.start, s.end-before), s.end + after}
	switch {
	case o == nil:
		return false
	case b == onStatus:
		return slices.ContainsFunc(o.statuses, func(one status) bool { return near.contains(one.time) })
	}
	return slices.ContainsFunc(o.scrapes, func(one scrape) bool { return near.contains(one.time) })
}

func (t *timeline) hitBefore(member string, at time.Duration) bool {
	for r := range t.rounds {
		if r.start < at && slices.Contains(r.members, member) {
			return true
		}
	}
	return false
}
