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

// A taskGroup runs what the API servers do at intervals, whatever the workloads.
type taskGroup struct {
	running sync.WaitGroup
	// Closing done lets no more start, and cancel ends those under way.
	done   chan struct{}
	cancel context.CancelFunc
}

func (l *Load) startTasks() {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	l.tasks.done, l.tasks.cancel = done, cancel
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
	for _, t := range tasks {
		l.tasks.running.Go(func() { repeat(ctx, t, done) })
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

// stop gives the tasks that are under way some time to get their answers.
func (g *taskGroup) stop(grace time.Duration) {
	if g.done == nil {
		return
	}
	close(g.done)
	g.done = nil
	defer g.cancel()
	defer time.AfterFunc(grace, g.cancel).Stop()
	g.running.Wait()
}
