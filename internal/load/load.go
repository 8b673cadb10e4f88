package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/gate"
	"github.com/etcdbench/etcdbench/internal/load/apiserver"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/load/watch"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// Config is the traffic of one run, and the cluster that gets it.
type Config struct {
	// Workloads are valid, and have different names.
	Workloads []plan.Workload
	Duration  time.Duration
	// Drain, if set, is the most that the closing read waits for the API servers' tasks.
	Drain time.Duration
	Seed  uint64
	// Shard is set if the Workloads come from workload.Spec.Shard.
	Shard history.Shard

	// Members each get an imitated API server. It talks to that member alone, or
	// with AllEndpoints to all.
	Members      []control.Member
	AllEndpoints bool
	// SkipUnhealthy has the API servers follow gRPC health checks, and send nothing to
	// a member that says it is not serving.
	SkipUnhealthy bool
	// Route, if set, gives the URL at which the API server beside one member reaches
	// another, or that member itself. The closing read still uses each Endpoint.
	Route func(beside, member string) string
	// FailoverDelay is how long an API server fails before it loses its clients.
	FailoverDelay time.Duration
	// Compaction is the interval of the API servers' compactor. Zero is off.
	Compaction time.Duration
	// SteadyState is nil unless the load has a past.
	SteadyState *history.SteadyState
	// Preload is nil unless the members have started with it.
	Preload *Preload
	// Guest forbids the one compaction that a starting population may ask for.
	Guest bool
	// Gated holds all requests to the lists of package gate, and needs a Prefix. Maintenance
	// lets compactions through. Halt, if set, is told of each request that was refused.
	Gated, Maintenance bool
	Halt               func(error)

	// Encryption is the provider with which the imitated API servers encrypt values, as
	// Kubernetes names it, or empty for none.
	Encryption string
	// Relist has a watch that broke start again from a list, and not resume.
	Relist bool
	// RealServers is nil unless real API servers run on the cluster. They do the compacting.
	RealServers *RealServers

	// Prefix holds all the run's keys, and no others. Empty is the whole cluster.
	Prefix string
	// TLS, User and Password may be empty.
	TLS            *tls.Config
	User, Password string
	// Token, if set, stands in for User and holds for the whole run. RootToken goes with
	// compactions and hashes.
	Token, RootToken string
	// FirstLease, if set, is the ID of the run's first etcd lease, and the others
	// count up from it, so that they can be found again. Otherwise etcd picks.
	FirstLease int64
	// Admit may be nil.
	Admit plan.AdmitFunc
}

func targetOf(m control.Member) etcdclient.Target {
	return etcdclient.Target{Endpoints: []string{m.Endpoint}, Member: m.Name}
}

// endpoint is where the API server beside one member reaches another.
func (c Config) endpoint(beside, member control.Member) string {
	if c.Route == nil {
		return member.Endpoint
	}
	return c.Route(beside.Name, member.Name)
}

// serverTarget is what the imitated API server beside a member connects to.
func (c Config) serverTarget(beside int) etcdclient.Target {
	target := etcdclient.Target{SkipUnhealthy: c.SkipUnhealthy}
	for i, member := range c.Members {
		if c.AllEndpoints || i == beside {
			target.Endpoints = append(target.Endpoints, c.endpoint(c.Members[beside], member))
		}
	}
	if len(target.Endpoints) == 1 {
		target.Member = c.Members[beside].Name
	}
	return target
}

// housekeeping is the cause of what the run asks for itself, and no API server would.
var housekeeping = etcdclient.Cause{Purpose: history.PurposeBackground, Housekeeping: true}

