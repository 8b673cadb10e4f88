package workload

import (
	"context"
	"sync"
	"time"
)

// taskGroup are what the API servers do at intervals, whatever the workloads.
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
	if l.real != nil {
		for _, server := range l.real.servers {
			l.tasks.running.Go(func() { l.real.checkReadiness(ctx, done, server) })
		}
	}
	for i, server := range l.servers {
		l.tasks.running.Go(func() { server.checkHealth(ctx, done) })
		for _, c := range l.tasksOf(i) {
			l.tasks.running.Go(func() { repeat(c.first, c.interval, done, func() { c.do(ctx) }) })
		}
		if l.config.Compaction > 0 {
			c := &compactor{client: server.control, key: []byte(l.keys.compactKey())}
			l.tasks.running.Go(func() { every(l.config.Compaction, done, func() { c.tick(ctx) }) })
		}
	}
}

// A task is done after first, and then at each interval. The history has the answers
// to its requests, and an API server would only log an error.
type task struct {
	first, interval time.Duration
	do              func(context.Context)
}

func (l *Load) tasksOf(index int) (tasks []task) {
	if l.listEvery > 0 {
		return l.clusterTasks(index)
	}
	for _, r := range l.resources {
		tasks = append(tasks, task{statisticsInterval, statisticsInterval, func(ctx context.Context) { l.servers[index].gatherStatistics(ctx, r) }})
	}
	return tasks
}

// stop gives the tasks that are under way some time to get their answers.
func (c *taskGroup) stop(grace time.Duration) {
	if c.done == nil {
		return
	}
	close(c.done)
	c.done = nil
	defer c.cancel()
	defer time.AfterFunc(grace, c.cancel).Stop()
	c.running.Wait()
}
