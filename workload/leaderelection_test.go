package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// oneLock is a store of a single Lease object.
type oneLock struct {
	plan.Store
	mu       sync.Mutex
	revision int64
	owner    plan.Holder
}

func (l *oneLock) Claim(_ context.Context, o *plan.Object, _ int, h plan.Holder) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o.Revision.Load() != l.revision {
		return false, nil
	}
	l.revision, l.owner = l.revision+1, h
	o.Revision.Store(l.revision)
	return true, nil
}

func (l *oneLock) Get(_ context.Context, o *plan.Object) (plan.Holder, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.Revision.Store(l.revision)
	return l.owner, nil
}

// lostAnswers carries out claims, and reports that they failed.
type lostAnswers struct{ *oneLock }

func (l lostAnswers) Claim(ctx context.Context, o *plan.Object, size int, h plan.Holder) (bool, error) {
	mine := new(plan.Object)
	mine.Revision.Store(o.Revision.Load())
	_, _ = l.oneLock.Claim(ctx, mine, size, h)
	return false, errors.New("timed out")
}

// elect runs an election for two minutes of a fake clock. reach gives the store that
// a candidate has at a time, or nil if it has none.
func elect(t *testing.T, reach func(lock *oneLock, candidate int, now time.Duration) plan.Store) (changes []string, times []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		settings := leaderElectionType.Defaults().(*electionSettings)
		settings.Locks = 1
		p, lock, began := patternsOf(settings, 1)[0], new(oneLock), time.Now()
		for op := range p.Population {
			testutil.Must(t, op.Do(t.Context(), lock, op))
		}
		var actors sync.WaitGroup
		for i, act := range p.Actors {
			s := &plan.ActorEnv{Now: func() time.Duration { return time.Since(began) }}
			s.Wait = func(until time.Duration) bool { return until < 2*time.Minute && sleep.For(t.Context(), until-s.Now()) }
			s.Do = func(op plan.Operation, due, deadline time.Duration) (bool, bool) {
				if reached := reach(lock, i, due); reached != nil {
					return op.Do(t.Context(), reached, op) == nil, true
				}
				return false, s.Wait(due + deadline)
			}
			s.Announce = func(change history.Leadership) {
				lock.mu.Lock()
				defer lock.mu.Unlock()
				changes, times = append(changes, fmt.Sprint("first:", change.Candidate == 0, " lost:", change.Lost)), append(times, s.Now())
			}
			actors.Go(func() { act(s) })
		}
		actors.Wait()
	})
	return changes, times
}

func TestLeaderKeepsItsLock(t *testing.T) {
	for name, reach := range map[string]func(*oneLock, int, time.Duration) plan.Store{
		"in good times": func(lock *oneLock, _ int, _ time.Duration) plan.Store { return lock },
		"through a short outage": func(lock *oneLock, _ int, now time.Duration) plan.Store {
			if now > 20*time.Second && now < 26*time.Second {
				return nil
			}
			return lock
		},
		"after a renewal whose answer was lost": func(lock *oneLock, _ int, now time.Duration) plan.Store {
			if now > 20*time.Second && now < 23*time.Second {
				return lostAnswers{lock}
			}
			return lock
		},
	} {
		if changes, _ := elect(t, reach); len(changes) > 0 {
			t.Errorf("%s: %v", name, changes)
		}
	}
}

func TestCutOffLeaderLosesBeforeARivalTakesOver(t *testing.T) {
	changes, times := elect(t, func(lock *oneLock, candidate int, now time.Duration) plan.Store {
		if candidate == 0 && now > 20*time.Second {
			return nil
		}
		return lock
	})
	if want := []string{"first:true lost:true", "first:false lost:false"}; !slices.Equal(changes, want) {
		t.Fatalf("the changes are %v, want %v", changes, want)
	}
	// The last renewal is in the 2s before the cut.
	if lost, taken := times[0].Seconds(), times[1].Seconds(); lost < 30 || lost > 32 || taken < 33 || taken > 44 {
		t.Errorf("lost at %vs and taken at %vs", lost, taken)
	}
}
