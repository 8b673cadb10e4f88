package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/apiserver"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/load/watch"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	// readinessDeadline leaves /readyz time to give up on etcd by itself.
	readinessDeadline = 5 * time.Second
	// reconnectLimit is how long a real API server gets to serve at the end. Its wait
	// between attempts to reach etcd grows to two minutes.
	reconnectLimit = 150 * time.Second
	// definitionSettles is how long after a custom resource's definition an API server
	// holds each create of it for 2 s, which is no doing of etcd's.
	definitionSettles = 5 * time.Second
)

// RealServers are the real API servers on top of a cluster.
type RealServers struct {
	Servers []kubeclient.Server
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

// realServers is a load's side of the real API servers.
type realServers struct {
	RealServers
	load    *Load
	dialer  *kubeclient.Dialer
	servers []*realServer
	// resources and namespaces are those of all that goes through it. watched leaves out
	// what only the probe writes.
	resources, watched []plan.Resource
	// ofPods are those of the namespaces that have pods.
	namespaces, ofPods []string
}

type realServer struct {
	kubeclient.Server
	// admin is exempt from priority and fairness, and serves all that is not load.
	admin  *kubeclient.Client
	health health
	// lost is set once its caches cannot be expected to follow the cluster.
	lost atomic.Bool
}

// A user picks the priority level at which an API server queues a request.
type user struct{ name, group string }

var admin = user{"etcdbench", "system:masters"}

// userOf is who would send such traffic in a real cluster.
func userOf(of part) user {
	switch {
	case of.workload.Probe:
		return user{"etcdbench-probe", "etcdbench:users"}
	case of.shape.Heartbeat != "":
		return user{"system:node:" + of.workload.Name, "system:nodes"}
	case of.shape.Locks > 0:
		return user{"system:kube-controller-manager", "system:authenticated"}
	}
	return serviceAccount(of.workload.Name)
}

func serviceAccount(namespace string) user {
	return user{"system:serviceaccount:" + namespace + ":default", "system:serviceaccounts"}
}

func (l *Load) dialRealServers(largest int) (rs *realServers, err error) {
	rs = &realServers{RealServers: *l.config.RealServers, load: l}
	if len(rs.Servers) == 0 {
		return nil, errors.New("a control plane needs at least one API server")
	}
	rs.dialer = kubeclient.NewDialer(l.dialer, rs.Registry, rs.Label, apiserver.NewValues(largest, "").Fill)
	for _, s := range rs.Servers {
		server := &realServer{Server: s}
		if server.admin, err = rs.dial(server, admin); err != nil {
			return nil, err
		}
		rs.servers = append(rs.servers, server)
	}
	return rs, nil
}

func (rs *realServers) dial(server *realServer, as user) (*kubeclient.Client, error) {
	login, err := rs.Login(as.name, as.group)
	if err != nil {
		return nil, fmt.Errorf("log in as %s: %w", as.name, err)
	}
	c, err := rs.dialer.Dial(server.Server, login)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", server.Endpoint, err)
	}
	rs.load.closers = append(rs.load.closers, c.Close)
	return c, nil
}

// upstreams gives a part its own connection to each server.
func (rs *realServers) upstreams(of part) (upstreams []upstream, err error) {
	r, namespace := of.shape.Resource, of.shape.Namespace(of.workload.Name)
	rs.resources = including(rs.resources, r)
	rs.namespaces = including(rs.namespaces, namespace)
	if r == plan.Pods {
		rs.ofPods = including(rs.ofPods, namespace)
	}
	if !of.workload.Probe {
		rs.watched = including(rs.watched, r)
	}
	for _, server := range rs.servers {
		c, err := rs.dial(server, userOf(of))
		if err != nil {
			return nil, err
		}
		newStore := func(why etcdclient.Cause) plan.Store { return kubeclient.NewStore(c, why, r) }
		dialWatchers := func(slow bool) (watcherFactory, error) {
			c, err := rs.dial(server, serviceAccount(of.workload.Name))
			from := kubeclient.Source{Client: c, Cause: of.cause(history.PurposeLoad), Resource: r, Slow: slow}
			return func() *watch.Watcher { return rs.newWatcher(server, from) }, err
		}
		upstreams = append(upstreams, upstream{server.Member, &server.health, newStore, dialWatchers})
	}
	return upstreams, nil
}

