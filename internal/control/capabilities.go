package control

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

	CanHoldDisks    // Disks. Every disk fault needs it, and some one of the next two as well.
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
