package diagnose

import "slices"

// FindingID names a kind of finding.
type FindingID string

// The findings of a run or a diagnosis. findingKinds says when each is raised.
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
	id FindingID
	// when ends the sentence "Its metric is 1 if".
	when string
	needs
	traits
	rules rules
}

// traits say what a cause explains beyond what it slowed or stopped, and how others treat it.
type traits uint

const (
	// explainsSilence lists among its symptoms the members that it kept from answering.
	explainsSilence traits = 1 << iota
	// endsNoProcess cannot explain a restart.
	endsNoProcess
	// causeUnknown is only a pattern. What came with it is its evidence, and a contended
	// machine may be behind it.
	causeUnknown
	// lacksCPU explains late pings, even on a contended machine.
	lacksCPU
	// sharesCPUs may come of real API servers on the same machine.
	sharesCPUs
	// ownLimit says that the figures are not etcd's, but those of the run's own limit.
	ownLimit

	noTraits traits = 0
)

func (t traits) has(trait traits) bool { return t&trait != 0 }

// A stage is a step from causes to symptoms. A rule may put what it sees down to a cause
// that was found in an earlier stage, or by an earlier row in the same one.
type stage int

const (
	// stageFacts has what no other cause explains.
	stageFacts stage = iota
	stageDisks
	stageOutages
	stageCluster
	stageLimits
	stageQueues
	stageWatches
	stages
)

// rules are what a finding does in each stage.
type rules map[stage]func(*Diagnoser)

// sharedRule is for a finding that the rule of another row raises, in choosing between them.
var sharedRule = rules{}

// findingKinds lists every finding, the gravest first. Its rows have no field names, so
// that one which leaves something out does not compile.
var findingKinds = []findingKind{
	{FindingDamagedData, "a guarantee broke after a member's files were damaged",
		needs{run: needVerdict}, noTraits, rules{stageFacts: (*Diagnoser).damagedData}},
	{FindingCorruptAlarm, "etcd raised the alarm CORRUPT",
		needs{run: needAlarms}, noTraits, rules{stageFacts: (*Diagnoser).corruptAlarm}},
	{FindingStaleWatchers, "a restore left watchers with a stale view",
		needs{run: needRestore}, noTraits, rules{stageFacts: (*Diagnoser).staleWatchers}},
	{FindingQuorumLost, "the cluster had no quorum",
		needs{run: needLeadership}, noTraits, rules{stageOutages: (*Diagnoser).quorumLost}},
	{FindingQuotaExceeded, "the database reached its quota",
		needs{run: needAlarmsOrWrites}, noTraits, rules{stageFacts: (*Diagnoser).database}},
	{FindingReadyButFailing, "an API server's /readyz went on saying ok while no write through the API succeeded",
		needs{run: needReadiness}, noTraits, rules{stageFacts: (*Diagnoser).readyButFailing}},
	{FindingCrashLoop, "a member's process ended again and again",
		needs{member: needStarts}, explainsSilence, rules{stageOutages: (*Diagnoser).crashLoop}},
	{FindingSlowDisk, "a member's disk was slow",
		needs{member: needSyncs}, explainsSilence | endsNoProcess, rules{stageDisks: (*Diagnoser).slowDisk}},
	{FindingSlowNetwork, "the network was slow",
		needs{member: needRoundTrips}, explainsSilence | endsNoProcess, rules{stageCluster: (*Diagnoser).slowNetwork}},
	{FindingLeaderUnstable, "the leader changed again and again, for no cause that another finding names",
		needs{run: needLeadership}, causeUnknown, rules{
			stageCluster: (*Diagnoser).leaderUnstable,
			stageLimits:  (*Diagnoser).explainElections,
		}},
	{FindingMemberDown, "a member's process was gone",
		needs{member: needPolls}, noTraits, rules{stageCluster: (*Diagnoser).absences}},
	{FindingMemberUnresponsive, "a member's process lived but did not answer",
		needs{member: needPolls}, noTraits, sharedRule}, // with member-down
	{FindingMemberCutOff, "a member had no leader while the others had one",
		needs{member: needPolls}, noTraits, rules{stageCluster: (*Diagnoser).cutOff}},
	{FindingCPUStarved, "a member was kept waiting for the CPU",
		needs{member: needPings}, lacksCPU | sharesCPUs, rules{
			stageFacts:   (*Diagnoser).findStarved,
			stageOutages: (*Diagnoser).starvedAlone,
			stageWatches: (*Diagnoser).starvedTogether,
		}},
	{FindingDefragStall, "a defragmentation blocked a member for a second or more",
		needs{member: needDefragmentations}, endsNoProcess, rules{stageFacts: (*Diagnoser).defragStall}},
	{FindingRequestTooLarge, "writes were refused for their size",
		needs{workload: needRequests}, noTraits, rules{stageFacts: (*Diagnoser).requestTooLarge}},
	{FindingQuotaApproaching, "the database is near its quota, or is projected to reach it soon",
		needs{run: needQuota, member: needSize}, noTraits, sharedRule}, // with quota-exceeded
	{FindingFragmented, "most of the database file is free space",
		needs{member: needSize}, noTraits, sharedRule}, // with quota-exceeded
	{FindingProposalsPending, "writes queued up in etcd, for no cause that another finding names",
		needs{member: needProposals}, sharesCPUs, rules{stageQueues: (*Diagnoser).proposalsPending}},
	{FindingWatchLagging, "watchers fell behind, for no cause that another finding names",
		needs{run: needWatchers, member: needSlowWatchers, workload: needEvents},
		noTraits, rules{stageWatches: (*Diagnoser).watchLagging}},
	{FindingMachineOverloaded, "the load was slow because other work, or a limit, took the machine's CPUs",
		needs{run: needHost}, ownLimit, rules{stageLimits: (*Diagnoser).machineOverloaded}},
	{FindingHarnessOverloaded, "etcdbench, and not etcd, was a limit",
		needs{run: needLag}, ownLimit | sharesCPUs, rules{stageLimits: (*Diagnoser).harnessOverloaded}},
	{FindingSelfQueued, "operations waited behind a workload's own earlier ones, though etcd answered promptly",
		needs{workload: needRequests}, ownLimit, rules{stageLimits: (*Diagnoser).selfQueued}},
}

// IsOwnLimit says whether a finding means that the machine, the harness or a workload's own
// queue was the limit.
func IsOwnLimit(id FindingID) bool {
	return slices.ContainsFunc(findingKinds, func(kind findingKind) bool { return kind.id == id && kind.has(ownLimit) })
}
