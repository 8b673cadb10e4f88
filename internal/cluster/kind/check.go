package kind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
	"github.com/etcdbench/etcdbench/workload"
)

// This file refuses what a kind cluster cannot do, before one is made.

// Offers is all that faults may ask of a kind cluster. A packet filter cannot delay, nor cut one
// direction of TCP alone, and when a member that its disk has felled comes back is the kubelet's choice.
const Offers = control.CanKill | control.CanShutDown | control.CanMoveLeader | control.CanHoldDisks |
	control.CanCutPeerLinks | control.CanRunCommands | control.CanMaintain | control.CanSnapshot

const (
	// livenessLimit is how long a member may fail kubeadm's liveness probe: 8 times, for 15s each.
	livenessLimit = 2 * time.Minute
	// leastQuota has room for what Kubernetes writes as it starts.
	leastQuota = 8 * units.MiB
)

// CheckScenario refuses the settings that a kind cluster cannot follow. made says that
// the run will make it.
func CheckScenario(s *scenarios.Scenario, made bool) error {
	var problems []error
	refuse := func(wrong bool, why, remedy string) {
		if wrong {
			problems = append(problems, fmt.Errorf("on kind, %s; add --set %s", why, remedy))
		}
	}
	c := s.Cluster
	viaAPI := slices.ContainsFunc(s.Workloads, workload.Spec.ViaAPI)
	refuse(c.Auth, "the API servers could not log in to etcd, as cluster.auth asks", "cluster.auth=false")
	refuse(c.Events != nil, "there is no second etcd for cluster.events", "cluster.events=null")
	refuse(c.Preload != scenarios.Preload{}, "kubeadm starts etcd on an empty database, and not on cluster.preload", "cluster.preload=null")
	refuse(c.Endpoints != scenarios.EndpointsLocal, "each API server talks only to the member beside it", "cluster.endpoints=local")
	refuse(c.Provider() != "" && viaAPI, "the API servers do not encrypt, as cluster.encryption asks", "cluster.encryption=none")
	refuse(made && c.Quota < leastQuota, "Kubernetes needs more than this cluster.quota to start", "cluster.quota="+leastQuota.String())
	for _, f := range s.Faults {
		refuse(f.Traits().HangsMember && cmp.Or(f.For, s.Duration-f.At) >= livenessLimit,
			fmt.Sprintf("the kubelet would end a member that the fault %q keeps from answering for %s", f.Name, units.FormatDuration(livenessLimit)),
			"faults."+f.Name+".for=90s")
	}
	return errors.Join(problems...)
}
