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
	if l.plane != nil {
		for _, server := range l.plane.servers {
			l.chores.running.Go(func() { l.plane.checkReadiness(ctx, done, server) })
		}
	}
	for i, server := range l.servers {
		l.chores.running.Go(func() { server.checkHealth(ctx, done) })
		for _, c := range l.choresOf(i) {
			l.chores.running.Go(func() { repeat(c.first, c.interval, done, func() { c.do(ctx) }) })
		}
		if l.config.Compaction > 0 {
			c := &compactor{client: server.control, key: []byte(l.keys.compactKey())}
			l.chores.running.Go(func() { every(l.config.Compaction, done, func() { c.tick(ctx) }) })
		}
	}
}

// A chore is done after first, and then at each interval. The history has the answers
// to its requests, and an API server would only log an error.
type chore struct {
	first, interval time.Duration
	do              func(context.Context)
}

func (l *Load) choresOf(index int) (chores []chore) {
	if l.listEvery > 0 {
		return l.householdChores(index)
	}
	for _, r := range l.resources {
		chores = append(chores, chore{statisticsInterval, statisticsInterval, func(ctx context.Context) { l.servers[index].gatherStatistics(ctx, r) }})
	}
	return chores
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
