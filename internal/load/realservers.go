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
	rec     history.Recorder
	dialer  *kubeclient.Dialer
	relist  bool
	servers []*realServer
	clients []*kubeclient.Client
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

func (l *Load) dialRealServers(largest int) (p *realServers, err error) {
	p = &realServers{RealServers: *l.config.RealServers, rec: l.rec, relist: l.config.Relist}
	if len(p.Servers) == 0 {
		return nil, errors.New("a control plane needs at least one API server")
	}
	p.dialer = kubeclient.NewDialer(l.dialer, p.Registry, apiserver.NewValues(largest, "").Fill)
	p.dialer.AmongControllers(p.Label)
	for _, s := range p.Servers {
		server := &realServer{Server: s}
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

// upstreams gives a part its own connection to each server.
func (p *realServers) upstreams(of part) (upstreams []upstream, err error) {
	r, namespace := of.shape.Resource, of.shape.Namespace(of.workload.Name)
	p.resources = including(p.resources, r)
	p.namespaces = including(p.namespaces, namespace)
	if r == plan.Pods {
		p.ofPods = including(p.ofPods, namespace)
	}
	if !of.workload.Probe {
		p.watched = including(p.watched, r)
	}
	for _, server := range p.servers {
		c, err := p.dial(server, userOf(of))
		if err != nil {
			return nil, err
		}
		newStore := func(why etcdclient.Cause) plan.Store { return kubeclient.NewStore(c, why, kubeclient.KindOf[r]) }
		dialWatchers := func(slow bool) (watcherFactory, error) {
			c, err := p.dial(server, serviceAccount(of.workload.Name))
			from := apiSource{client: c, cause: of.cause(history.PurposeLoad), kind: kubeclient.KindOf[r], slow: slow}
			return func() *watch.Watcher { return p.newWatcher(server, from) }, err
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
func (p *realServers) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, plan.ReadDeadline)
	defer cancel()
	first, custom := p.servers[0].admin, slices.Contains(p.resources, plan.Reports)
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
			for err := server.admin.Serves(ctx, kubeclient.KindOf[r]); err != nil; err = server.admin.Serves(ctx, kubeclient.KindOf[r]) {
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
func (p *realServers) informers() (watchers []*watch.Watcher) {
	for _, r := range p.watched {
		for i, server := range p.servers {
			if r.Cached || i == 0 {
				from := apiSource{client: server.admin, cause: etcdclient.Background, kind: kubeclient.KindOf[r], brief: !r.Cached}
				watchers = append(watchers, p.newWatcher(server, from))
			}
		}
	}
	return watchers
}

func (p *realServers) newWatcher(server *realServer, from apiSource) *watch.Watcher {
	return &watch.Watcher{
		Sources: []watch.Source{from}, Member: server.Member, Key: p.dialer.Dir(from.kind),
		Lists: true, Relists: p.relist && !from.brief,
		Lost: server.lost.Load, Latest: func() int64 { return p.dialer.Latest(from.kind) },
	}
}

// informerLimit is the page size of client-go's informers.
const informerLimit = 500

type apiSource struct {
	client *kubeclient.Client
	cause  etcdclient.Cause
	kind   kubeclient.Kind
	slow   bool
	// brief reads one object in place of a list, for a watcher that only needs a revision.
	brief bool
}

func (s apiSource) List(ctx context.Context) (int64, error) {
	if !s.brief {
		return s.client.List(ctx, s.cause, s.kind, informerLimit)
	}
	first := kubeclient.Listing{Kind: s.kind}
	err := s.client.Page(ctx, s.cause, &first, 1)
	return first.Revision, err
}

func (s apiSource) Watch(ctx context.Context, from int64, _ bool) (watch.Stream, error) {
	return s.client.Watch(ctx, kubeclient.Watch{Kind: s.kind, Revision: from, Workload: s.cause.Workload, Slow: s.slow}), nil
}

// checkReadiness asks /readyz as a load balancer does.
func (p *realServers) checkReadiness(ctx context.Context, server *realServer) {
	asking, cancel := context.WithTimeout(ctx, readinessDeadline)
	defer cancel()
	r := history.Readiness{Sent: p.rec.Now(), Server: server.Name}
	r.Ready = server.admin.Ready(asking)
	r.Time = p.rec.Now()
	server.health.checked(r.Ready, r.Sent, r.Time)
	if p.Probe && ctx.Err() == nil {
		p.rec.Append(&r)
	}
}

// readFinalState has each server whose member is not down list each resource.
func (p *realServers) readFinalState(ctx context.Context, down []string, pageLimit func(plan.Resource) int64) error {
	problems := make([]error, len(p.servers))
	var reading sync.WaitGroup
	for i, server := range p.servers {
		if server.lost.Load() || slices.Contains(down, server.Member) {
			continue
		}
		reading.Go(func() {
			for _, r := range p.resources {
				if err := server.finalList(ctx, kubeclient.KindOf[r], pageLimit(r)); err != nil {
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
func (s *realServer) finalList(ctx context.Context, kind kubeclient.Kind, limit int64) error {
	ctx, cancel := context.WithTimeout(ctx, reconnectLimit)
	defer cancel()
	for {
		_, err := s.admin.List(ctx, closing, kind, limit)
		if !kubeclient.Transient(err) || !sleep.For(ctx, watch.RelistDelay) {
			return err
		}
	}
}
