// Package cluster is what a run needs of an etcd cluster of any kind, and the
// means to watch one. Each kind is a subpackage.
package cluster

import (
	"context"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
)

// Member is one member, as a client sees it.
type Member struct {
	Name string
	// Endpoint is its client URL, such as http://127.0.0.1:2379.
	Endpoint string
}

// Cluster is a running cluster. Its methods are safe for concurrent use.
type Cluster interface {
	faults.Cluster
	Source
	// Describe gives the cluster's record for the history, less its Time.
	Describe(ctx context.Context) (history.Cluster, error)
	// AwaitHealthy returns once every member has served a linearizable read. It
	// writes nothing, so it works when the quota is full. Its error names a
	// member that did not serve, and comes at once if that member cannot.
	AwaitHealthy(ctx context.Context) error
	// Stop releases all that the cluster holds. It appends nothing to the
	// history, and may be called more than once.
	Stop() error
}

// Source is the part of a Cluster that a Sampler reads.
type Source interface {
	Members() []Member
	// Status and Metrics ask one member, once.
	Status(ctx context.Context, member string) (*history.Status, error)
	Metrics(ctx context.Context, member string) (*history.Metrics, error)
}
