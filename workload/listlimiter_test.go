package workload

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAWatcherInALineOfListsWaitsWhileTheLineMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lists, patience = 5, time.Second
		w := &watcher{limiter: &listLimiter{turns: make(chan struct{})}}
		go func() { _, _ = w.list(t.Context(), nil) }()
		go func() {
			for range lists {
				time.Sleep(patience / 2)
				w.limiter.finished.Add(1)
			}
		}()
		began := time.Now()
		if w.await(t.Context(), 1, patience) {
			t.Error("a watcher that never listed counts as having caught up")
		}
		if waited, want := time.Since(began), lists*patience/2+patience; waited < want || waited > want+patience/2 {
			t.Errorf("it gave up after %v, want %v", waited, want)
		}
	})
}
