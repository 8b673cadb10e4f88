package faults

// Need is a set of things that a fault needs of a cluster or of its user.
type Need uint

// The needs. Each but NeedCommands is met by an interface of this package.
const (
	NeedProcesses Need = 1 << iota
	NeedStopper
	NeedThrottler
	NeedResidency
	NeedLeadership
	NeedDisks
	NeedPeerLinks
	NeedClientLinks
	// NeedCommands is the user's leave to run the scenario's own commands.
	NeedCommands
	// NeedMaintenance changes a cluster for all its clients, and NeedSnapshots only reads it.
	NeedMaintenance
	NeedSnapshots
	NeedRestores
	NeedRestarts
	NeedMembership
	NeedCertificates
	NeedFiles
	NeedLogs
	NeedRaftLog
)

// Needs says what the fault needs.
func (s Spec) Needs() (need Need) {
	if settings := s.settings(); settings != nil {
		need = settings.needs()
	}
	if s.After.logged() {
		need |= NeedLogs
	}
	return need
}

// Needs says what any of the faults needs.
func Needs(specs []Spec) (all Need) {
	for _, spec := range specs {
		all |= spec.Needs()
	}
	return all
}