// Load is the traffic of one run. Its methods are called in the order Populate,
// PlayPast, Run, Drain, ReadFinalState and Close. Only Close is required.
type Load struct {
	config Config
	rec    history.Recorder
	keys   apiserver.Keyspace
	dialer *etcdclient.Dialer
	values *apiserver.Values
	// resources holds those of the imitated API servers, sorted by key.
	resources []plan.Resource

	// closers end the connections, to etcd and to real API servers.
	closers []func()
	servers []*apiserver.Server
	// balancer has the health of each, and picks one for an operator, who waits for no failover.
	balancer balancer
	// real is nil without real API servers.
	real    *realServers
	drivers []*driver
	// watchers are those of the API servers, and the checkerWatches, which only the checker needs.
	watchers, checkerWatches []*watch.Watcher
	stopCheckerWatches       func()
	// lastMembers are the members at the end. down names those of the Config that do
	// not take part in the closing read.
	lastMembers []control.Member
	down        []string

	// operations bounds the workloads' requests, which outlive Run.
	operations context.Context
	abandon    context.CancelFunc
	// lastEnd is when an operation that was sent last ended.
	lastEnd atomic.Int64

	// stopTasks lets no more of the API servers' tasks start, and gives those under way
	// some time to get their answers.
	stopTasks func(grace time.Duration)
	// watches bounds the watchers, which outlive Drain.
	watches  context.Context
	unwatch  context.CancelFunc
	watching sync.WaitGroup
	// granted counts the leases that were asked for by ID.
	granted atomic.Int64
	// ballast is never touched, so it need not be resident. It makes the collector
	// let as much more garbage gather, where a small heap would have it run dozens of
	// times a second. Unlike GOGC it adds no more to a large heap, and ends with the load.
	ballast []byte
}

// Connect prepares a load that appends all it does to rec. It sends no request but a login.
func Connect(config Config, rec history.Recorder) (*Load, error) {
	if len(config.Members) == 0 {
		return nil, errors.New("a load needs at least one member")
	}
	if config.RealServers != nil {
		config.Compaction = 0
	}
	l := &Load{
		config: config, lastMembers: config.Members, rec: rec, keys: apiserver.Keyspace(config.Prefix),
		dialer: &etcdclient.Dialer{
			Recorder: rec, TLS: config.TLS, User: config.User, Password: config.Password,
			Token: config.Token, RootToken: config.RootToken,
		},
		stopCheckerWatches: func() {}, stopTasks: func(time.Duration) {},
		ballast: make([]byte, 16<<20),
	}
	if config.Gated {
		l.dialer.Gate = &gate.Gate{Prefix: config.Prefix, Maintenance: config.Maintenance}
		l.dialer.Refused = config.Halt
	}
	l.operations, l.abandon = context.WithCancel(context.Background())
	l.watches, l.unwatch = context.WithCancel(context.Background())
	if err := l.assemble(); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// assemble makes the API servers' clients, and a driver for each part of the traffic.
func (l *Load) assemble() (err error) {
	parts, err := l.config.parts()
	if err != nil {
		return err
	}
	largest, preload := largestValue(parts), l.config.Preload
	if preload != nil {
		l.values = preload.values
	} else {
		l.values = apiserver.NewValues(largest, l.config.Encryption)
	}
	if err := l.dialImitatedServers(parts); err != nil {
		return err
	}
	if l.config.RealServers != nil {
		if l.real, err = l.dialRealServers(largest); err != nil {
			return err
		}
	}
	for i, p := range parts {
		var pattern plan.Pattern
		if preload != nil {
			pattern = preload.patterns[i]
		} else {
			pattern = p.workload.Pattern(p.shape, l.config.Seed)
		}
		d, err := l.newDriver(p, pattern)
		if err != nil {
			return err
		}
		l.drivers = append(l.drivers, d)
		if g := l.dialer.Gate; g != nil && p.workload.ViaAPI && p.workload.HasNamespace() {
			g.Namespaces = append(g.Namespaces, d.namespaceDir())
		}
	}
	return nil
}

func largestValue(parts []part) (largest int) {
	for _, p := range parts {
		largest = max(largest, p.shape.Size, p.shape.Largest)
	}
	return largest
}

// dialImitatedServers makes one beside each member, for the resources of the parts that use them.
func (l *Load) dialImitatedServers(parts []part) error {
	shared := &apiserver.Config{
		Keys: l.keys, Values: l.values, Dial: l.dial, NextLeaseID: l.nextLeaseID,
		Admit: l.config.Admit, Relist: l.config.Relist, Compaction: l.config.Compaction, Seed: l.config.Seed,
	}
	var ofCluster, ofParts []plan.Resource
	for _, p := range parts {
		if p.workload.ViaAPI {
			continue
		}
		ofParts = append(ofParts, p.shape.Resource)
		if p.shape.ListEvery > 0 {
			shared.ListEvery = p.shape.ListEvery
			ofCluster = append(ofCluster, apiserver.ClusterResources...)
		}
	}
	if l.config.SteadyState != nil && shared.ListEvery > l.config.Duration {
		// The run stands for a longer time, so a list that fell into it by chance would count many times.
		shared.ListsFrom = l.config.Duration
	}
	l.resources = slices.Concat(ofCluster, ofParts)
	slices.SortFunc(l.resources, func(a, b plan.Resource) int { return strings.Compare(l.keys.Dir(a), l.keys.Dir(b)) })
	l.resources = slices.Compact(l.resources)
	shared.Resources = l.resources

	for i := range l.config.Members {
		server, err := apiserver.New(shared, i, l.config.serverTarget(i))
		if err != nil {
			return err
		}
		l.servers = append(l.servers, server)
		l.balancer.servers = append(l.balancer.servers, new(health))
	}
	return nil
}

func (l *Load) dial(name string, target etcdclient.Target) (*etcdclient.Client, error) {
	c, err := l.dialer.Dial(name, target)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", strings.Join(target.Endpoints, ", "), err)
	}
	l.closers = append(l.closers, c.Close)
	return c, nil
}

