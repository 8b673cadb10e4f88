package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// APIServerSet is real Kubernetes API servers that are ready, on top of a cluster.
type APIServerSet interface {
	Describe() APIServers
	// Login gives what a client needs to be a user in a group, and to trust the servers.
	Login(user, group string) (*tls.Config, error)
	// Context ends when a server exits, and its cause says why.
	Context() context.Context
	// Stop releases all that it holds, and may be called more than once.
	Stop() error
}

// APIServers describes an APIServerSet.
type APIServers struct {
	// Version is such as v1.34.3.
	Version  string
	Servers  []APIServer
	EventTTL time.Duration
	// Label is set if they are part of a whole cluster, and marks the objects that the load makes.
	Label string
}

// APIServer is one real API server.
type APIServer struct {
	Name string
	// Endpoint is its URL, such as https://127.0.0.1:6443.
	Endpoint string
	// Member and EventsMember are the one member of each cluster that it talks to, or
	// empty if it talks to several.
	Member, EventsMember string
}

// Storage is what API servers keep their objects in.
type Storage struct {
	// Events is nil unless events have a cluster of their own.
	Main, Events Cluster
	// Registry starts the keys of the objects, in both.
	Registry string
}

const directPrefix = "/etcdbench/"

// ShareKeys divides the keys of a run's clusters between the API servers, which get the
// registry, and the workloads that go straight to etcd, which get each record's Prefix.
func ShareKeys(clusters ...*history.Cluster) (registry string) {
	var free []string
	for _, c := range clusters {
		if c.Preload != nil {
			free = append(free, c.Prefix)
		}
	}
	for _, c := range clusters {
		c.Shared = true
		c.Prefix = cmp.Or(c.Prefix, directPrefix)
		if free != nil {
			c.Prefix += "direct/"
		}
	}
	switch len(slices.Compact(free)) {
	case 0:
		return history.RegistryPrefix
	case 1:
		// An API server could not decode what a preload has below /registry/.
		return free[0] + "registry/"
	}
	// What is free in one database is taken in the other.
	return free[0] + "registry-" + rand.Text() + "/"
}

// KubernetesRoots are the prefixes below which API servers keep objects. A root may follow a
// prefix of any other kind, as when several clusters share one etcd.
var KubernetesRoots = []string{"/registry/", "/kubernetes.io/", "/openshift.io/"}
