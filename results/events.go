package results

import (
	"slices"

	"github.com/etcdbench/etcdbench/checker"
)

const (
	eventsCluster = "events"
	onEvents      = "On the events cluster: "
)

// AddEvents takes in the result of the cluster that held the same run's events.
func (r *Result) AddEvents(events *Result) {
	r.Events = events
	var reasons []string
	for _, reason := range events.Reasons {
		// An interrupt or a fault that failed is in both histories.
		if !slices.Contains(r.Reasons, reason) {
			reasons = append(reasons, "on the events cluster, "+reason)
		}
	}
	if graver := r.Outcome.Graver(events.Outcome); graver != r.Outcome {
		r.Outcome, r.Reasons = graver, append(reasons, r.Reasons...)
	} else {
		r.Reasons = append(r.Reasons, reasons...)
	}
	addReport(&r.Consistency, events.Consistency)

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

func graverVerdict(a, b checker.Verdict) checker.Verdict {
	order := []checker.Verdict{checker.Skipped, checker.OK, checker.Unknown, checker.Violated}
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

func addReport(sum *checker.Report, events checker.Report) {
	sum.Verdict = graverVerdict(sum.Verdict, events.Verdict)
	sum.Operations += events.Operations
	for _, p := range events.Properties {
		i := slices.IndexFunc(sum.Properties, func(own checker.PropertyReport) bool { return own.Property == p.Property })
		if i < 0 {
			continue
		}
		own := &sum.Properties[i]
		if own.Cases += p.Cases; graverVerdict(own.Verdict, p.Verdict) != own.Verdict {
			own.Verdict, own.Detail = p.Verdict, p.Detail
		}
	}
	sum.Violations = appendFromEvents(sum.Violations, events.Violations)
	sum.Restores = append(sum.Restores, events.Restores...)
	sum.Excused = appendFromEvents(sum.Excused, events.Excused)
}

func appendFromEvents(sum, events []checker.Violation) []checker.Violation {
	for _, v := range events {
		v.Summary = onEvents + v.Summary
		sum = append(sum, v)
	}
	return sum
}
