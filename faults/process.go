package faults

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/units"
)

var killType = Type{
	Name:     "kill",
	Doc:      "Ends the member's process with SIGKILL, and starts it again on the same data afterwards.",
	Defaults: func() Settings { return &kill{} },
}

type kill struct{ alwaysValid }

func (*kill) profile() profile { return profile{needs: control.CanKill} }

func (*kill) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	return t.Hold(ctx, at.Members, inject.Killed)
}

// kill takes no context, since an interrupt must not leave a member in doubt.
func (t *target) kill(member string) (inject.Effect, error) {
	ctx, cancel := context.WithTimeout(context.Background(), inject.ActionTimeout)
	defer cancel()
	return t.Hold(ctx, []string{member}, inject.Killed)
}

var pauseType = Type{
	Name:     "pause",
	Doc:      "Freezes the member's process with SIGSTOP. Its connections stay open and silent.",
	Traits:   Traits{HangsMember: true},
	Defaults: func() Settings { return &pause{} },
}

type pause struct{ alwaysValid }

func (*pause) profile() profile { return profile{needs: control.CanKill} }

func (*pause) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	return t.Hold(ctx, at.Members, inject.Paused)
}

var stopType = Type{
	Name:     "stop",
	Doc:      "Shuts the member down with SIGTERM, as for an upgrade, and starts it again afterwards. A leader hands over first.",
	Defaults: func() Settings { return &stop{} },
}

type stop struct{ alwaysValid }

func (*stop) profile() profile { return profile{needs: control.CanKill | control.CanShutDown} }

func (*stop) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	e, err := t.Hold(ctx, at.Members, inject.Stopped)
	e.Gradual = true
	return e, err
}

var slowCPUType = Type{
	Name:     "slow-cpu",
	Doc:      "Lets the member run for only a share of each 100ms, as a tight CPU limit or a noisy neighbour does.",
	Defaults: func() Settings { return &slowCPU{Share: 0.2} },
}

type slowCPU struct {
	alwaysValid
	Share units.Ratio `yaml:"share" min:"1%" max:"95%" doc:"The share of the time in which the member may run."`
}

func (*slowCPU) profile() profile { return profile{needs: control.CanThrottle} }

func (s *slowCPU) inject(_ context.Context, t *target, at inject.Round) (inject.Effect, error) {
	var throttles []control.Throttle
	held := func() (string, error) {
		var evidence []string
		for i, throttle := range throttles {
			times, total := throttle.Held()
			if times == 0 {
				return "", fmt.Errorf("%s was never seen to stop", at.Members[i])
			}
			evidence = append(evidence, fmt.Sprintf("%s: stopped %d times, for %s in all", at.Members[i], times, total.Round(time.Millisecond)))
		}
		return strings.Join(evidence, "; "), nil
	}
	e := inject.Effect{Confirm: inject.Poll(held), Totals: held, Undo: func(context.Context) error {
		for _, throttle := range throttles {
			throttle.Lift()
		}
		return nil
	}}
	for _, member := range at.Members {
		throttle, err := t.throttler.Throttle(member, float64(s.Share))
		if err != nil {
			return e, fmt.Errorf("%s: %w", member, err)
		}
		throttles = append(throttles, throttle)
	}
	return e, nil
}

var memoryLimitType = Type{
	Name:     "memory-limit",
	Doc:      "Kills the member whenever its resident memory is above a limit, and starts it again, as a kubelet does.",
	Defaults: func() Settings { return &memoryLimit{Limit: 256 << 20, Backoff: time.Second} },
}

// memoryPoll is how long a member can be above its limit unseen.
const memoryPoll = 10 * time.Millisecond

type memoryLimit struct {
	alwaysValid
	Limit   units.Size    `yaml:"limit" min:"1MiB" doc:"The resident size above which the member is killed."`
	Backoff time.Duration `yaml:"backoff" min:"100ms" doc:"How long it then stays down."`
}

func (*memoryLimit) profile() profile { return profile{needs: control.CanKill | control.CanReadMemory} }

// A memoryLimiter holds the members of one round to their limit.
type memoryLimiter struct {
	*memoryLimit
	members []string

	mu    sync.Mutex
	peak  int64
	kills map[string][]int64
}

func (s *memoryLimit) inject(_ context.Context, t *target, at inject.Round) (inject.Effect, error) {
	r := &memoryLimiter{memoryLimit: s, members: at.Members, kills: map[string][]int64{}}
	undo := untilUndone(func(ctx context.Context) error {
		return inject.ForEach(at.Members, func(_ int, member string) error { return r.watch(ctx, t, member) })
	})
	return inject.Effect{Confirm: inject.Poll(r.evidence), Totals: r.evidence, Undo: undo}, nil
}

// untilUndone starts work, whose context the undo ends. The undo then waits for its error.
func untilUndone(work func(context.Context) error) (undo func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var working errgroup.Group
	working.Go(func() error { return work(ctx) })
	return func(context.Context) error {
		cancel()
		return working.Wait()
	}
}

// watch returns once ctx has ended and the member is started again.
func (r *memoryLimiter) watch(ctx context.Context, t *target, member string) error {
	for sleep.For(ctx, memoryPoll) {
		resident, err := t.memory.Resident(member)
		if err != nil || !r.exceeded(resident) {
			continue
		}
		down, err := t.kill(member)
		if err != nil {
			// It ended of something else first.
			continue
		}
		r.mu.Lock()
		r.kills[member] = append(r.kills[member], resident)
		r.mu.Unlock()
		sleep.For(ctx, r.Backoff)
		if err := down.Undo(context.Background()); err != nil {
			return err
		}
	}
	return nil
}

func (r *memoryLimiter) exceeded(resident int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peak = max(r.peak, resident)
	return resident > int64(r.Limit)
}

// evidence takes one kill for enough, since which member outgrows a limit is chance.
func (r *memoryLimiter) evidence() (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var evidence []string
	for _, member := range r.members {
		if kills := r.kills[member]; len(kills) > 0 {
			evidence = append(evidence, fmt.Sprintf("%s: killed at %dMiB resident (kills: %d)", member, kills[0]>>20, len(kills)))
		}
	}
	if evidence == nil {
		return "", fmt.Errorf("memory peaked at %dMiB, within the limit of %s; to show that it stays there, expect a max on memory.max instead",
			r.peak>>20, r.Limit)
	}
	return strings.Join(evidence, "; "), nil
}
