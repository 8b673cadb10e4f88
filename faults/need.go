package faults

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

// Specs is all the faults of a run, for a cluster that has to prepare for them.
type Specs []Spec

// Needs says what any of the faults needs.
func (specs Specs) Needs() (all Need) {
	for _, spec := range specs {
		all |= spec.Needs()
	}
	return all
}
