package results

import (
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// Finding is a cause that the measurements show. It changes the outcome only through
// an expectation. A result has at most one with each ID for each cluster.
type Finding struct {
	ID      FindingID `json:"id"`
	Summary string    `json:"summary"`
	// Evidence gives the measurements, and then the symptoms that this cause explains.
	Evidence string `json:"evidence,omitempty"`
	// Members and Workloads name those concerned, if any are.
	Members   Names `json:"members,omitempty"`
	Workloads Names `json:"workloads,omitempty"`
	// Remedy says what to do.
	Remedy string `json:"remedy,omitempty"`
}

// HasFinding says whether a finding was raised, on either cluster.
func (r *Result) HasFinding(id FindingID) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.ID == id })
}

// The findings of a run or a diagnosis. Catalog says when each is raised.
const (
	FindingDamagedData        FindingID = "damaged-data"
	FindingCorruptAlarm       FindingID = "corrupt-alarm"
	FindingStaleWatchers      FindingID = "stale-watchers"
	FindingQuorumLost         FindingID = "quorum-lost"
	FindingQuotaExceeded      FindingID = "quota-exceeded"
	FindingReadyButFailing    FindingID = "ready-but-failing"
	FindingCrashLoop          FindingID = "crash-loop"
	FindingSlowDisk           FindingID = "slow-disk"
	FindingSlowNetwork        FindingID = "slow-network"
	FindingLeaderUnstable     FindingID = "leader-unstable"
	FindingMemberDown         FindingID = "member-down"
	FindingMemberUnresponsive FindingID = "member-unresponsive"
	FindingMemberCutOff       FindingID = "member-cut-off"
	FindingCPUStarved         FindingID = "cpu-starved"
	FindingDefragStall        FindingID = "defrag-stall"
	FindingRequestTooLarge    FindingID = "request-too-large"
	FindingQuotaApproaching   FindingID = "quota-approaching"
	FindingFragmented         FindingID = "fragmented"
	FindingProposalsPending   FindingID = "proposals-pending"
	FindingWatchLagging       FindingID = "watch-lagging"
	FindingMachineOverloaded  FindingID = "machine-overloaded"
	FindingHarnessOverloaded  FindingID = "harness-overloaded"
	FindingSelfQueued         FindingID = "self-queued"
)

// A findingKind is one row of the table of findings.
type findingKind struct {
	id   FindingID
	when string
	needs
}

// findingKinds lists every finding, the gravest first. Its rows have no field names, so
// that one which does not say what it needs does not compile.
var findingKinds = []findingKind{
	{FindingDamagedData, "a guarantee broke after a member's files were damaged",
		needs{run: needVerdict}},
	{FindingCorruptAlarm, "etcd raised the alarm CORRUPT",
		needs{run: needAlarms}},
	{FindingStaleWatchers, "a restore left watchers with a stale view",
		needs{run: needRestore}},
	{FindingQuorumLost, "the cluster had no quorum",
		needs{run: needLeadership}},
	{FindingQuotaExceeded, "the database reached its quota",
		needs{run: needAlarmsOrWrites}},
	{FindingReadyButFailing, "an API server's /readyz went on saying ok while no write through the API succeeded",
		needs{run: needReadiness}},
	{FindingCrashLoop, "a member's process ended again and again",
		needs{member: needStarts}},
	{FindingSlowDisk, "a member's disk was slow",
		needs{member: needSyncs}},
	{FindingSlowNetwork, "the network was slow",
		needs{member: needRoundTrips}},
	{FindingLeaderUnstable, "the leader changed again and again, for no cause that another finding names",
		needs{run: needLeadership}},
	{FindingMemberDown, "a member's process was gone",
		needs{member: needPolls}},
	{FindingMemberUnresponsive, "a member's process lived but did not answer",
		needs{member: needPolls}},
	{FindingMemberCutOff, "a member had no leader while the others had one",
		needs{member: needPolls}},
	{FindingCPUStarved, "a member was kept waiting for the CPU",
		needs{member: needPings}},
	{FindingDefragStall, "a defragmentation blocked a member for a second or more",
		needs{member: needDefragmentations}},
	{FindingRequestTooLarge, "writes were refused for their size",
		needs{workload: needRequests}},
	{FindingQuotaApproaching, "the database is near its quota, or is projected to reach it soon",
		needs{run: needQuota, member: needSize}},
	{FindingFragmented, "most of the database file is free space",
		needs{member: needSize}},
	{FindingProposalsPending, "writes queued up in etcd, for no cause that another finding names",
		needs{member: needProposals}},
	{FindingWatchLagging, "watchers fell behind, for no cause that another finding names",
		needs{run: needWatchers, member: needSlowWatchers, workload: needEvents}},
	{FindingMachineOverloaded, "the load was slow because other work, or a limit, took the machine's CPUs",
		needs{run: needHost}},
	{FindingHarnessOverloaded, "etcdbench, and not etcd, was a limit",
		needs{run: needLag}},
	{FindingSelfQueued, "operations waited behind a workload's own earlier ones, though etcd answered promptly",
		needs{workload: needRequests}},
}

