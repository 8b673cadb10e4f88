package workload

import (
	"crypto/tls"
	"time"

	"github.com/etcdbench/etcdbench/history"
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
	if !s.ViaAPI() {
		return 0, 0
	}
	shape := s.Settings.shape()
	return shape.ttl, shape.sharing.reuse
}
