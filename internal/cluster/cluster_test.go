package cluster

import (
	"reflect"
	"testing"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestFaultEnvKeepsTheZonesThatHaveMembers(t *testing.T) {
	zones := []scenarios.Zone{{Name: "a", Members: []string{"m0", "m2"}}, {Name: "b", Members: []string{"m1"}}}
	env := FaultEnv(&scenarios.Scenario{Cluster: scenarios.Cluster{Members: 3, Zones: zones}}, []control.Member{{Name: "m0"}})
	if want := (faults.Env{Members: []string{"m0"}, Zones: []control.Zone{{Name: "a", Members: []string{"m0"}}}}); !reflect.DeepEqual(env, want) {
		t.Errorf("got %+v", env)
	}
}
