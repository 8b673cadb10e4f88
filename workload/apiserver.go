package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
)

const (
	healthInterval     = 500 * time.Millisecond
	statisticsInterval = time.Minute
)

var (
	background   = etcdclient.Cause{Purpose: history.PurposeBackground}
	housekeeping = etcdclient.Cause{Purpose: history.PurposeBackground, Housekeeping: true}
)

// An apiServer imitates what one kube-apiserver does to etcd of its own accord.
type apiServer struct {
	rec  history.Recorder
	keys keyspace
	// name starts the names of its clients in the history.
	name   string
	target etcdclient.Target
	// clients holds a connection for each resource, and control is the one for
	// health checks and the compactor.
	clients map[resource]*etcdclient.Client
	control *etcdclient.Client
	health  health
	// caches holds the watcher of each resource that it caches.
	caches map[resource]*watcher
}

func (l *Load) newAPIServer(index int) (*apiServer, error) {
	s := &apiServer{rec: l.rec, keys: l.keys, name: fmt.Sprintf("api%d", index), clients: map[resource]*etcdclient.Client{}, caches: map[resource]*watcher{}}
	s.target.SkipUnhealthy, s.target.Wide = l.config.SkipUnhealthy, true
	for i, member := range l.config.Members {
		if l.config.AllEndpoints || i == index {
			s.target.Endpoints = append(s.target.Endpoints, l.config.endpoint(l.config.Members[index], member))
		}
	}
	if len(s.target.Endpoints) == 1 {
		s.target.Member = l.config.Members[index].Name
	}
	var err error
	if s.control, err = l.dial(s.name, s.target); err != nil {
		return nil, err
	}
	for _, r := range l.resources {
		if s.clients[r], err = l.dial(s.name+"/"+r.path, s.target); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// imitatedUpstreams gives a part of a workload its way through each imitated API server.
func (l *Load) imitatedUpstreams(shape shape) (upstreams []upstream) {
	for _, server := range l.servers {
		var leases *sharedLeases
		if shape.ttl > 0 {
			leases = newSharedLeases(shape.ttl, shape.leaseSharing, l.nextLeaseID)
		}
		upstreams = append(upstreams, upstream{server.target.Member, &server.health, func(why etcdclient.Cause) store {
			return l.newEtcdStore(server, shape.resource, why, leases)
		}})
	}
	return upstreams
}

func (l *Load) newEtcdStore(server *apiServer, r resource, why etcdclient.Cause, leases *sharedLeases) *etcdStore {
	return &etcdStore{
		client: server.clients[r], cause: why, resource: r, dir: l.keys.dir(r), values: l.values, leases: leases, admit: l.config.Admit,
	}
}

// checkHealth probes etcd as /readyz does, until ctx ends.
func (s *apiServer) checkHealth(ctx context.Context, stop <-chan struct{}) {
	every(healthInterval, stop, func() {
		ctx, cancel := context.WithTimeout(ctx, healthDeadline)
		defer cancel()
		sent := s.rec.Now()
		_, err := s.control.Range(ctx, background, span{key: s.keys.health()}.request())
		s.health.checked(err == nil, sent, s.rec.Now())
	})
}

// gatherStatistics keeps the API server's count of objects fresh. A cached resource
// needs only the revision, which it returns, but etcd has to count the others' keys.
func (s *apiServer) gatherStatistics(ctx context.Context, r resource) int64 {
	request := below(s.keys.dir(r)).count()
	if r.cached {
		request = &pb.RangeRequest{Key: []byte(strings.TrimSuffix(s.keys.dir(r), "/")), Limit: 1}
	}
	reply, _ := s.clients[r].Range(ctx, background, request)
	return reply.GetHeader().GetRevision()
}

// every calls do at each interval until stop is closed. A call that is under way
// is left to finish, so that its outcome is known.
func every(interval time.Duration, stop <-chan struct{}, do func()) {
	repeat(interval, interval, stop, do)
}

// repeat is like every, with its own wait before the first call.
func repeat(first, interval time.Duration, stop <-chan struct{}, do func()) {
	ticker := time.NewTicker(max(first, 1))
	defer ticker.Stop()
	for again := false; ; again = true {
		select {
		case <-stop:
			return
		case <-ticker.C:
			if !again && first != interval {
				ticker.Reset(interval)
			}
			do()
		}
	}
}
