package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

const (
	statusInterval  = 180 * time.Millisecond
	metricsInterval = time.Second
	// For nudgeSpan after a nudge, the status is read every nudgedInterval.
	nudgedInterval = 25 * time.Millisecond
	nudgeSpan      = 5 * time.Second
	// sampleTimeout is how long a member gets to answer one request.
	sampleTimeout = 3 * time.Second
)

// Sampler appends what each member says of itself to a history. A member that
// does not answer has no sample, and does not delay the samples of the others.
type Sampler struct {
	source Source
	rec    history.Recorder

	mu sync.Mutex
	// members only grows, since one that leaves may come back under its name.
	members []*sampled
}

// sampled is one member's state in a Sampler.
type sampled struct {
	name   string
	nudged chan struct{}
	// One request of each kind is under way at a time. If two overtook each
	// other, a counter would seem to fall, as it does after a restart.
	statusTurn, metricsTurn chan struct{}
}

// NewSampler returns a sampler of the source, which is usually a Cluster.
func NewSampler(source Source, rec history.Recorder) *Sampler {
	s := &Sampler{source: source, rec: rec}
	s.follow()
	return s
}

// follow takes in the members that have joined, and returns all.
func (s *Sampler) follow() []*sampled {
	current := s.source.Members()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range current {
		if slices.ContainsFunc(s.members, func(known *sampled) bool { return known.name == m.Name }) {
			continue
		}
		s.members = append(s.members, &sampled{
			name:        m.Name,
			nudged:      make(chan struct{}, 1),
			statusTurn:  make(chan struct{}, 1),
			metricsTurn: make(chan struct{}, 1),
		})
	}
	return s.members
}

// Run samples at intervals until ctx is cancelled. It appends nothing once it
// has returned.
func (s *Sampler) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for polled := 0; ctx.Err() == nil; {
		for _, m := range s.follow()[polled:] {
			wg.Go(func() { s.pollStatus(ctx, m) })
			wg.Go(func() { s.pollMetrics(ctx, m) })
			polled++
		}
		sleep.For(ctx, statusInterval)
	}
	wg.Wait()
}

// Sample reads the status and metrics of every member now. It returns once each
// has answered, or has had three seconds to.
func (s *Sampler) Sample(ctx context.Context) {
	var wg sync.WaitGroup
	for _, m := range s.follow() {
		wg.Go(func() { s.status(ctx, m) })
		wg.Go(func() { s.metrics(ctx, m) })
	}
	wg.Wait()
}

// Nudge makes Run read each status at once, and often for the next few seconds,
// so that the times of an election and of a catch-up are sharp. It never blocks
// and appends nothing itself, so a Recorder may call it from Append.
func (s *Sampler) Nudge() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.members {
		select {
		case m.nudged <- struct{}{}:
		default:
		}
	}
}

func (s *Sampler) pollStatus(ctx context.Context, m *sampled) {
	var nudgedUntil time.Time
	for ctx.Err() == nil {
		interval := statusInterval
		if time.Now().Before(nudgedUntil) {
			interval = nudgedInterval
		}
		next := time.After(interval)
		s.status(ctx, m)
		select {
		case <-ctx.Done():
		case <-next:
		case <-m.nudged:
			nudgedUntil = time.Now().Add(nudgeSpan)
		}
	}
}

func (s *Sampler) pollMetrics(ctx context.Context, m *sampled) {
	for tick := time.Tick(metricsInterval); ctx.Err() == nil; {
		s.metrics(ctx, m)
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

func (s *Sampler) status(ctx context.Context, m *sampled) {
	inTurn(ctx, m.statusTurn, func(ctx context.Context) {
		if status, err := s.source.Status(ctx, m.name); err == nil {
			s.rec.Append(&history.Sample{Time: s.rec.Now(), Member: m.name, Status: status})
		}
	})
}

func (s *Sampler) metrics(ctx context.Context, m *sampled) {
	inTurn(ctx, m.metricsTurn, func(ctx context.Context) {
		if metrics, err := s.source.Metrics(ctx, m.name); err == nil {
			s.rec.Append(&history.Sample{Time: s.rec.Now(), Member: m.name, Metrics: metrics})
		}
	})
}

// inTurn calls ask once the turn is free. The wait counts against sampleTimeout.
func inTurn(ctx context.Context, turn chan struct{}, ask func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	select {
	case turn <- struct{}{}:
		ask(ctx)
		<-turn
	case <-ctx.Done():
	}
}
