package results

import (
	"maps"
	"slices"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// Evaluate turns a history and the checker's report on it into a result. A run that
// went wrong is no error but an outcome; only a history that cannot be read is.
//
// It reads the records twice, first for the windows and then for the traffic in
// them. It keeps the members' samples, a histogram for each workload and second,
// and a fingerprint of each write.
func Evaluate(records history.Records, report checker.Report) (*Result, error) {
	line, err := readTimeline(records)
	if err != nil {
		return nil, err
	}
	t, err := readTraffic(records, line)
	if err != nil {
		return nil, err
	}

	t.checked = report

	// Scripts get empty lists, never null.
	report.Properties = append([]checker.PropertyReport{}, report.Properties...)
	report.Violations = append([]checker.Violation{}, report.Violations...)
	header, whole := line.header, t.figures(wholeRun)
	r := &Result{
		Version: formatVersion, Scenario: header.Scenario, Description: header.Description, Variant: header.Variant, Seed: header.Seed,
		Tool: header.Tool, Started: header.Started, Machine: header.Machine, Cluster: t.describeCluster(),
		ControlPlane: t.describeControlPlane(),
		Consistency:  report, Expectations: []Expectation{}, Findings: []Finding{}, Notices: t.notices(),
		Errors:  t.errors.commonest(),
		Metrics: whole.metrics, Buckets: whole.buckets, Workloads: []Workload{}, Faults: []Fault{},
		log: newLatencyLog(t), trace: t.trace(whole.tally),
	}
	if line.reached(history.PhaseLoad) {
		r.Window = &Window{
			Start: line.seconds(line.measured.start), End: line.seconds(line.measured.end),
			Origin: line.load.start.Seconds(),
		}
	}
	var allSeries []*series
	for _, w := range t.workloads {
		r.Workloads = append(r.Workloads, t.describeWorkload(w))
		allSeries = append(allSeries, w.series)
	}
	r.Series = secondsOf(line, allSeries...)
	for i, f := range line.faults {
		described, during := f.describe(line), t.figures(i+1)
		described.Metrics, described.Buckets = during.metrics, during.buckets
		r.Faults = append(r.Faults, described)
	}
	r.Projection = t.project(Metrics{})
	t.diagnose(r, whole)
	// A share of the load says little of a bound on the whole.
	if r.Shard, r.Merge = header.Shard, header.Merge; r.Shard == nil || r.Shard.Count == 1 {
		for _, e := range header.Expectations {
			r.Expectations = append(r.Expectations, t.judge(e))
		}
	}
	r.Crashes = line.crashes()
	r.decide(r.reasons(line, whole.tally))
	return r, nil
}

// figures gives the figures of all workloads and members in one of t.windows.
func (t *traffic) figures(window int) figures {
	f := figures{window: window, metrics: Metrics{}, tally: t.total(window)}
	length := t.windows[window].length()
	f.tally.reportOperations(f.metrics, length)
	f.tally.reportCalls(f.metrics, length)
	t.writes.report(f.metrics, t.windows[window])
	for _, w := range t.workloads {
		if w.heartbeats != nil {
			w.heartbeats.report(f.metrics, window)
		}
	}
	t.disruptions.reportAll(f.metrics, t.windows[window], t.workloads)
	t.reportAPI(&f, window)
	t.reportComponents(f.metrics, window)
	t.reportMembers(&f, window)
	t.reportRestores(f.metrics, window)
	if window == wholeRun {
		t.outsideFaults.report(f.metrics)
		t.reportHarness(f.metrics)
		t.project(f.metrics)
	} else {
		t.reportRecovery(&f, t.timeline.faults[window-1])
		t.timeline.faults[window-1].reportFigures(f.metrics)
	}
	return f
}

// workloadFigures gives the figures of one workload in one of t.windows.
func (t *traffic) workloadFigures(w *workload, window int) figures {
	f := figures{window: window, metrics: Metrics{}, tally: &w.tallies[window]}
	length := t.windows[window].within(w.active).length()
	f.tally.reportOperations(f.metrics, length)
	f.tally.reportCalls(f.metrics, length)
	w.writes.report(f.metrics, t.windows[window])
	if w.viaAPI() && length > 0 {
		f.tally.statuses.report(f.metrics)
	}
	t.disruptions.reportWorkload(f.metrics, t.windows[window], w.Workload)
	if w.heartbeats != nil {
		w.heartbeats.report(f.metrics, window)
	}
	t.signals.reportFindings(f.metrics, window, w.Name, "")
	return f
}

// figuresFor gives the figures of the part of the run that an expectation names,
// and none if there is no such part.
func (t *traffic) figuresFor(e history.Expectation) figures {
	window := wholeRun
	if e.During != "" {
		i := slices.IndexFunc(t.timeline.faults, func(f *fault) bool { return f.name == e.During })
		if i < 0 {
			return figures{}
		}
		window = i + 1
	}
	switch w := t.byName[e.Workload]; {
	case e.Workload == "" && e.Member == "":
		return t.figures(window)
	case e.Workload == "":
		return t.memberFigures(e.Member, window)
	case e.Member == "" && w != nil:
		return t.workloadFigures(w, window)
	}
	return figures{}
}

func (t *traffic) describeWorkload(w *workload) Workload {
	out := Workload{
		Name: w.Name, Type: w.Type, Via: w.Via, Clients: w.Clients, Metrics: t.workloadFigures(w, wholeRun).metrics,
		Kinds: []Kind{}, Series: secondsOf(t.timeline, w.series),
	}
	for _, name := range slices.Sorted(maps.Keys(w.kinds)) {
		kind := Kind{Name: name, Metrics: Metrics{}}
		w.kinds[name].reportOperations(kind.Metrics, t.windows[wholeRun].within(w.active).length())
		out.Kinds = append(out.Kinds, kind)
	}
	return out
}

func (t *traffic) describeCluster() *Cluster {
	c := t.timeline.cluster
	if c == nil {
		return nil
	}
	out := &Cluster{Target: c.Target, Version: c.Version, Quota: c.Quota, Members: []Member{}}
	for _, m := range t.timeline.everyMember() {
		f := t.memberFigures(m.Name, wholeRun)
		out.Members = append(out.Members, Member{Member: m, Metrics: f.metrics, Buckets: f.buckets})
	}
	return out
}
