// Package control says what a cluster, and the clients of a load, can be asked to do. It
// has only interfaces and the values that cross them, so faults and the mechanisms behind
// them know nothing of each other.
//
// Every cluster is a [Cluster]. It offers more by implementing further interfaces, such as
// [Processes], [Disks] and [Links], and its target lists those as [Capabilities]. A fault
// needs some capabilities, and runs only on a cluster that has the interfaces for them.
// [Clients] is for requests that have to be recorded with the load's.
//
// What lasts is a rule: applying a [DiskRule] or a [LinkRule] returns a handle, which
// tallies what the rule has done and lifts it. The tally is what confirms a fault. Rules
// may overlap, and each is lifted by itself.
//
// All methods must be safe for concurrent use.
package control

import (
	"context"

	"github.com/etcdbench/etcdbench/history"
)

// Member is one member, as a client sees it.
type Member struct {
	Name string
	// Endpoint is its client URL, such as http://127.0.0.1:2379.
	Endpoint string
}

// Zone is a group of members that fail together, and that a fault can name.
type Zone struct {
	Name    string
	Members []string
}

// Cluster is the least that faults need of a cluster. A family of faults asks
// for more through an interface of its own, such as Processes.
type Cluster interface {
	// Leader names the member that leads now, or returns an error if none is
	// known to. It does not wait for an election.
	Leader(ctx context.Context) (string, error)
}

// Leadership is offered by a Cluster whose leader can be moved.
type Leadership interface {
	// MoveLeader has the leader hand over. It returns once to leads, and says how that
	// is known. It fails at once for a member that is known not to run.
	MoveLeader(ctx context.Context, leader, to string) (evidence string, err error)
}

// Metrics is offered by a Cluster that can read its members' /metrics.
type Metrics interface {
	Metrics(ctx context.Context, member string) (*history.Metrics, error)
}

// LogEvent is something that a member tells of only in its log.
type LogEvent string

const (
	// Election is a member becoming the leader.
	Election LogEvent = "election"
	// RaftSnapshot is a member having received a snapshot, which it is about to load.
	RaftSnapshot LogEvent = "snapshot"
	// LogKept is a member putting off the truncation of its raft log, as it does for
	// 30 s after it has sent a snapshot. No scenario can name it.
	LogKept LogEvent = "(log kept)"
)

// Logs is offered by a Cluster that can read its members' logs.
type Logs interface {
	// Follow calls heard, one call at a time, for each Election, RaftSnapshot and LogKept
	// from now on. No call comes once stop has returned.
	Follow(heard func(event LogEvent, member string)) (stop func(), err error)
}

// RaftLog is offered by a Cluster whose raft log can be filled.
type RaftLog interface {
	Logs
	Health
	// Reach is a number of entries after which every member has truncated its log past
	// the point where they began, unless it says LogKept.
	Reach() int
	// Fill proposes entries that change nothing, through a member, and counts those that
	// it applied. It stops at the first error.
	Fill(ctx context.Context, member string, entries int) (int, error)
	// Death names a member that has ended unplanned, if one has.
	Death() error
}

// Capabilities is a set of things that can be done to a cluster. A fault says which it
// needs, and a target which it offers, so a scenario is refused before anything starts.
type Capabilities uint

// The capabilities, each with the interface that a cluster which offers it implements.
const (
	CanKill       Capabilities = 1 << iota // Processes
	CanShutDown                            // Stopper
	CanThrottle                            // Throttler
	CanReadMemory                          // Memory
	CanMoveLeader                          // Leadership

	CanHoldDisks    // Disks. Every disk fault needs it, even one that needs the next two.
	CanFailDisks    // a DiskRule with an Errno
	CanDropUnsynced // Disks.DropUnsynced

	CanCutPeerLinks    // Links, between members
	CanCutClientLinks  // Links, between API servers and members
	CanSlowLinks       // a LinkRule that is no cut, on the links that it can cut
	CanSplitDirections // a LinkRule on a link, and not on its reverse

	CanMaintain            // Maintenance, which changes a cluster for all its clients
	CanSnapshot            // Snapshots, which only reads it
	CanRestore             // Restores
	CanRestart             // Restarts
	CanChangeMembership    // Membership
	CanReplaceCertificates // Certificates
	CanAccessFiles         // Files, and keeping what the cluster stores in a result
	CanReadLogs            // Logs
	CanFillRaftLog         // RaftLog

	// CanRunCommands has no interface. It is the user's leave to run a scenario's own commands.
	CanRunCommands

	// All is every capability.
	All Capabilities = 1<<iota - 1
)

// Has reports whether c holds all of the others.
func (c Capabilities) Has(others Capabilities) bool { return c&others == others }

// HasAny reports whether c holds at least one of the others.
func (c Capabilities) HasAny(others Capabilities) bool { return c&others != 0 }
