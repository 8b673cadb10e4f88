package kind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/scenarios"
	"github.com/etcdbench/etcdbench/units"
)

// This file refuses what a kind cluster cannot do, before one is made.

// Offers is all that faults may ask of a kind cluster.
const Offers = faults.NeedProcesses | faults.NeedStopper | faults.NeedLeadership | faults.NeedDisks | faults.NeedPeerLinks |
	faults.NeedCommands | faults.NeedMaintenance | faults.NeedSnapshots

// Target describes kind clusters. A packet filter cannot delay, nor cut one direction of
// TCP alone, and when a member that its disk has felled comes back is the kubelet's choice.
var Target = cluster.Target{
	Name: "a kind cluster (--kind)",
	Can: func(fault faults.Spec) bool {
		return fault.Needs()&^Offers == 0 && !fault.OneWay() && !slices.Contains([]string{"slow-network", "disk-error", "disk-full", "power-loss"}, fault.Type)
	},
}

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
	c, viaAPI := s.Cluster, false
	for _, w := range s.Workloads {
		viaAPI = viaAPI || w.ViaAPI()
	}
	refuse(c.Auth, "the API servers could not log in to etcd, as cluster.auth asks", "cluster.auth=false")
	refuse(c.Events != nil, "there is no second etcd for cluster.events", "cluster.events=null")
	refuse(c.Preload != scenarios.Preload{}, "kubeadm starts etcd on an empty database, and not on cluster.preload", "cluster.preload=null")
	refuse(c.Endpoints != scenarios.EndpointsLocal, "each API server talks only to the member beside it", "cluster.endpoints=local")
	refuse(c.Provider() != "" && viaAPI, "the API servers do not encrypt, as cluster.encryption asks", "cluster.encryption=none")
	refuse(made && c.Quota < leastQuota, "Kubernetes needs more than this cluster.quota to start", "cluster.quota="+leastQuota.String())
	for _, f := range s.Faults {
		refuse((f.Type == "pause" || f.Type == "stall-disk") && cmp.Or(f.For, s.Duration-f.At) >= livenessLimit,
			fmt.Sprintf("the kubelet would end a member that the fault %q keeps from answering for %s", f.Name, units.FormatDuration(livenessLimit)),
			"faults."+f.Name+".for=90s")
	}
	return errors.Join(problems...)
}
