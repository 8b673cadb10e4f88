package kind

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
)

// controlPlane is the cluster's API servers and controllers.
type controlPlane struct {
	cfg   Config
	nodes []*node
	// users is the cluster's own CA.
	users     *pki.Authority
	api       apiClient
	described cluster.APIServers
	readiness readiness

	life context.Context
	end  context.CancelCauseFunc
	// stopping ends the watchers. It is nil until they have started.
	stopping chan struct{}
	watching sync.WaitGroup
	stop     func() error
}

var _ cluster.APIServerSet = (*controlPlane)(nil)

const (
	// label marks the objects that a run has made, and loadGroup is that of all its users.
	label     = "etcdbench"
	loadGroup = "etcdbench:load"
)

func (c *Cluster) connectControlPlane(ctx context.Context) error {
	if err := c.checkAlarms(ctx); err != nil {
		return err
	}
	files, err := c.nodes[0].secrets(ctx, "ca.crt", "ca.key")
	if err != nil {
		return err
	}
	p := &controlPlane{cfg: c.cfg, nodes: c.nodes, readiness: readiness{rec: c.cfg.Recorder}}
	if p.users, err = pki.Load(files[0], files[1]); err != nil {
		return fmt.Errorf("its CA cannot sign for the run's users: %w", err)
	}
	admin, err := p.Login("etcdbench", "system:masters")
	if err != nil {
		return err
	}
	p.api = newAPIClient(admin)
	p.stop = sync.OnceValue(p.release)
	p.life, p.end = context.WithCancelCause(context.Background())
	if err := p.awaitServers(ctx, p.api, "/readyz"); err != nil {
		p.api.close()
		return err
	}
	c.plane = p
	release, err := get[version.Info](ctx, p.api, p.url("/version"))
	if err != nil {
		return err
	}
	p.described = cluster.APIServers{Version: release.GitVersion, EventTTL: math.MaxInt64, Label: label}
	for _, n := range c.nodes {
		p.described.Servers = append(p.described.Servers, cluster.APIServer{Name: n.server, Endpoint: n.apiURL, Member: n.member})
		// The check of an event's life must allow for the server that keeps it shortest.
		p.described.EventTTL = min(p.described.EventTTL, n.apiServer.duration(tuning.EventTTLFlag, time.Hour))
	}
	if c.provisioned == nil {
		if err := errors.Join(c.removeEarlierKeys(ctx), p.removeObjects(ctx)); err != nil {
			return fmt.Errorf("removing what an earlier run left: %w", err)
		}
		if err := p.checkLeasesFree(ctx); err != nil {
			return err
		}
	}
	return p.grantRights(ctx)
}

func (p *controlPlane) url(path string) string { return p.nodes[0].apiURL + path }

func (p *controlPlane) awaitServers(ctx context.Context, as apiClient, path string) error {
	for _, n := range p.nodes {
		if err := retry(ctx, func() error {
			_, err := as.send(ctx, http.MethodGet, n.apiURL+path, "")
			return err
		}); err != nil {
			return fmt.Errorf("the API server of %s does not serve %s: %w", n.name, path, err)
		}
	}
	return nil
}

const bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"

// grantRights lets the load's users do anything. Only the holder of the CA's key can be one.
func (p *controlPlane) grantRights(ctx context.Context) error {
	binding := fmt.Sprintf(`{"metadata": {"name": %q, "labels": {%[1]q: "true"}},
		"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
		"subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "Group", "name": %q}]}`, label, loadGroup)
	if err := retry(ctx, func() error {
		_, err := p.api.send(ctx, http.MethodPost, p.url(bindings), binding)
		return ignoreStatus(http.StatusConflict, err)
	}); err != nil {
		return fmt.Errorf("giving the load its rights: %w", err)
	}
	return nil
}

func (p *controlPlane) revokeRights(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return retry(ctx, func() error { return p.delete(ctx, bindings+byLabel) })
}

