package results

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/diagnose"
	"github.com/etcdbench/etcdbench/results/internal/effects"
	"github.com/etcdbench/etcdbench/results/internal/forecast"
	"github.com/etcdbench/etcdbench/results/internal/metrics"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

// Evaluate turns a history and the checker's report on it into a result. A run that
// went wrong is no error but an outcome; only a history that cannot be read is.
//
// It mostly reads the records once, and twice if the load ended early or a watch was far behind. Its
// memory follows the live keys and the watches' backlog, and not the number of requests.
func Evaluate(records history.Records, report checker.Report) (*Result, error) {
	measured, err := NewMeter().Finish(records)
	if err != nil {
		return nil, err
	}
	return measured.Evaluate(report), nil
}

// A Meter is the first step of Evaluate, for one history. It takes no verdict, so it can read
// beside the check, even while the history is being written.
type Meter struct{ meter *traffic.Meter }

// NewMeter has had no record yet.
func NewMeter() *Meter { return &Meter{traffic.NewMeter(metrics.Gauges())} }

// Beside gives the same records to another reader, and measures them on the way. That reader may
// start anew, but its passes must not overlap.
func (m *Meter) Beside(records history.Records) history.Records { return m.meter.Beside(records) }

// Finish reads the records as often as it still has to, which after Beside is mostly never.
func (m *Meter) Finish(records history.Records) (*Measurement, error) {
	t, err := m.meter.Finish(records)
	if err != nil {
		return nil, err
	}
	return &Measurement{t}, nil
}

// A Measurement is all that a Meter has read.
type Measurement struct{ traffic *traffic.Traffic }

// Evaluate is the last step.
func (m *Measurement) Evaluate(report checker.Report) *Result {
	t, line := m.traffic, m.traffic.Timeline
	run := metrics.NewRun(t, report)

	// Scripts get empty lists, never null.
	report.Properties = append([]checker.PropertyReport{}, report.Properties...)
	report.Violations = append([]checker.Violation{}, report.Violations...)
	header, whole := line.Header, run.Figures(traffic.WholeRun)
	r := &Result{
		Version: formatVersion, Tool: header.Tool, Started: header.Started, Machine: header.Machine,
		Scenario: header.Scenario, Description: header.Description, Variant: header.Variant, Seed: header.Seed,
		Shard: header.Shard, Merge: header.Merge, Cluster: describeCluster(run), ControlPlane: describeControlPlane(t),
		Consistency: report, Expectations: []Expectation{}, Findings: []Finding{}, Notices: notices(run),
		Errors: t.Errors.Commonest(), Metrics: whole.Metrics, Buckets: whole.Buckets, Projection: forecast.Project(run),
		Workloads: describeWorkloads(run), Faults: describeFaults(run), Series: t.Seconds(t.Workloads...),
		DiskLimits: whole.DiskLimits, Crashes: describeCrashes(line), SteadyState: describeSteadyState(line),
		log: traffic.NewLatencyLog(t),
	}
	if line.Reached(history.PhaseLoad) {
		r.Window = &Window{
			Start: line.Seconds(line.Measured.Start), End: line.Seconds(line.Measured.End),
			Origin: line.Load.Start.Seconds(),
		}
	}
	// A run whose load never began has no findings to count.
	var diagnosis *diagnose.Diagnoser
	if r.Cluster != nil && r.Window != nil {
		diagnosis = diagnose.Examine(run, r.Projection, false)
		r.addFindings(diagnosis, run)
	}
	// A share of the load says little of a bound on the whole.
	if r.Shard == nil || r.Shard.Count == 1 {
		for _, e := range header.Expectations {
			metric, _ := FindMetric(e.Metric)
			r.Expectations = append(r.Expectations, run.Judge(e, metric, diagnosis))
		}
	}
	r.decide(r.reasons(line, whole.Tally))
	r.trace = newTrace(t, whole.Tally)
	return r
}

// EvaluateMerged is Evaluate for a history that was merged from those of shards, given
// each one's own result. What leaves a shard in doubt leaves the whole in doubt.
func EvaluateMerged(records history.Records, shards []*Result) (*Result, error) {
	report := checker.Report{Verdict: checker.Skipped}
	for _, s := range shards {
		if s.Shard == nil {
			return nil, errors.New("a result is no shard's")
		}
		addReport(&report, s.Consistency, fmt.Sprintf("In shard %d: ", s.Shard.Index))
	}
	r, err := Evaluate(records, report)
	if err != nil {
		return nil, err
	}
	reasons := r.ReasonDetails
	for _, s := range shards {
		for _, reason := range s.ReasonDetails {
			// The merged history has told of a shard whose load never began.
			reason.Summary = fmt.Sprintf("in shard %d, %s", s.Shard.Index, reason.Summary)
			if reason.voidsRun() && s.Window != nil && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
		// Among the others, one that is overloaded would not show.
		if f := s.OwnLimit(); f != nil {
			r.Notices = append(r.Notices, Notice{"shard-overloaded", fmt.Sprintf("In shard %d, %s", s.Shard.Index, f.Summary)})
		}
	}
	r.decide(reasons)
	return r, nil
}

// addFindings completes a result that has all its other figures.
func (r *Result) addFindings(d *diagnose.Diagnoser, run *metrics.Run) {
	r.Findings = d.Findings()
	for i, f := range r.Findings {
		r.Findings[i].EffectOf = NamesOf(effects.Of(run, d.Episodes(f))...)
	}
	r.UnjudgedFindings = slices.DeleteFunc(d.Unjudged(), func(u UnjudgedFinding) bool { return r.hasFinding(u.ID) })
	d.Report(r.Metrics, "", "")
	for _, m := range r.Cluster.Members {
		d.Report(m.Metrics, "", m.Name)
	}
	for _, w := range r.Workloads {
		d.Report(w.Metrics, w.Name, "")
	}
}

// hasFinding says whether a finding was raised, on either cluster.
func (r *Result) hasFinding(id FindingID) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.ID == id })
}

// HarnessOverloaded says whether etcdbench itself was a limit, on either cluster.
func (r *Result) HarnessOverloaded() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.ID.InHarness() })
}

// OwnLimit gives the finding which says that the machine, the harness or a workload's own
// queue was the limit, on either cluster. It is nil if the figures are etcd's.
func (r *Result) OwnLimit() *Finding {
	for i := range r.Findings {
		if f := &r.Findings[i]; f.ID.OwnLimit() {
			return f
		}
	}
	return nil
}
