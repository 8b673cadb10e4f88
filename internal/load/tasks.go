package load

import (
	"context"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/apiserver"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

const healthInterval = 500 * time.Millisecond

// startTasks starts what the API servers do at intervals, whatever the workloads.
func (l *Load) startTasks() {
	var tasks []apiserver.Task
	if l.real != nil {
		for _, server := range l.real.servers {
			ask := func(ctx context.Context) { l.real.checkReadiness(ctx, server) }
			tasks = append(tasks, apiserver.Task{Interval: healthInterval, Do: ask})
		}
	}
	for i, server := range l.servers {
		ask := func(ctx context.Context) { l.checkHealth(ctx, i) }
		tasks = append(tasks, apiserver.Task{First: healthInterval, Interval: healthInterval, Do: ask})
		tasks = append(tasks, server.Tasks()...)
	}
	underWay, cancel := context.WithCancel(context.Background())
	starting, stop := context.WithCancel(underWay)
	var running sync.WaitGroup
	for _, t := range tasks {
		running.Go(func() { repeat(underWay, t, starting.Done()) })
	}
	l.stopTasks = func(grace time.Duration) {
		stop()
		defer cancel()
		defer time.AfterFunc(grace, cancel).Stop()
		running.Wait()
	}
}

// checkHealth probes etcd as an imitated server's /readyz would.
func (l *Load) checkHealth(ctx context.Context, server int) {
	ctx, cancel := context.WithTimeout(ctx, plan.HealthDeadline)
	defer cancel()
	sent := l.rec.Now()
	_, err := l.currentRevision(ctx, l.servers[server].Control, etcdclient.Background)
	l.balancer.servers[server].checked(err == nil, sent, l.rec.Now())
}

// repeat does a task until stop is closed. A call that is under way is left to finish,
// so that its outcome is known.
func repeat(ctx context.Context, t apiserver.Task, stop <-chan struct{}) {
	ticker := time.NewTicker(max(t.First, 1))
	defer ticker.Stop()
	for again := false; ; again = true {
		select {
		case <-stop:
			return
		case <-ticker.C:
			if !again && t.First != t.Interval {
				ticker.Reset(t.Interval)
			}
			t.Do(ctx)
		}
	}
}
