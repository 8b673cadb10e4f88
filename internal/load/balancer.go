package load

import (
	"sync"
	"sync/atomic"
	"time"
)

// health is what an API server has learnt of etcd from its own requests. It knows
// nothing of the faults that were planned.
type health struct {
	// failingSince is a time on the history's clock, or zero while all is well.
	failingSince atomic.Int64

	mu          sync.Mutex
	lastFailure time.Duration
}

func (h *health) failed(now time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastFailure = now
	h.failingSince.CompareAndSwap(0, int64(now))
}

// checked notes how a health check went. A success that was sent before the last
// failure says nothing of the time since.
func (h *health) checked(passed bool, sent, answered time.Duration) {
	if !passed {
		h.failed(answered)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if sent >= h.lastFailure {
		h.failingSince.Store(0)
	}
}

// A balancer picks the API server for an object's client, as a load balancer does.
type balancer struct {
	servers []*health
	// delay is how long a server fails before the others take its clients.
	delay time.Duration
}

// pick returns the index of the object's usual server, unless that one is out and
// another is not.
func (b balancer) pick(object int64, now time.Duration) int {
	count := int64(len(b.servers))
	home := int(object % count)
	if !b.out(home, now) {
		return home
	}
	others := make([]int, 0, 8)
	for i := range b.servers {
		if !b.out(i, now) {
			others = append(others, i)
		}
	}
	if len(others) == 0 {
		return home
	}
	return others[object/count%int64(len(others))]
}

func (b balancer) out(server int, now time.Duration) bool {
	since := time.Duration(b.servers[server].failingSince.Load())
	return since != 0 && now-since >= b.delay
}
