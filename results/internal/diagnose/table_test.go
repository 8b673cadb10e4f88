package diagnose

import "testing"

func TestEveryRowIsComplete(t *testing.T) {
	seen := map[FindingID]bool{}
	for _, kind := range findingKinds {
		if seen[kind.id] {
			t.Errorf("%s has two rows", kind.id)
		}
		seen[kind.id] = true
		if kind.run == nil && kind.member == nil && kind.workload == nil {
			t.Errorf("%s needs nothing, so it would read 0 when nothing was measured", kind.id)
		}
		if kind.when == "" {
			t.Errorf("%s does not say when it is raised", kind.id)
		}
		if kind.rules == nil {
			t.Errorf("%s has no rule, so it would always read 0", kind.id)
		}
	}
}
