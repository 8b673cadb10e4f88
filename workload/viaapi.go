package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/units"
)

// ViaAPI says whether the workload needs real API servers.
func (s Spec) ViaAPI() bool { return s.Via == history.ViaAPI }

// EventLease gives the --event-ttl and --lease-reuse-duration-seconds that a real API
// server needs for the workload. Both are zero if it writes no events that expire
// through one, and reuse is zero for the server's default.
func (s Spec) EventLease() (ttl, reuse time.Duration) {
	for _, shape := range s.shapes() {
		if s.ViaAPI() && shape.TTL > 0 {
			return shape.TTL, shape.LeaseSharing.Reuse
		}
	}
	return 0, 0
}

// largestViaAPI has the limits on a pod's annotations, and on a ConfigMap's data.
var largestViaAPI = map[plan.Resource]int{plan.Pods: 256 << 10, plan.ConfigMaps: 1 << 20}

// putsPerLease is how many events kube-apiserver puts on one etcd lease.
const putsPerLease = 1000

// podGrowth is what a pod gains after it runs. The limits leave that much room, since
// no object is payload alone.
var podGrowth = podLife[len(podLife)-1].growth

// validateForAPI reports what a real API server cannot be made to do.
func (s Spec) validateForAPI(report func(field, problem string)) {
	if len(validation.IsDNS1123Label(s.Name)) > 0 {
		report("name", "goes via the API, so its name must do for a namespace; use up to 63 small letters, digits and inner hyphens")
	}
	if strings.HasPrefix(s.Name, "kube-") || s.Name == "default" || s.Name == plan.ProbeName {
		report("name", "goes via the API, where its name is a namespace that is taken; give it another")
	}
	if slices.ContainsFunc(s.shapes(), func(shape plan.Shape) bool { return shape.EtcdOnly }) {
		report("via", "has objects of no kind that an API server knows; remove via")
		return
	}
	if s.ListsPreload() {
		report("preloaded", "lists preloaded keys, which are no objects of an API server's; remove preloaded or via")
	}
	for _, shape := range s.shapes() {
		if limit, bounded := largestViaAPI[shape.Resource]; bounded && shape.Size > limit+podGrowth {
			report("via", fmt.Sprintf("goes via the API, where %s can be made no larger than %s; lower their size",
				shape.Resource.Path, units.Size(limit)))
			return
		}
		if shape.TTL > 0 && shape.LeaseSharing.Puts != putsPerLease {
			report("lease-objects",
				fmt.Sprintf("goes via the API, whose servers always put %d events on a lease; remove lease-objects or via", putsPerLease))
		}
		if shape.LeaseSharing.Reuse > shape.TTL/20 {
			report("lease-reuse", "goes via the API, whose servers share a lease for 5% of ttl at most; lower lease-reuse or raise ttl")
		}
	}
}
