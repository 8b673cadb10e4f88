package load

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

func TestQueueOrdersEachObjectAndBoundsWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var started []string
		q := newQueue(2, func() func(*job) {
			return func(j *job) {
				mu.Lock()
				started = append(started, j.Kind+"@"+time.Now().Format("5"))
				mu.Unlock()
				time.Sleep(time.Duration(j.Size) * time.Second)
			}
		})
		a, b, c := new(plan.Object), new(plan.Object), new(plan.Object)
		jobs := []*job{
			{Operation: plan.Operation{Kind: "a1", Object: a, Size: 5}},
			{Operation: plan.Operation{Kind: "a2", Object: a, Size: 1}},
			{Operation: plan.Operation{Kind: "b", Object: b, Size: 1}},
			{Operation: plan.Operation{Kind: "c", Object: c, Size: 1}},
		}
		var queued []bool
		for _, j := range jobs {
			q.submit(j)
			synctest.Wait()
			queued = append(queued, j.queued)
		}
		q.close()
		if want := []string{"a1@0", "b@0", "c@1", "a2@5"}; !slices.Equal(started, want) {
			t.Errorf("the jobs started as %v, want %v", started, want)
		}
		if want := []bool{false, true, false, true}; !slices.Equal(queued, want) {
			t.Errorf("queued: %v, want %v", queued, want)
		}
	})
}

func TestFullQueueRefuses(t *testing.T) {
	release, ran := make(chan struct{}), 0
	q := newQueue(1, func() func(*job) {
		return func(*job) {
			<-release
			ran++
		}
	})
	accepted := 0
	for q.submit(&job{Operation: plan.Operation{Object: new(plan.Object)}}) {
		accepted++
	}
	close(release)
	q.close()
	if accepted != plan.MaxWaiting+1 || ran != accepted || len(q.last) != 0 {
		t.Errorf("accepted %d, ran %d, and still knows %d objects", accepted, ran, len(q.last))
	}
}

func TestASharedDeadlineIsNeverEarlyAndHardlyLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := deadlines{parent: t.Context()}
		contexts := map[context.Context]bool{}
		for _, timeout := range []time.Duration{plan.WriteDeadline, plan.WriteDeadline, plan.ReadDeadline, plan.WriteDeadline, sharedFrom, time.Second} {
			time.Sleep(time.Millisecond)
			ctx, release := d.after(timeout)
			defer release()
			contexts[ctx] = true
			at, _ := ctx.Deadline()
			if late := time.Until(at) - timeout; late < 0 || late > timeout/1000 {
				t.Errorf("a timeout of %v is late by %v", timeout, late)
			}
		}
		if len(contexts) != 5 {
			t.Errorf("got %d contexts, want the first two operations alone to share one", len(contexts))
		}
	})
}

func TestASharedDeadlineLastsWhileItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := deadlines{parent: t.Context()}
		_, releaseFirst := d.after(plan.WriteDeadline)
		waiting, releaseWaiting := d.after(plan.WriteDeadline)
		defer releaseWaiting()
		releaseFirst()
		time.Sleep(time.Second)
		finished, releaseFinished := d.after(plan.WriteDeadline)
		releaseFinished()
		time.Sleep(time.Second)
		_, releaseLast := d.after(plan.WriteDeadline)
		releaseLast()
		if finished.Err() == nil {
			t.Error("a context that nobody can use again keeps its timer")
		}
		if <-waiting.Done(); !errors.Is(waiting.Err(), context.DeadlineExceeded) {
			t.Errorf("a waiting operation ended with %v", waiting.Err())
		}
	})
}
