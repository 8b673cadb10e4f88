package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/workload"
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
		if f.Traits().DeletesObjects && of.Count > 1 {
			problems = append(problems, fmt.Errorf("the fault %q would delete only one shard's objects; add --set faults.%[1]s=null", f.Name))
		}
	}
	if of.Index > 0 {
		own.Faults = nil
	}
	return &own, errors.Join(problems...)
}

// Split gives each cluster its share of the scenario: its settings, its workloads, its
// faults and its expectations. Without Cluster.Events, main is s itself and events is nil.
// An expectation of one may be during a fault of the other.
func (s *Scenario) Split() (main, events *Scenario) {
	if s.Cluster.Events == nil {
		return s, nil
	}
	return s.share(mainCluster), s.share(eventsCluster)
}

func (s *Scenario) share(cluster string) *Scenario {
	part := *s
	part.Cluster.Events = nil
	if c, own := &part.Cluster, s.Cluster.Events; cluster == eventsCluster {
		c.Members, c.Quota, c.Compaction = own.Members, own.Quota, own.Compaction
		c.Flags, c.Preload = own.Flags, own.Preload
		c.Zones = zonesAmong(c.Zones, c.MemberNames())
	}
	part.Workloads = []workload.Spec{}
	for _, w := range s.Workloads {
		if own, has := w.Share(cluster == eventsCluster); has {
			part.Workloads = append(part.Workloads, own)
		}
	}
	part.Faults = slices.DeleteFunc(slices.Clone(s.Faults), func(f faults.Spec) bool { return cmp.Or(f.Cluster, mainCluster) != cluster })
	part.Expect = nil
	for _, e := range s.Expect {
		e.Cluster = s.clusterOf(e)
		if e.Cluster == cluster {
			part.Expect = append(part.Expect, e)
		}
	}
	return &part
}

// clusterOf is the cluster that an expectation names, or else its workload's or its fault's.
func (s *Scenario) clusterOf(e history.Expectation) string {
	var ofWorkload, ofFault string
	if i := slices.IndexFunc(s.Workloads, func(w workload.Spec) bool { return w.Name == e.Workload }); i >= 0 {
		ofWorkload = mainCluster
		if s.Workloads[i].OnEvents() {
			ofWorkload = eventsCluster
		}
	}
	if i := slices.IndexFunc(s.Faults, func(f faults.Spec) bool { return f.Name == e.During }); i >= 0 {
		ofFault = s.Faults[i].Cluster
	}
	return cmp.Or(e.Cluster, ofWorkload, ofFault, mainCluster)
}

// forCluster is the share of the named cluster, or all of a scenario that has only one.
func (s *Scenario) forCluster(cluster string) *Scenario {
	main, events := s.Split()
	if cluster == eventsCluster && events != nil {
		return events
	}
	return main
}

// zonesAmong cuts zones down to the given members.
func zonesAmong(zones []Zone, members []string) []Zone {
	var kept []Zone
	for _, zone := range zones {
		zone.Members = slices.DeleteFunc(slices.Clone(zone.Members), func(name string) bool { return !slices.Contains(members, name) })
		if len(zone.Members) > 0 {
			kept = append(kept, zone)
		}
	}
	return kept
}
