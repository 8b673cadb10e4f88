package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// This file is what the imitated API servers of a whole cluster do by themselves,
// beyond what they do under any load.

// masterLeases holds each API server's address, on an etcd lease.
var masterLeases = resource{path: "masterleases"}

// clusterResources are those that kube-apiserver 1.34 serves from the start, but for events.
var clusterResources = func() []resource {
	const cached = `apiextensions.k8s.io/customresourcedefinitions apiregistration.k8s.io/apiservices
		certificatesigningrequests clusterrolebindings clusterroles configmaps controllerrevisions controllers cronjobs
		csidrivers csinodes csistoragecapacities daemonsets deployments deviceclasses endpointslices flowschemas
		horizontalpodautoscalers ingress ingressclasses ipaddresses jobs leases limitranges minions
		mutatingwebhookconfigurations namespaces networkpolicies persistentvolumeclaims persistentvolumes
		poddisruptionbudgets pods podtemplates priorityclasses prioritylevelconfigurations replicasets resourceclaims
		resourceclaimtemplates resourcequotas resourceslices rolebindings roles runtimeclasses secrets serviceaccounts
		servicecidrs services/endpoints services/specs statefulsets storageclasses validatingadmissionpolicies
		validatingadmissionpolicybindings validatingwebhookconfigurations volumeattachments volumeattributesclasses`
	all := []resource{masterLeases}
	for path := range strings.FieldsSeq(cached) {
		all = append(all, resource{path: path, cached: true})
	}
	return all
}()

const (
	identityInterval  = 10 * time.Second
	identityLeaseSize = 594
	masterLeaseSize   = 65
	masterLeaseTTL    = 15 * time.Second
)

// clusterTasks spreads each task over its interval, by the seed.
func (l *Load) clusterTasks(index int) (tasks []task) {
	server, random := l.servers[index], rand.New(rand.NewPCG(l.config.Seed, uint64(index)))
	add := func(interval time.Duration, do func(context.Context)) {
		tasks = append(tasks, task{time.Duration(random.Int64N(int64(interval))), interval, do})
	}
	add(identityInterval, l.renewIdentity(server))
	add(identityInterval, l.advertise(server))
	for _, r := range l.resources {
		switch {
		case r.cached:
			add(statisticsInterval, func(ctx context.Context) { server.freshenCache(ctx, r) })
			add(l.listEvery, func(ctx context.Context) { server.checkCache(ctx, r) })
		case r == events:
			// The two API groups of events each count them.
			for range 2 {
				add(statisticsInterval, func(ctx context.Context) { server.gatherStatistics(ctx, r) })
			}
		}
	}
	return tasks
}

// renewIdentity gives the task that keeps the server's own Lease fresh.
func (l *Load) renewIdentity(server *apiServer) func(context.Context) {
	leases, own := l.newEtcdStore(server, leaseObjects, background, nil), &object{name: "kube-system/apiserver." + server.name}
	return func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, writeDeadline)
		defer cancel()
		_ = leases.update(ctx, own, identityLeaseSize)
	}
}

// advertise gives the task that keeps the server among the endpoints of the Service
// named kubernetes.
func (l *Load) advertise(server *apiServer) func(context.Context) {
	addresses := l.newEtcdStore(server, masterLeases, background, newSharedLeases(masterLeaseTTL, leaseSharing{puts: 1}, l.nextLeaseID))
	own, service := &object{name: fmt.Sprintf("%s.example", server.name)}, &object{name: "default/kubernetes"}
	return func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, writeDeadline)
		defer cancel()
		if getAndUpdate(ctx, addresses, operation{object: own, size: masterLeaseSize}) != nil || addresses.list(ctx, 0) != nil {
			return
		}
		for _, path := range []string{"services/endpoints", "endpointslices"} {
			_ = l.newEtcdStore(server, resource{path: path, cached: true}, background, nil).get(ctx, service)
		}
	}
}

// freshenCache brings a quiet cache up to the cluster's revision before it is counted.
func (s *apiServer) freshenCache(ctx context.Context, r resource) {
	const patience = 3 * time.Second
	if revision := s.gatherStatistics(ctx, r); revision > 0 {
		s.caches[r].await(ctx, revision, patience)
	}
}

// checkCache lists a resource at the revision of its cache, to compare the two.
func (s *apiServer) checkCache(ctx context.Context, r resource) {
	all := listing{span: below(s.keys.dir(r)), revision: s.caches[r].reached.Load()}
	for !all.done {
		if all.page(ctx, s.clients[r], background, listLimit) != nil {
			return
		}
	}
}
