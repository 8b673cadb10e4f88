package workload

import (
	"context"
	"sync"
	"time"
)

// chores are what the API servers do at intervals, whatever the workloads.
type chores struct {
	running sync.WaitGroup
	// Closing done lets no more start, and cancel ends those under way.
	done   chan struct{}
	cancel context.CancelFunc
}

func (l *Load) startChores() {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	l.chores.done, l.chores.cancel = done, cancel
	for _, server := range l.servers {
		l.chores.running.Go(func() { server.checkHealth(ctx, done) })
		for _, r := range l.resources {
			l.chores.running.Go(func() { server.gatherStatistics(ctx, done, r) })
		}
		if l.config.Compaction > 0 {
			c := &compactor{client: server.control, key: []byte(l.keys.compactKey())}
			l.chores.running.Go(func() { every(l.config.Compaction, done, func() { c.tick(ctx) }) })
		}
	}
}

// stop gives the chores that are under way some time to get their answers.
func (c *chores) stop(grace time.Duration) {
	if c.done == nil {
		return
	}
	close(c.done)
	c.done = nil
	defer c.cancel()
	defer time.AfterFunc(grace, c.cancel).Stop()
	c.running.Wait()
}
