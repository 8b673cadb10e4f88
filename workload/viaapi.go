package workload

import (
	"crypto/tls"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/units"
)

// ControlPlane is the real API servers on top of a cluster.
type ControlPlane struct {
	Servers []APIServer
	// Registry starts the keys of their objects, as /registry/ does by default.
	Registry string
	// Login gives what a client needs to be a user in a group, and to trust the servers.
	Login func(user, group string) (*tls.Config, error)
	// Probe has the load record how a user fares, and what /readyz says. Of two loads
	// on the same servers, one does.
	Probe bool
	// Label is set if controllers run on the servers. The load then shapes its objects so
	// that none acts on them, and gives this label, with the value "true", to the namespaces,
	// the definition and the node that it makes, and to its Leases.
	Label string
}

// APIServer is a real API server.
type APIServer struct {
	Name string
	// Endpoint is its URL, such as https://127.0.0.1:6443.
	Endpoint string
	// Member is the one member of the load's cluster that it talks to, or empty if it
	// talks to several.
	Member string
}

// ViaAPI says whether the workload needs real API servers.
func (s Spec) ViaAPI() bool { return s.Via == history.ViaAPI }

// EventLease gives the --event-ttl and --lease-reuse-duration-seconds that a real API
// server needs for the workload. Both are zero if it writes no events that expire
// through one, and reuse is zero for the server's default.
func (s Spec) EventLease() (ttl, reuse time.Duration) {
	for _, p := range s.parts() {
		if shape := p.shape(); s.ViaAPI() && shape.ttl > 0 {
			return shape.ttl, shape.leaseSharing.reuse
		}
	}
	return 0, 0
}

var namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// largestViaAPI has the limits on a pod's annotations, and on a ConfigMap's data.
var largestViaAPI = map[resource]int{pods: 256 << 10, configMaps: 1 << 20}

// podGrowth is what a pod gains after it runs. The limits leave that much room, since
// no object is payload alone.
var podGrowth = podLife[len(podLife)-1].growth

// validateForAPI reports what a real API server cannot be made to do.
func (s Spec) validateForAPI(report func(field, problem string)) {
	if !namespaceName.MatchString(s.Name) {
		report("name", "goes via the API, so its name must do for a namespace; use up to 63 small letters, digits and inner hyphens")
	}
	if strings.HasPrefix(s.Name, "kube-") || s.Name == "default" || s.Name == probeSpec.Name {
		report("name", "goes via the API, where its name is a namespace that is taken; give it another")
	}
	switch s.Settings.(type) {
	case *objectsSettings, *apiMixSettings:
		report("via", "has objects of no kind that an API server knows; remove via")
		return
	}
	if s.ListsPreload() {
		report("preloaded", "lists preloaded keys, which are no objects of an API server's; remove preloaded or via")
	}
	for _, p := range s.parts() {
		shape := p.shape()
		if limit, bounded := largestViaAPI[shape.resource]; bounded && shape.size > limit+podGrowth {
			report("via", fmt.Sprintf("goes via the API, where %s can be made no larger than %s; lower their size", shape.resource.path, units.Size(limit)))
			return
		}
		if shape.ttl > 0 && shape.leaseSharing.puts != putsPerLease {
			report("lease-objects", fmt.Sprintf("goes via the API, whose servers always put %d events on a lease; remove lease-objects or via", putsPerLease))
		}
		if shape.leaseSharing.reuse > shape.ttl/20 {
			report("lease-reuse", "goes via the API, whose servers share a lease for 5% of ttl at most; lower lease-reuse or raise ttl")
		}
	}
}
