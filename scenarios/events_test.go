package scenarios

import (
	"fmt"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/units"
)

const withEvents = `duration: 10s
cluster: {members: 5, quota: 1GiB, compaction: 1s, flags: {snapshot-count: 10}, events: {members: 1}}
workloads: [{type: pod-churn}, {type: event-storm}, {type: list-storm, resource: events}]
faults: [{type: kill, cluster: events}, {type: pause, member: m4}]
expect:
  - {metric: errors, max: 0}
  - {metric: errors, max: 1, workload: event-storm, during: pause}
  - {metric: errors, max: 2, during: kill}
  - {metric: errors, max: 3, workload: pod-churn, during: kill}
  - {metric: errors, max: 4, cluster: events}
`

func TestSplitGivesEachClusterItsShare(t *testing.T) {
	s := mustLoad(t, tempFile(t, withEvents))
	wantEqual(t, reload(t, s), s)
	share := func(s *Scenario) (names []string) {
		for _, w := range s.Workloads {
			names = append(names, w.Name)
		}
		for _, f := range s.Faults {
			names = append(names, f.Name)
		}
		for _, e := range s.Expect {
			names = append(names, fmt.Sprint(*e.Max))
		}
		return names
	}
	main, events := s.Split()
	wantEqual(t, share(main), []string{"pod-churn", "pause", "0", "3"})
	wantEqual(t, share(events), []string{"event-storm", "list-storm", "kill", "1", "2", "4"})
	if c := events.Cluster; c.Members != 1 || c.Quota != units.GiB || c.Compaction != main.Cluster.Compaction || c.Flags != nil {
		t.Errorf("%+v", c)
	}
}

func TestImpossibleEventsCluster(t *testing.T) {
	file := tempFile(t, withEvents)
	for override, says := range map[string]string{
		"cluster.events=null":     "there is no cluster for events",
		"faults.kill.member=m1":   `"m1"`,
		"expect.3.cluster=events": "runs on the main cluster",
		"expect.4={metric: cpu, member: m1, max: 1s, cluster: events}": `unknown member "m1"`,
		"workloads=[{type: pod-churn}]":                                "their cluster would be idle",
		"workloads=[{type: event-storm}]":                              "the main cluster would be idle",
		"faults.2={type: delete, workload: event-storm}":               "no workload whose objects it can delete",
	} {
		_, err := Load(file, override)
		testutil.WantError(t, err, says)
	}
}

func TestExpectationOnAWorkloadOfBothClustersNamesOne(t *testing.T) {
	file := tempFile(t, "duration: 10s\ncluster: {events: {}}\nworkloads: [{type: kubernetes}]\nexpect: [{metric: errors, workload: kubernetes, max: 0}]")
	_, err := Load(file)
	testutil.WantError(t, err, "runs on both clusters")
	s, err := Load(file, "expect.0.cluster=events")
	if err != nil {
		t.Fatal(err)
	}
	if main, events := s.Split(); len(main.Expect) != 0 || len(events.Expect) != 1 {
		t.Errorf("the main cluster gets %v, and that of events %v", main.Expect, events.Expect)
	}
}

func TestEventsViaTheAPIAreKeptAlike(t *testing.T) {
	file := tempFile(t, "duration: 10s\nworkloads: [{type: kubernetes, via: api}, {type: event-storm, via: api}]")
	mustLoad(t, file)
	_, err := Load(file, "workloads.event-storm.ttl=1m")
	testutil.WantError(t, err, "the same ttl")
}
