package scenarios

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// Shard gives the share of the scenario that one of several runs on the same cluster
// carries out. The faults are the first one's.
func (s *Scenario) Shard(of history.Shard) (*Scenario, error) {
	if of.Index < 0 || of.Index >= of.Count {
		return nil, fmt.Errorf("there is no shard %d of %d; they count from 0", of.Index, of.Count)
	}
	own := *s
	own.Workloads = slices.Clone(s.Workloads)
	problems := make([]error, len(s.Workloads))
	for i, w := range s.Workloads {
		own.Workloads[i], problems[i] = w.Shard(of)
	}
	for _, f := range s.Faults {
		if f.Type == "delete" && of.Count > 1 {
			problems = append(problems, fmt.Errorf("the fault %q would delete only one shard's objects; add --set faults.%[1]s=null", f.Name))
		}
	}
	if of.Index > 0 {
		own.Faults = nil
	}
	return &own, errors.Join(problems...)
}
