package load

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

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
