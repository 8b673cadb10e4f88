package results

import (
	"path"
	"slices"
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
		crash.Cluster, crash.Log = eventsCluster, path.Join(eventsCluster, crash.Log)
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
			r.UnjudgedFindings = append(r.UnjudgedFindings, UnjudgedFinding{f.ID, "on the events cluster, " + f.Why})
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
