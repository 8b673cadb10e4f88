// Package cluster is what a run needs of an etcd cluster, and the means to watch one.
//
// Each target implements Cluster in a subpackage: local starts members on this machine, kind uses
// the static pods of a kind cluster, and external is a guest on one that someone else runs. What
// faults may ask beyond that is in internal/control, and each target lists its share as Offers.
// Terms tell the load how to get in, and what it must keep to.
//
// What the targets share is here. A Probe asks members about themselves, over connections that the
// load does not use, and does their maintenance. A Sampler reads a Cluster at intervals, and
// appends what it hears to the history. An APIServerSet is real API servers on top of a Cluster.
package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/guard"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/scenarios"
)

// Credentials let a client in. Any of them may be empty.
type Credentials struct {
	// TLS is used with https endpoints.
	TLS            *tls.Config
	User, Password string
}

// Terms are what a load must keep to on a cluster. The zero value leaves it free.
type Terms struct {
	Credentials
	// Token, if set, stands in for a user. RootToken goes with what only root may ask.
	Token, RootToken string
	// Route, if set, gives the URL at which the API server beside one member must
	// reach another, or that member itself.
	Route func(beside, member string) string
	// NoCompaction forbids it to compact.
	NoCompaction bool
	// Compacted says that others compact the cluster, as often as Describe says.
	Compacted bool
	// FirstLease, if set, is the ID of its first lease, from which the others count up.
	FirstLease int64
	// Guard is nil if nothing watches over the load.
	Guard *Guard
	// Gated keeps it to the requests that kube-apiserver sends.
	Gated bool
	// Barrier, if set, lets the shards of a load start together.
	Barrier Barrier
}

// Guard is how a load is held back, and stopped.
type Guard struct {
	// Admit, if set, must be asked before each put, as guard.Guard.Admit.
	Admit func(key, value int, mayCreate bool) (done func(), err error)
	// OnStop has halt called with the cause as soon as the run must stop.
	OnStop func(halt func(error))
}

// A Watchdog can stop a run for a cause outside its cluster, such as a full disk.
type Watchdog interface{ OnStop(halt func(error)) }

// GuardBy joins the guard of a cluster that the run did not make with a watchdog. Either may be nil.
func GuardBy(guest *guard.Guard, watchdog Watchdog) *Guard {
	switch {
	case guest == nil && watchdog == nil:
		return nil
	case guest == nil:
		return &Guard{OnStop: watchdog.OnStop}
	}
	return &Guard{Admit: guest.Admit, OnStop: func(halt func(error)) {
		guest.OnStop(halt)
		if watchdog != nil {
			watchdog.OnStop(halt)
		}
	}}
}

// ErrDamaged is in the error of AwaitHealthy if damage that the run did on purpose
// explains every member that does not serve. Those members no longer answer.
var ErrDamaged = errors.New("the run has damaged the members' files")

// Cluster is a running cluster. Its methods are safe for concurrent use.
type Cluster interface {
	control.Cluster
	Source
	// Describe gives the cluster's record for the history, less its Time.
	Describe(ctx context.Context) (history.Cluster, error)
	// Terms says how to load it.
	Terms() Terms
	// IsUp reports whether a member is up, with or without a quorum.
	IsUp(ctx context.Context, member string) bool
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
	// Members lists those that vote now.
	Members() []control.Member
	// Status and Metrics ask one member, once.
	Status(ctx context.Context, member string) (*history.Status, error)
	Metrics(ctx context.Context, member string) (*history.Metrics, error)
}

// A Population is keys that a new cluster has from its start.
type Population interface {
	Keys() int64
	// All yields them in the order of their revisions, from 2 on. Each is valid until the next.
	// It is safe for concurrent use.
	All(yield func(*mvccpb.KeyValue) bool)
}

// A Barrier is where the shards of a load wait for one another.
type Barrier interface {
	// Await says that a shard is ready, and returns once all of its group are, or after the
	// timeout with those that are absent. The ID is the Meeting of a history.Phase.
	Await(ctx context.Context, group string, own history.Shard, timeout time.Duration) (id string, absent []int, err error)
}

// FindMember looks a member up in a target's own list.
func FindMember[M any](members []M, name string, nameOf func(M) string) (none M, _ error) {
	for _, m := range members {
		if nameOf(m) == name {
			return m, nil
		}
	}
	return none, fmt.Errorf("there is no member %q", name)
}

// Parallel does something for all items at once, and returns the results in their order.
func Parallel[Item, Result any](items []Item, do func(Item) Result) []Result {
	results := make([]Result, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { results[i] = do(item) })
	}
	all.Wait()
	return results
}

// Background starts do, and returns a function that cancels it and waits for it.
func Background(ctx context.Context, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { do(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// RecordNotices appends each with the present time.
func RecordNotices(rec history.Recorder, notices ...history.Notice) {
	for _, notice := range notices {
		notice.Time = rec.Now()
		rec.Append(&notice)
	}
}

// FaultEnv is what a scenario's faults must fit into on the given members, which
// need not be as many as it asks for. A zone loses those that are not there.
func FaultEnv(s *scenarios.Scenario, members []control.Member) faults.Env {
	env := s.FaultEnv()
	env.Members = nil
	for _, member := range members {
		env.Members = append(env.Members, member.Name)
	}
	absent := func(name string) bool { return !slices.Contains(env.Members, name) }
	for i, zone := range env.Zones {
		env.Zones[i].Members = slices.DeleteFunc(slices.Clone(zone.Members), absent)
	}
	env.Zones = slices.DeleteFunc(env.Zones, func(zone control.Zone) bool { return len(zone.Members) == 0 })
	return env
}

// ZoneOf names the zone that a member is in, if any.
func ZoneOf(settings scenarios.Cluster, member string) string {
	for _, zone := range settings.Zones {
		if slices.Contains(zone.Members, member) {
			return zone.Name
		}
	}
	return ""
}
