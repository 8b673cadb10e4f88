package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/workload/internal/client"
)

const (
	healthInterval     = 500 * time.Millisecond
	statisticsInterval = time.Minute
)

var background = client.Cause{Purpose: history.PurposeBackground}

// An apiServer imitates what one kube-apiserver does to etcd of its own accord.
type apiServer struct {
	rec  history.Recorder
	keys keyspace
	// name starts the names of its clients in the history.
	name   string
	target client.Target
	// clients holds a connection for each resource, and control is the one for
	// health checks and the compactor.
	clients map[resource]*client.Client
	control *client.Client
	health  health
}

func (l *Load) newAPIServer(index int) (*apiServer, error) {
	s := &apiServer{rec: l.rec, keys: l.keys, name: fmt.Sprintf("api%d", index), clients: map[resource]*client.Client{}}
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

// checkHealth probes etcd as /readyz does, until ctx ends.
func (s *apiServer) checkHealth(ctx context.Context, stop <-chan struct{}) {
	every(healthInterval, stop, func() {
		ctx, cancel := context.WithTimeout(ctx, healthDeadline)
		defer cancel()
		sent := s.rec.Now()
		if _, err := s.control.Range(ctx, background, span{key: s.keys.health()}.request()); err != nil {
			s.health.failed(s.rec.Now())
		} else {
			s.health.passed(sent)
		}
	})
}

// gatherStatistics keeps the API server's count of objects fresh. A cached
// resource needs only the revision, but etcd has to count the others' keys.
func (s *apiServer) gatherStatistics(ctx context.Context, stop <-chan struct{}, r resource) {
	request := below(s.keys.folder(r)).count()
	if r.cached {
		request = &pb.RangeRequest{Key: []byte(strings.TrimSuffix(s.keys.folder(r), "/")), Limit: 1}
	}
	every(statisticsInterval, stop, func() {
		// The history has the answer, and the API server would only log an error.
		_, _ = s.clients[r].Range(ctx, background, request)
	})
}

// every calls do at each interval until stop is closed. A call that is under way
// is left to finish, so that its outcome is known.
func every(interval time.Duration, stop <-chan struct{}, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
			do()
		}
	}
}
