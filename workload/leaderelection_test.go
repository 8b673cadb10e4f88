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
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

// oneLock is a store of a single Lease object.
type oneLock struct {
	store
	mu       sync.Mutex
	revision int64
	owner    holder
}

func (l *oneLock) claim(_ context.Context, o *object, _ int, h holder) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o.revision.Load() != l.revision {
		return false, nil
	}
	l.revision, l.owner = l.revision+1, h
	o.revision.Store(l.revision)
	return true, nil
}

func (l *oneLock) holder(_ context.Context, o *object) (holder, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.revision.Store(l.revision)
	return l.owner, nil
}

// lostAnswers carries out claims, and reports that they failed.
type lostAnswers struct{ *oneLock }

func (l lostAnswers) claim(ctx context.Context, o *object, size int, h holder) (bool, error) {
	mine := new(object)
	mine.revision.Store(o.revision.Load())
	_, _ = l.oneLock.claim(ctx, mine, size, h)
	return false, errors.New("timed out")
}

// elect runs an election for two minutes of a fake clock. reach gives the store that
// a candidate has at a time, or nil if it has none.
func elect(t *testing.T, reach func(lock *oneLock, candidate int, now time.Duration) store) (changes []string, times []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		settings := leaderElectionType.Defaults().(*electionSettings)
		settings.Locks = 1
		p, lock, began := newPattern(Spec{Settings: settings}.parts()[0], 1, 1).(cast), new(oneLock), time.Now()
		for op := range p.population() {
			testutil.Must(t, op.do(t.Context(), lock, op))
		}
		var actors sync.WaitGroup
		for i, act := range p.actors() {
			s := &actorEnv{now: func() time.Duration { return time.Since(began) }}
			s.wait = func(until time.Duration) bool { return until < 2*time.Minute && sleep.For(t.Context(), until-s.now()) }
			s.do = func(op operation, due, deadline time.Duration) (bool, bool) {
				if reached := reach(lock, i, due); reached != nil {
					return op.do(t.Context(), reached, op) == nil, true
				}
				return false, s.wait(due + deadline)
			}
			s.announce = func(change history.Leadership) {
				lock.mu.Lock()
				defer lock.mu.Unlock()
				changes, times = append(changes, fmt.Sprint("first:", change.Candidate == 0, " lost:", change.Lost)), append(times, s.now())
			}
			actors.Go(func() { act(s) })
		}
		actors.Wait()
	})
	return changes, times
}

func TestLeaderKeepsItsLock(t *testing.T) {
	for name, reach := range map[string]func(*oneLock, int, time.Duration) store{
		"in good times": func(lock *oneLock, _ int, _ time.Duration) store { return lock },
		"through a short outage": func(lock *oneLock, _ int, now time.Duration) store {
			if now > 20*time.Second && now < 26*time.Second {
				return nil
			}
			return lock
		},
		"after a renewal whose answer was lost": func(lock *oneLock, _ int, now time.Duration) store {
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
	changes, times := elect(t, func(lock *oneLock, candidate int, now time.Duration) store {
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
