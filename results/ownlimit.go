package results

// OwnLimit gives the finding which says that the machine, the harness or a workload's own
// queue was the limit, on either cluster. It is nil if the figures are etcd's.
func (r *Result) OwnLimit() *Finding {
	for i := range r.Findings {
		switch f := &r.Findings[i]; f.ID {
		case FindingMachineOverloaded, FindingHarnessOverloaded, FindingSelfQueued:
			return f
		}
	}
	return nil
}