func (id FindingID) metric() string { return "finding." + string(id) }

var findingMetrics = slices.Concat(activityMetrics, machineMetrics, metricsOfFindings())

func metricsOfFindings() []Metric {
	metrics := []Metric{{
		Name: "findings", Unit: Count, ByWorkload: true, ByMember: true,
		Doc: "Findings, or those that name the workload or member; absent, and not 0, if one could not be judged",
	}}
	for _, kind := range findingKinds {
		metrics = append(metrics, Metric{
			Name: kind.id.metric(), Unit: Count, ByWorkload: true, ByMember: true, Doc: "1 if " + kind.when + ", else 0",
		})
	}
	return metrics
}

// reportFindings counts the findings that name a workload or a member, or with
// neither given, all. It sets nothing before diagnose has run.
func (s *signals) reportFindings(m Metrics, window int, workload, member string) {
	d := s.diagnoser
	if d == nil || window != wholeRun {
		return
	}
	raised, doubted := 0, false
	for _, kind := range findingKinds {
		// The run's metrics start out as those of its worst member.
		delete(m, kind.id.metric())
		switch g := d.gapOf(kind, workload, member); {
		case d.raisedFor(kind.id, workload, member):
			m[kind.id.metric()] = 1
			raised++
		case g == judged:
			m[kind.id.metric()] = 0
		case g != inapplicable:
			doubted = true
		}
	}
	// Those that were raised are facts, but "none" is a claim about every kind.
	if m["findings"] = float64(raised); raised == 0 && doubted {
		delete(m, "findings")
	}
}

// whyUnjudged says what a metric of findings lacks for the part of the run that an
// expectation names. It is empty if nothing, and for any other metric. A count of
// findings that lacks something is only a lower bound.
func (s *signals) whyUnjudged(e history.Expectation) string {
	d := s.diagnoser
	if d == nil {
		return ""
	}
	var open []string
	for _, kind := range findingKinds {
		if e.Metric != "findings" && e.Metric != kind.id.metric() {
			continue
		}
		switch g := d.gapOf(kind, e.Workload, e.Member); {
		case d.raisedFor(kind.id, e.Workload, e.Member):
		case e.Metric == kind.id.metric():
			return string(g)
		case g != judged && g != inapplicable:
			open = append(open, string(kind.id))
		}
	}
	if len(open) == 0 {
		return ""
	}
	return NamesOf(open...).String() + " could not be judged"
}

// diagnose sets the findings of a result that has all its figures. It keeps them in
// t, so that expectations can be judged on them. A run whose load never began has none
// to count.
func (t *traffic) diagnose(r *Result, whole figures) {
	if r.Cluster == nil || r.Window == nil {
		return
	}
	d := newDiagnoser(t, false)
	d.damagedData(t.checked.Excused)
	d.staleWatchers(whole.metrics["stale-watchers"])
	d.examine(r.Projection)
	d.readyButFailing(t.readyInOutages(t.windows[wholeRun]))
	d.sharedWithAPIServers()
	t.signals.diagnoser = d

	r.Findings = d.findings()
	r.UnjudgedFindings = slices.DeleteFunc(d.unjudged(), func(u UnjudgedFinding) bool { return d.found(u.ID) != nil })
	for _, m := range r.Cluster.Members {
		t.signals.reportFindings(m.Metrics, wholeRun, "", m.Name)
	}
	t.signals.reportFindings(r.Metrics, wholeRun, "", "")
	for _, w := range r.Workloads {
		t.signals.reportFindings(w.Metrics, wholeRun, w.Name, "")
	}
}
