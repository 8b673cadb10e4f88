package scenarios

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// defaultExpectations are those of a scenario that states none.
func defaultExpectations() []history.Expectation {
	return []history.Expectation{
		{Metric: "alarms", Max: new(0.0), Default: true},
		{Metric: "error-rate.outside-faults", Max: new(0.01), Default: true},
		{Metric: "error-rate", Max: new(0.5), Default: true},
	}
}

// OwnExpectations leaves out the defaults, which the user did not ask for.
func (s *Scenario) OwnExpectations() []history.Expectation {
	return slices.DeleteFunc(slices.Clone(s.Expect), func(e history.Expectation) bool { return e.Default })
}

// defaultsForEvents gives a cluster for events the main one's defaults, and drops its own
// when it is gone, so that saved defaults follow an override of the clusters.
func defaultsForEvents(all []history.Expectation, hasEvents bool) []history.Expectation {
	ofEvents := func(e history.Expectation) bool { return e.Default && e.Cluster == eventsCluster }
	if !hasEvents {
		return slices.DeleteFunc(all, ofEvents)
	}
	if slices.ContainsFunc(all, ofEvents) {
		return all
	}
	for _, e := range all {
		if e.Default && e.Workload == "" && e.Member == "" {
			e.Cluster = eventsCluster
			all = append(all, e)
		}
	}
	return all
}

// isSavedRun knows the scenario of a result folder, which has the expectations of its run
// even where it states none.
func isSavedRun(from *yamltree.Source) bool {
	if from.Dir == "" || filepath.Base(from.Name) != "scenario.yaml" {
		return false
	}
	_, err := os.Stat(filepath.Join(from.Dir, history.FileName))
	return err == nil
}
