package workload

import "time"

// shape is what the rest of the package needs to know of a part of a workload.
type shape struct {
	resource resource
	pace     Pace
	// clients is above zero for a closed loop.
	clients int
	// objects counts the starting population, and size is the largest value.
	objects int
	size    int
	// Where sizes differ widely, size is their mean and outlier the largest.
	largest int
	// historyValues counts the values that are in the history at the start.
	historyValues int
	// growth is the share of operations that add an object.
	growth float64
	// ttl is above zero if the objects expire.
	ttl          time.Duration
	leaseSharing leaseSharing
	// grace and interval are above zero if each object is a node's heartbeat.
	grace, interval time.Duration
	// lists says that each operation lists the resource. resourceBytes estimates
	// all that the workloads of the run will keep in that resource.
	lists         bool
	resourceBytes float64
	// Of its watchers, the first slow stop reading for stall at a time.
	watchers, slow int
	stall          time.Duration
	locks          int
}

// objectsToList is the population of a list storm that would otherwise find nothing.
const objectsToList = 1000

// shapesOf completes the shapes of parts that run together, in one of some shards.
func shapesOf(parts []part, duration time.Duration, shards int) []shape {
	shapes := make([]shape, len(parts))
	bytes := map[resource]float64{}
	for i, p := range parts {
		s := p.shape()
		rate, growing := s.pace.peak(), p.spec.end(duration)-p.spec.At
		if s.pace.Max {
			// A guess at what etcd takes. It only bounds memory.
			rate = 10_000
		}
		if s.ttl > 0 {
			growing = min(growing, s.ttl)
		}
		bytes[s.resource] += (float64(s.objects) + s.growth*rate*growing.Seconds()) * float64(s.size)
		shapes[i] = s
	}
	for i := range shapes {
		s := &shapes[i]
		if s.lists && bytes[s.resource] == 0 {
			s.objects = (objectsToList + shards - 1) / shards
			bytes[s.resource] = float64(s.objects * s.size)
		}
		s.resourceBytes = bytes[s.resource]
	}
	return shapes
}

// namespace is that of its objects, in a workload with the given name.
func (s shape) namespace(workload string) string {
	switch {
	case s.grace > 0:
		return "kube-node-lease"
	case s.locks > 0:
		return "kube-system"
	}
	return workload
}

// workers is how many of the workload's operations one API server has in flight
// at most. Large objects and long lists get fewer, to bound memory.
func (s shape) workers() int {
	if s.lists {
		return max(s.listers(), s.clients)
	}
	return max(min((64<<20)/s.size, 2048), 16, s.clients)
}

// listers is how many lists of the resource one API server has in flight at most.
func (s shape) listers() int {
	return int(min(max((256<<20)/max(s.resourceBytes, 1), 1), 256))
}