// awaitStable waits for what a run could otherwise mistake for its own doing: the last of the
// start-up, and the elections that follow a member's restart.
func (p *controlPlane) awaitStable(ctx context.Context) error {
	login, err := p.Login("etcdbench", "system:authenticated")
	if err != nil {
		return err
	}
	user := newAPIClient(login)
	defer user.close()
	if err := errors.Join(p.awaitServers(ctx, p.api, "/readyz"), p.awaitServers(ctx, user, "/api/v1/namespaces/default")); err != nil {
		return err
	}
	if file := p.cfg.ClusterFile; file != nil && file.HasCNI() {
		if err := retry(ctx, func() error { return p.allReady(ctx) }); err != nil {
			return err
		}
	}
	if err := p.awaitLeaders(ctx); err != nil {
		return err
	}
	// A stale list must not be the first, or the start-up would show as a change.
	if err := retry(ctx, func() error { return p.pollNodes(ctx, p.nodes[0], "") }); err != nil {
		return err
	}
	for _, n := range p.nodes {
		for _, pod := range n.pods {
			if err := n.track(ctx, pod); err != nil {
				return fmt.Errorf("node %s: %w", n.name, err)
			}
		}
	}
	return nil
}

// awaitLeaders returns once each controller's lock has been renewed.
func (p *controlPlane) awaitLeaders(ctx context.Context) error {
	first := map[history.Component]time.Time{}
	return retry(ctx, func() (problem error) {
		for _, lock := range []history.Component{history.ComponentControllerManager, history.ComponentScheduler} {
			lease, err := get[coordinationv1.Lease](ctx, p.api, p.url(leasesOf("kube-system")+"/"+string(lock)))
			if renewed := lease.Spec.RenewTime; err == nil && renewed != nil {
				if first[lock].IsZero() {
					first[lock] = renewed.Time
				}
				if renewed.After(first[lock]) {
					continue
				}
			}
			problem = errors.Join(fmt.Errorf("no %s renews its lock", lock), err)
		}
		return problem
	})
}

// watch records what befalls the members and the components, until Stop.
func (p *controlPlane) watch() {
	p.stopping = make(chan struct{})
	// A poll is never cut short, or what it had found would be lost.
	once := func(poll func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		return poll(ctx)
	}
	repeat := func(every time.Duration, poll func(context.Context) error) error {
		for tick := time.Tick(every); ; {
			if err := once(poll); err != nil {
				return err
			}
			select {
			case <-p.stopping:
				return nil
			case <-tick:
			}
		}
	}
	for _, n := range p.nodes {
		n.recordMember(history.MemberStarted, "")
		p.watching.Go(func() {
			err := repeat(podPoll, n.poll)
			if err == nil {
				err = once(n.pollLast)
			}
			if err != nil {
				n.recordUnwatched(err)
				p.end(fmt.Errorf("the run has lost sight of %s (node %s): %w", n.member, n.name, err))
			}
		})
		p.watching.Go(func() {
			_ = repeat(readinessPoll, func(ctx context.Context) error {
				// An answer that is missed is made up for by the next.
				_ = p.pollNodes(ctx, n, fromCache)
				return nil
			})
		})
	}
}

// Describe implements cluster.APIServerSet.
func (p *controlPlane) Describe() cluster.APIServers { return p.described }

// Login implements cluster.APIServerSet. Priority and fairness knows a kubelet by its
// group, but admission would hold a user with a kubelet's name to that node's own Lease.
func (p *controlPlane) Login(user, group string) (*tls.Config, error) {
	login, err := p.users.User(strings.Replace(user, "system:node:", "etcdbench:node:", 1), group, loadGroup)
	if err == nil {
		// It is in every API server's certificate, whatever address that is published at.
		login.ServerName = "kubernetes"
	}
	return login, err
}

// Context implements cluster.APIServerSet. The kubelet starts an API server that has exited,
// so it ends only if a node can no longer be watched.
func (p *controlPlane) Context() context.Context { return p.life }

// Stop implements cluster.APIServerSet. It polls a last time, and ends the watching.
func (p *controlPlane) Stop() error { return p.stop() }

func (p *controlPlane) release() error {
	defer p.end(errors.New("the run has left the cluster"))
	if p.stopping != nil {
		close(p.stopping)
		p.pollNodesLast()
		p.watching.Wait()
	}
	return nil
}
