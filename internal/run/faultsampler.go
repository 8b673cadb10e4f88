package run

import (
	"context"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster"
)

const (
	// edgeLimit is how long a fault's undoing may be held up for a sample.
	edgeLimit = 100 * time.Millisecond
	// edgeGap keeps a fault that repeats quickly from becoming a load of scrapes.
	edgeGap = 400 * time.Millisecond
)

// faultSampler samples the members just inside each end of a fault. A slow disk makes few
// syncs, so even a fraction of a second of quick ones would water down its figures.
type faultSampler struct {
	sampler *cluster.Sampler
	running sync.WaitGroup

	mu sync.Mutex
	// last holds when each fault was last sampled, and open the faults whose round
	// under way was sampled at its start.
	last map[string]time.Duration
	open map[string]bool
}

func newFaultSampler(sampler *cluster.Sampler) *faultSampler {
	return &faultSampler{sampler: sampler, last: map[string]time.Duration{}, open: map[string]bool{}}
}

// stage is called with each record of a fault, before the fault goes on.
func (e *faultSampler) stage(ctx context.Context, f *history.Fault) {
	e.sampler.Nudge()
	e.mu.Lock()
	// A member that does not run has nothing to say.
	begins := f.Stage == history.FaultConfirmed && len(f.Silenced) == 0 && f.Time-e.last[f.Name] >= edgeGap
	ends := f.Stage == history.FaultUndoing && e.open[f.Name]
	if begins || ends {
		e.last[f.Name], e.open[f.Name] = f.Time, begins
	}
	e.mu.Unlock()

	switch {
	case begins:
		e.running.Go(func() { e.sampler.Sample(ctx) })
	case ends:
		ctx, cancel := context.WithTimeout(ctx, edgeLimit)
		defer cancel()
		e.sampler.Sample(ctx)
	}
}
