package faults

// Traits is what the rest of the program may know of a type of fault, whatever its
// settings. Other code asks these, and never a type's name.
type Traits struct {
	// HangsMember: the process lives on, and answers nothing for as long as the fault lasts.
	HangsMember bool
	// HoldsSyncs: it adds to the time that etcd measures for its syncs.
	HoldsSyncs bool
	// RemovesData: the database holds less afterwards than the load alone would have left.
	RemovesData bool
	// DeletesObjects: it deletes all that a workload of its own process has stored.
	DeletesObjects bool
	// RewritesDatabase: a member writes a second copy of its database beside the first.
	RewritesDatabase bool
	// TakesSnapshot: the harness gets a copy of a database, and keeps it if a fault RestoresSnapshot.
	TakesSnapshot, RestoresSnapshot bool
	// ClearsAlarms: no alarm is left at the end of a round.
	ClearsAlarms bool
	// DuplicatesMemberID: two members may run with one ID afterwards.
	DuplicatesMemberID bool
	// MayChangeEtcd: members may come back on the binary of --next-etcd.
	MayChangeEtcd bool
	// MayRunCommands: it may run the user's shell commands. Spec.Needs says whether one does.
	MayRunCommands bool
}

// TraitsOf gives the traits of a type by its name, as a history records it. A name that
// this release does not know has none.
func TraitsOf(typeName string) Traits { return typeNamed(typeName).Traits }

// Traits gives those of the fault's type.
func (s Spec) Traits() Traits { return TraitsOf(s.Type) }

// typeNamed gives the zero Type for a name that is not known.
func typeNamed(name string) Type {
	for _, t := range Types() {
		if t.Name == name {
			return t
		}
	}
	return Type{}
}
