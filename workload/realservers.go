package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/kubeclient"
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

// realServers is a load's side of the real API servers.
type realServers struct {
	ControlPlane
	rec     history.Recorder
	dialer  *kubeclient.Dialer
	relist  bool
	servers []*realServer
	clients []*kubeclient.Client
	// resources and namespaces are those of all that goes through it. watched leaves out
	// what only the probe writes.
	resources, watched []resource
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
func userOf(spec Spec, s shape) user {
	switch {
	case spec.probes():
		return user{"etcdbench-probe", "etcdbench:users"}
	case s.grace > 0:
		return user{"system:node:" + spec.Name, "system:nodes"}
	case s.locks > 0:
		return user{"system:kube-controller-manager", "system:authenticated"}
	}
	return serviceAccount(spec.Name)
}

func serviceAccount(namespace string) user {
	return user{"system:serviceaccount:" + namespace + ":default", "system:serviceaccounts"}
}

func (l *Load) dialRealServers(largest int) (p *realServers, err error) {
	p = &realServers{ControlPlane: *l.config.ControlPlane, rec: l.rec, relist: l.config.Relist}
	if len(p.Servers) == 0 {
		return nil, errors.New("a control plane needs at least one API server")
	}
	p.dialer = kubeclient.NewDialer(l.dialer, p.Registry, newValues(largest, "").fill)
	p.dialer.AmongControllers(p.Label)
	for _, s := range p.Servers {
		server := &realServer{Server: kubeclient.Server(s)}
		if server.admin, err = p.dial(server, admin); err != nil {
			return nil, err
		}
		p.servers = append(p.servers, server)
	}
	return p, nil
}

func (p *realServers) dial(server *realServer, as user) (*kubeclient.Client, error) {
	login, err := p.Login(as.name, as.group)
	if err != nil {
		return nil, fmt.Errorf("log in as %s: %w", as.name, err)
	}
	c, err := p.dialer.Dial(server.Server, login)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", server.Endpoint, err)
	}
	p.clients = append(p.clients, c)
	return c, nil
}

func (p *realServers) close() {
	for _, c := range p.clients {
		c.Close()
	}
}

// upstreams gives a part of a workload its own connection to each server.
func (p *realServers) upstreams(of part, s shape) (upstreams []upstream, err error) {
	p.resources, p.namespaces = including(p.resources, s.resource), including(p.namespaces, s.namespace(of.spec.Name))
	if s.resource == pods {
		p.ofPods = including(p.ofPods, s.namespace(of.spec.Name))
	}
	if !of.spec.probes() {
		p.watched = including(p.watched, s.resource)
	}
	for _, server := range p.servers {
		c, err := p.dial(server, userOf(of.spec, s))
		if err != nil {
			return nil, err
		}
		upstreams = append(upstreams, upstream{server.Member, &server.health, func(why etcdclient.Cause) store {
			return &apiStore{client: c, cause: why, kind: kindOf[s.resource]}
		}})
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
func (p *realServers) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readDeadline)
	defer cancel()
	first, custom := p.servers[0].admin, slices.Contains(p.resources, reports)
	if custom {
		if err := first.DefineReports(ctx); err != nil {
			return fmt.Errorf("define the custom resource of reports: %w", err)
		}
	}
	for _, name := range p.namespaces {
		if err := first.MakeNamespace(ctx, name); err != nil {
			return fmt.Errorf("make the namespace %s: %w", name, err)
		}
	}
	for _, name := range p.ofPods {
		if err := first.PrepareForPods(ctx, name); err != nil {
			return fmt.Errorf("prepare the namespace %s for pods: %w", name, err)
		}
	}
	for _, server := range p.servers {
		for _, r := range p.resources {
			for err := server.admin.Serves(ctx, kindOf[r]); err != nil; err = server.admin.Serves(ctx, kindOf[r]) {
				if !sleep.For(ctx, resumeDelay) {
					return fmt.Errorf("the API server %s does not serve %s: %w", server.Name, r.path, err)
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
func (p *realServers) informers() (watchers []*watcher) {
	for _, r := range p.watched {
		for i, server := range p.servers {
			if r.cached || i == 0 {
				watchers = append(watchers, p.newWatcher(apiSource{server: server, client: server.admin, cause: background, kind: kindOf[r], brief: !r.cached}))
			}
		}
	}
	return watchers
}

func (p *realServers) dialWatchers(index int, workload string, s shape, slow bool) (watcherFactory, error) {
	c, err := p.dial(p.servers[index], serviceAccount(workload))
	why := etcdclient.Cause{Purpose: history.PurposeLoad, Workload: workload}
	return func() *watcher {
		return p.newWatcher(apiSource{server: p.servers[index], client: c, cause: why, kind: kindOf[s.resource], slow: slow})
	}, err
}

func (p *realServers) newWatcher(from apiSource) *watcher {
	return &watcher{
		sources: []source{from}, member: from.server.Member, key: p.dialer.Dir(from.kind), lists: true, relists: p.relist && !from.brief,
		latest: func() int64 { return p.dialer.Latest(from.kind) },
	}
}

// checkReadiness asks /readyz as a load balancer does, until stop is closed.
func (p *realServers) checkReadiness(ctx context.Context, stop <-chan struct{}, server *realServer) {
	repeat(0, healthInterval, stop, func() {
		asking, cancel := context.WithTimeout(ctx, readinessDeadline)
		defer cancel()
		r := history.Readiness{Sent: p.rec.Now(), Server: server.Name}
		r.Ready = server.admin.Ready(asking)
		r.Time = p.rec.Now()
		server.health.checked(r.Ready, r.Sent, r.Time)
		if p.Probe && ctx.Err() == nil {
			p.rec.Append(&r)
		}
	})
}

// readFinalState has each server whose member is not down list each resource.
func (p *realServers) readFinalState(ctx context.Context, down []string, pageLimit func(resource) int64) error {
	problems := make([]error, len(p.servers))
	var reading sync.WaitGroup
	for i, server := range p.servers {
		if server.lost.Load() || slices.Contains(down, server.Member) {
			continue
		}
		reading.Go(func() {
			for _, r := range p.resources {
				if err := server.finalList(ctx, kindOf[r], pageLimit(r)); err != nil {
					server.lost.Store(true)
					problems[i] = fmt.Errorf("list %s through %s: %w", r.path, server.Name, err)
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
func (s *realServer) finalList(ctx context.Context, kind kubeclient.Kind, limit int64) error {
	ctx, cancel := context.WithTimeout(ctx, reconnectLimit)
	defer cancel()
	for {
		_, err := s.admin.List(ctx, closing, kind, limit)
		if !kubeclient.Transient(err) || !sleep.For(ctx, relistDelay) {
			return err
		}
	}
}
