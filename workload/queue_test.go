package workload

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestQueueOrdersEachObjectAndBoundsWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var started []string
		q := newQueue(2, func() func(*job) {
			return func(j *job) {
				mu.Lock()
				started = append(started, j.kind+"@"+time.Now().Format("5"))
				mu.Unlock()
				time.Sleep(time.Duration(j.size) * time.Second)
			}
		})
		a, b, c := new(object), new(object), new(object)
		jobs := []*job{
			{operation: operation{kind: "a1", object: a, size: 5}},
			{operation: operation{kind: "a2", object: a, size: 1}},
			{operation: operation{kind: "b", object: b, size: 1}},
			{operation: operation{kind: "c", object: c, size: 1}},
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
	for q.submit(&job{operation: operation{object: new(object)}}) {
		accepted++
	}
	close(release)
	q.close()
	if accepted != maxWaiting+1 || ran != accepted || len(q.last) != 0 {
		t.Errorf("accepted %d, ran %d, and still knows %d objects", accepted, ran, len(q.last))
	}
}
