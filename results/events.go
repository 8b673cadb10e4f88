package results

import (
	"path"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/results/internal/metrics"
)

const (
	eventsCluster = "events"
	onEvents      = "On the events cluster: "
)

// AddEvents takes in the result of the cluster that held the same run's events.
func (r *Result) AddEvents(events *Result) {
	r.Events = events
	r.Combined = r.combine()
	reasons := slices.Clone(r.ReasonDetails)
	for _, reason := range events.ReasonDetails {
		// An interrupt or a fault that failed is in both histories.
		if !reason.voidsRun() || !slices.Contains(r.ReasonDetails, reason) {
			reason.Cluster = eventsCluster
			reason.Summary = "on the events cluster, " + reason.Summary
			reasons = append(reasons, reason)
		}
	}
	r.decide(reasons)
	for _, crash := range events.Crashes {
		crash.Cluster = eventsCluster
		crash.Log = path.Join(eventsCluster, crash.Log)
		r.Crashes = append(r.Crashes, crash)
	}
	addReport(&r.Consistency, events.Consistency, onEvents)

	for _, e := range events.Expectations {
		if r.onMainCluster(e.Workload) {
			e.Summary = onEvents + e.Summary
		}
		r.Expectations = append(r.Expectations, e)
	}
	for _, f := range events.Findings {
		f.Summary = onEvents + f.Summary
		r.Findings = append(r.Findings, f)
	}
	for _, f := range events.UnjudgedFindings {
		if !slices.Contains(r.UnjudgedFindings, f) {
			r.UnjudgedFindings = append(r.UnjudgedFindings, UnjudgedFinding{ID: f.ID, Why: "on the events cluster, " + f.Why})
		}
	}
	for _, n := range events.Notices {
		if !slices.Contains(r.Notices, n) {
			r.Notices = append(r.Notices, Notice{n.ID, onEvents + n.Summary})
		}
	}
	for _, w := range events.Workloads {
		w.Cluster = eventsCluster
		r.Workloads = append(r.Workloads, w)
	}
	// Each history has every fault, but a type only for those that hit its own cluster.
	for _, f := range events.Faults {
		if i := slices.IndexFunc(r.Faults, func(own Fault) bool { return own.Name == f.Name }); i >= 0 && f.Type != "" {
			f.Cluster = eventsCluster
			r.Faults[i] = f
		}
	}
}

// WorkloadTitle is the name of one of r.Workloads, with "(events)" after it for the second
// part of a workload that ran on both clusters.
func (r *Result) WorkloadTitle(w Workload) string {
	if w.Cluster != "" && r.onMainCluster(w.Name) {
		return w.Name + " (" + w.Cluster + ")"
	}
	return w.Name
}

func (r *Result) onMainCluster(workload string) bool {
	return slices.ContainsFunc(r.Workloads, func(w Workload) bool { return w.Name == workload && w.Cluster == "" })
}

// Overall gives the metrics of the whole run: those of its only cluster, or of both together.
func (r *Result) Overall() Metrics {
	if r.Events == nil {
		return r.Metrics
	}
	if r.Combined != nil {
		return r.Combined
	}
	return r.combine()
}

func (r *Result) combine() Metrics {
	return metrics.Combine(r.Metrics, r.Events.Metrics, r.log, r.Events.log)
}

var verdicts = []checker.Verdict{checker.Skipped, checker.OK, checker.Unknown, checker.Violated}

// addReport adds up the checker's reports on the histories of one run. It starts the
// summaries of the part's violations with where.
func addReport(sum *checker.Report, part checker.Report, where string) {
	sum.Verdict = later(verdicts, sum.Verdict, part.Verdict)
	sum.Operations += part.Operations
	for _, p := range part.Properties {
		i := slices.IndexFunc(sum.Properties, func(own checker.PropertyReport) bool { return own.Property == p.Property })
		if i < 0 {
			sum.Properties = append(sum.Properties, p)
			continue
		}
		own := &sum.Properties[i]
		own.NotExamined = slices.Concat(own.NotExamined, leftOut(*own, p, where))
		if own.Cases += p.Cases; later(verdicts, own.Verdict, p.Verdict) != own.Verdict {
			own.Verdict, own.Detail = p.Verdict, p.Detail
		}
	}
	sum.Violations = appendFrom(sum.Violations, part.Violations, where)
	sum.Restores = append(sum.Restores, part.Restores...)
	sum.Excused = appendFrom(sum.Excused, part.Excused, where)
}

// leftOut names what a part did not examine, unless the sum says as much.
func leftOut(sum, part checker.PropertyReport, where string) (phrases []string) {
	place := " (" + strings.ToLower(strings.TrimSuffix(where, ": ")) + ")"
	for _, phrase := range part.NotExamined {
		if where == onEvents || !slices.Contains(sum.NotExamined, phrase) {
			phrases = append(phrases, phrase+place)
		}
	}
	switch {
	case where != onEvents:
		// Shards are alike, and all examine the same cluster.
	case part.Verdict == checker.Skipped && sum.Verdict != checker.Skipped:
		phrases = append(phrases, "the events cluster, where "+part.Detail)
	case part.Verdict != checker.Skipped && sum.Verdict == checker.Skipped:
		phrases = append(phrases, "the main cluster, where "+sum.Detail)
	}
	return phrases
}

func appendFrom(sum, part []checker.Violation, where string) []checker.Violation {
	for _, v := range part {
		v.Summary = where + v.Summary
		sum = append(sum, v)
	}
	return sum
}
