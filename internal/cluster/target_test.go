package cluster

import (
	"reflect"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestCheckFaults(t *testing.T) {
	pauses := Target{"a freezer", func(f faults.Spec) bool { return f.Type == "pause" }}
	anything := Target{"a lab", func(faults.Spec) bool { return true }}
	s := &scenarios.Scenario{Faults: []faults.Spec{{Type: "pause", Name: "nap"}, {Type: "kill", Name: "crash"}}}
	s.Expect = []history.Expectation{{Metric: "alarms", Default: true}}
	all := []Target{pauses, anything}
	if err := anything.CheckFaults(s, all); err != nil {
		t.Error(err)
	}
	const want = `the fault "crash" (type kill) cannot be done on a freezer; it works on a lab
to go without, add --set faults.crash=null`
	if err := pauses.CheckFaults(s, all); err == nil || err.Error() != want {
		t.Error(err)
	}
}

func TestFaultEnvKeepsTheZonesThatHaveMembers(t *testing.T) {
	zones := []scenarios.Zone{{Name: "a", Members: []string{"m0", "m2"}}, {Name: "b", Members: []string{"m1"}}}
	env := FaultEnv(&scenarios.Scenario{Cluster: scenarios.Cluster{Members: 3, Zones: zones}}, []control.Member{{Name: "m0"}})
	if want := (faults.Env{Members: []string{"m0"}, Zones: []control.Zone{{Name: "a", Members: []string{"m0"}}}}); !reflect.DeepEqual(env, want) {
		t.Errorf("got %+v", env)
	}
}