func (l *Load) nextLeaseID() int64 {
	if l.config.FirstLease == 0 {
		return 0
	}
	return l.config.FirstLease + l.granted.Add(1) - 1
}

func (l *Load) currentRevision(ctx context.Context, c *etcdclient.Client, why etcdclient.Cause) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, plan.ReadDeadline)
	defer cancel()
	reply, err := c.Range(ctx, why, etcdclient.Span{Key: l.keys.Health()}.Request())
	return reply.GetHeader().GetRevision(), err
}

// Run sends the traffic, with the scenario's time zero at start on the history's
// clock. It returns when the duration is over or ctx ends, and leaves operations
// under way.
func (l *Load) Run(ctx context.Context, start time.Duration) {
	l.startTasks()
	var drivers sync.WaitGroup
	for _, d := range l.drivers {
		drivers.Go(func() { d.run(ctx, start) })
	}
	sleep.For(ctx, start+l.config.Duration-l.rec.Now())
	drivers.Wait()
}

// Drain waits for the operations that are under way. It abandons them, as errors,
// when ctx ends or when none has ended for idleLimit. With a limit of zero, each
// has its whole deadline.
func (l *Load) Drain(ctx context.Context, idleLimit time.Duration) {
	defer context.AfterFunc(ctx, l.abandon)()
	if idleLimit > 0 {
		l.lastEnd.Store(int64(l.rec.Now()))
		go func() {
			for left := idleLimit; left > 0 && sleep.For(l.operations, left); {
				left = time.Duration(l.lastEnd.Load()) + idleLimit - l.rec.Now()
			}
			l.abandon()
		}()
	}
	for _, d := range l.drivers {
		for _, q := range d.queues {
			q.close()
		}
	}
	l.abandon()
}

// Close ends all traffic and every connection.
func (l *Load) Close() {
	l.abandon()
	l.Drain(context.Background(), 0)
	l.stopTasks(0)
	l.unwatch()
	l.watching.Wait()
	l.stopCheckerWatches()
	for _, closeClient := range l.closers {
		closeClient()
	}
}
