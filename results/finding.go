package results

import "slices"

// Finding is a cause that the measurements show. It changes the outcome only through
// an expectation. A result has at most one with each ID for each cluster.
type Finding struct {
	ID      string `json:"id"`
	Summary string `json:"summary"`
	// Evidence gives the measurements, and then the symptoms that this cause explains.
	Evidence string `json:"evidence,omitempty"`
	// Members and Workloads name those concerned, if any are.
	Members   Names `json:"members,omitempty"`
	Workloads Names `json:"workloads,omitempty"`
	// Remedy says what to do.
	Remedy string `json:"remedy,omitempty"`
}

// findingKinds lists every finding, the gravest first.
var findingKinds = []struct{ id, when string }{
	{"damaged-data", "a guarantee broke after a member's files were damaged"},
	{"corrupt-alarm", "etcd raised the alarm CORRUPT"},
	{"stale-watchers", "a restore left watchers with a stale view"},
	{"quorum-lost", "the cluster had no quorum"},
	{"quota-exceeded", "the database reached its quota"},
	{"ready-but-failing", "an API server's /readyz went on saying ok while no write through the API succeeded"},
	{"crash-loop", "a member's process ended again and again"},
	{"slow-disk", "a member's disk was slow"},
	{"slow-network", "the network was slow"},
	{"leader-unstable", "the leader changed again and again, for no cause that another finding names"},
	{"member-down", "a member's process was gone"},
	{"member-unresponsive", "a member's process lived but did not answer"},
	{"member-cut-off", "a member had no leader while the others had one"},
	{"cpu-starved", "a member was kept waiting for the CPU"},
	{"defrag-stall", "a defragmentation blocked a member for a second or more"},
	{"request-too-large", "writes were refused for their size"},
	{"quota-approaching", "the database is near its quota, or is projected to reach it soon"},
	{"fragmented", "most of the database file is free space"},
	{"proposals-pending", "writes queued up in etcd, for no cause that another finding names"},
	{"watch-lagging", "watchers fell behind, for no cause that another finding names"},
	{"harness-overloaded", "etcdbench, and not etcd, was a limit"},
}

var findingMetrics = slices.Concat(activityMetrics, metricsOfFindings())

func metricsOfFindings() []Metric {
	metrics := []Metric{{
		Name: "findings", Unit: Count, ByWorkload: true, ByMember: true,
		Doc: "Findings, or those that name the workload or member",
	}}
	for _, kind := range findingKinds {
		metrics = append(metrics, Metric{
			Name: "finding." + kind.id, Unit: Count, ByWorkload: true, ByMember: true, Doc: "1 if " + kind.when + ", else 0",
		})
	}
	return metrics
}

// reportFindings counts the findings that name a workload or a member, or with
// neither given, all. It sets nothing before diagnose has run.
func (c *clues) reportFindings(m Metrics, window int, workload, member string) {
	if c.findings == nil || window != wholeRun {
		return
	}
	m["findings"] = 0
	for _, kind := range findingKinds {
		if !slices.Contains(c.unmeasured, kind.id) {
			m["finding."+kind.id] = 0
		}
	}
	for _, f := range c.findings {
		if (workload == "" || f.Workloads.Has(workload)) && (member == "" || f.Members.Has(member)) {
			m["findings"]++
			m["finding."+f.ID] = 1
		}
	}
}

// unmeasured names the findings whose source no member gave.
func (q *inquiry) unmeasured() (ids []string) {
	if !slices.ContainsFunc(q.members, func(m *vitals) bool { return len(m.scrapes) > 0 }) {
		ids = append(ids, "slow-disk", "proposals-pending", "defrag-stall", "crash-loop")
	}
	if len(q.line.statuses) == 0 {
		ids = append(ids, "corrupt-alarm", "leader-unstable", "quota-approaching", "fragmented")
	}
	if len(q.line.readiness) == 0 {
		ids = append(ids, "ready-but-failing")
	}
	return ids
}

// diagnose sets the findings of a result that has all its figures. It keeps them in
// t, so that expectations can be judged on them. A run whose load never began has none
// to count.
func (t *traffic) diagnose(r *Result, whole figures) {
	if r.Cluster == nil || r.Window == nil {
		return
	}
	q := newInquiry(t.timeline, &t.clues, false)
	q.damagedData(t.checked.Excused)
	q.staleWatchers(whole.metrics["stale-watchers"])
	q.findStarved(t.lag.count > 0 && t.lag.quantile(900) < latePing/5 && !t.timeline.remote())
	q.examine(t.overload(whole.tally.latency()), r.Projection)
	q.readyButFailing(t.readyInOutages(t.windows[wholeRun]))
	q.sharedWithAPIServers()
	t.clues.findings, t.clues.unmeasured = q.findings(), q.unmeasured()
	if _, counted := whole.metrics["stale-watchers"]; !counted && len(t.checked.Restores) > 0 {
		t.clues.unmeasured = append(t.clues.unmeasured, "stale-watchers")
	}
	for _, m := range r.Cluster.Members {
		t.clues.reportFindings(m.Metrics, wholeRun, "", m.Name)
	}
	r.Findings = t.clues.findings
	t.clues.reportFindings(r.Metrics, wholeRun, "", "")
	for _, w := range r.Workloads {
		t.clues.reportFindings(w.Metrics, wholeRun, w.Name, "")
	}
}