func including[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}

// prepare makes the namespaces and the custom resource, and waits until all is served.
func (rs *realServers) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, plan.ReadDeadline)
	defer cancel()
	first, custom := rs.servers[0].admin, slices.Contains(rs.resources, plan.Reports)
	if custom {
		if err := first.DefineReports(ctx); err != nil {
			return fmt.Errorf("define the custom resource of reports: %w", err)
		}
	}
	for _, name := range rs.namespaces {
		if err := first.MakeNamespace(ctx, name); err != nil {
			return fmt.Errorf("make the namespace %s: %w", name, err)
		}
	}
	for _, name := range rs.ofPods {
		if err := first.PrepareForPods(ctx, name); err != nil {
			return fmt.Errorf("prepare the namespace %s for pods: %w", name, err)
		}
	}
	for _, server := range rs.servers {
		for _, r := range rs.resources {
			for err := server.admin.Serves(ctx, r); err != nil; err = server.admin.Serves(ctx, r) {
				if !sleep.For(ctx, watch.ResumeDelay) {
					return fmt.Errorf("the API server %s does not serve %s: %w", server.Name, r.Path, err)
				}
			}
		}
	}
	if custom && !sleep.For(ctx, definitionSettles) {
		return ctx.Err()
	}
	return nil
}

// informers gives the watchers that stand for controllers: one at each server for each
// resource that it caches. Events get one in all, since etcd has to serve that itself.
func (rs *realServers) informers() (watchers []*watch.Watcher) {
	for _, r := range rs.watched {
		for i, server := range rs.servers {
			if r.Cached || i == 0 {
				from := kubeclient.Source{Client: server.admin, Cause: etcdclient.Background, Resource: r, Brief: !r.Cached}
				watchers = append(watchers, rs.newWatcher(server, from))
			}
		}
	}
	return watchers
}

func (rs *realServers) newWatcher(server *realServer, from kubeclient.Source) *watch.Watcher {
	return &watch.Watcher{
		Sources: []watch.Source{from}, Member: server.Member, Key: rs.dialer.Dir(from.Resource),
		Lists: true, Relists: rs.load.config.Relist && !from.Brief,
		Lost: server.lost.Load, Latest: func() int64 { return rs.dialer.Latest(from.Resource) },
	}
}

// checkReadiness asks /readyz as a load balancer does.
func (rs *realServers) checkReadiness(ctx context.Context, server *realServer) {
	asking, cancel := context.WithTimeout(ctx, readinessDeadline)
	defer cancel()
	r := history.Readiness{Sent: rs.load.rec.Now(), Server: server.Name}
	r.Ready = server.admin.Ready(asking)
	r.Time = rs.load.rec.Now()
	server.health.checked(r.Ready, r.Sent, r.Time)
	if rs.Probe && ctx.Err() == nil {
		rs.load.rec.Append(&r)
	}
}

// readFinalState has each server whose member is not down list each resource.
func (rs *realServers) readFinalState(ctx context.Context) error {
	problems := make([]error, len(rs.servers))
	var reading sync.WaitGroup
	for i, server := range rs.servers {
		if server.lost.Load() || slices.Contains(rs.load.down, server.Member) {
			continue
		}
		reading.Go(func() {
			for _, r := range rs.resources {
				if err := server.finalList(ctx, r, rs.load.pageLimit(r)); err != nil {
					server.lost.Store(true)
					problems[i] = fmt.Errorf("list %s through %s: %w", r.Path, server.Name, err)
					return
				}
			}
		})
	}
	reading.Wait()
	return errors.Join(problems...)
}

// finalList starts the list over, as new calls, while the server is finding its way
// back to etcd.
func (s *realServer) finalList(ctx context.Context, r plan.Resource, limit int64) error {
	ctx, cancel := context.WithTimeout(ctx, reconnectLimit)
	defer cancel()
	for {
		_, err := s.admin.List(ctx, closing, r, limit)
		if !kubeclient.Transient(err) || !sleep.For(ctx, watch.RelistDelay) {
			return err
		}
	}
}
