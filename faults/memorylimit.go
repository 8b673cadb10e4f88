package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/units"
)

var memoryLimitType = Type{
	Name:     "memory-limit",
	Doc:      "Kills the member whenever its resident memory is above a limit, and starts it again, as a kubelet does.",
	Defaults: func() Settings { return &memoryLimit{Limit: 256 << 20, Backoff: time.Second} },
}

// memoryPoll is how long a member can be above its limit unseen.
const memoryPoll = 10 * time.Millisecond

type memoryLimit struct {
	Limit   units.Size    `yaml:"limit" min:"1MiB" doc:"The resident size above which the member is killed."`
	Backoff time.Duration `yaml:"backoff" min:"100ms" doc:"How long it then stays down."`
}

func (*memoryLimit) needs() Need { return NeedProcesses | NeedResidency }

// A reaper holds the members of one round to their limit.
type reaper struct {
	*memoryLimit
	members []string

	mu    sync.Mutex
	peak  int64
	kills map[string][]int64
}

func (s *memoryLimit) inject(_ context.Context, t *target, at site) (effect, error) {
	memory, ok := t.cluster.(Residency)
	if !ok {
		return effect{}, errors.New("this cluster's members' memory is not known")
	}
	r := &reaper{memoryLimit: s, members: at.members, kills: map[string][]int64{}}
	ctx, lift := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		ended <- together(at.members, func(_ int, member string) error { return r.watch(ctx, t, memory, member) })
	}()
	return effect{bite: awaiting(r.evidence), totals: r.evidence, undo: func(context.Context) error {
		lift()
		return <-ended
	}}, nil
}

// watch returns once ctx has ended and the member is started again.
func (r *reaper) watch(ctx context.Context, t *target, memory Residency, member string) error {
	for sleep.For(ctx, memoryPoll) {
		resident, err := memory.Resident(member)
		if err != nil || !r.exceeded(resident) {
			continue
		}
		acting, cancel := context.WithTimeout(context.Background(), actionLimit)
		down, err := silence(acting, t, []string{member}, killed)
		cancel()
		if err != nil {
			// It ended of something else first.
			continue
		}
		r.mu.Lock()
		r.kills[member] = append(r.kills[member], resident)
		r.mu.Unlock()
		sleep.For(ctx, r.Backoff)
		if err := down.undo(context.Background()); err != nil {
			return err
		}
	}
	return nil
}

func (r *reaper) exceeded(resident int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peak = max(r.peak, resident)
	return resident > int64(r.Limit)
}

// evidence takes one kill for enough, since which member outgrows a limit is chance.
func (r *reaper) evidence() (string, error) {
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
