package load

import (
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// A part is one shape of a workload, and has a driver of its own.
type part struct {
	workload plan.Workload
	shape    plan.Shape
}

// parts lists those of the probe and of all workloads, with their shapes completed.
func (c Config) parts() (parts []part, err error) {
	workloads := c.Workloads
	if c.RealServers != nil && c.RealServers.Probe {
		workloads = append([]plan.Workload{probe(c.Duration)}, workloads...)
	}
	bytes := map[plan.Resource]float64{}
	for _, w := range workloads {
		if w.ViaAPI && c.RealServers == nil {
			return nil, fmt.Errorf("%s goes via the API, and there is no API server", titleOf(w))
		}
		for _, s := range w.Shapes {
			bytes[s.Resource] += bytesKept(s, w.End-w.Start)
			parts = append(parts, part{w, s})
		}
	}
	// objectsToList is the population of lists that would otherwise find nothing.
	const objectsToList = 1000
	shards := max(c.Shard.Count, 1)
	for i := range parts {
		s := &parts[i].shape
		if s.Lists && bytes[s.Resource] == 0 {
			s.Objects = (objectsToList + shards - 1) / shards
			bytes[s.Resource] = float64(s.Objects * s.Size)
		}
		s.ResourceBytes = bytes[s.Resource]
	}
	return parts, nil
}

// bytesKept estimates what a part that lasts for length will keep in its resource.
func bytesKept(s plan.Shape, length time.Duration) float64 {
	rate := s.Pace.Peak()
	if s.Pace.Max {
		// A guess at what etcd takes. It only bounds memory.
		rate = 10_000
	}
	if s.TTL > 0 {
		length = min(length, s.TTL)
	}
	return (float64(s.Objects) + s.Growth*rate*length.Seconds()) * float64(s.Size)
}

func (p part) cause(purpose history.Purpose) etcdclient.Cause {
	if p.workload.Probe {
		return etcdclient.Background
	}
	return etcdclient.Cause{Purpose: purpose, Workload: p.workload.Name}
}

// titleOf names a workload in a message.
func titleOf(w plan.Workload) string {
	if w.Probe {
		return "the probe of the API servers"
	}
	return fmt.Sprintf("workload %q", w.Name)
}

// probe stands for a person with kubectl, who reads a ConfigMap and writes it back.
// It has enough of them that a request which hangs for etcd's own 7 s holds up no other.
func probe(duration time.Duration) plan.Workload {
	const rate, count, size = 10, 100, 300
	objects, turn := plan.NewObjects(plan.ProbeName+"/probe-", count), 0
	next := func(time.Duration) plan.Operation {
		turn = (turn + 1) % count
		return plan.Operation{Kind: "apply", Object: &objects[turn], Size: size, Do: plan.GetAndUpdate}
	}
	return plan.Workload{
		Name: plan.ProbeName, End: duration, ViaAPI: true, Probe: true,
		Shapes:     []plan.Shape{{Resource: plan.ConfigMaps, Pace: pace.Steady(rate), Objects: count, Size: size}},
		NewPattern: func(plan.Env) plan.Pattern { return plan.Pattern{Population: plan.Creates(objects, size), Next: next} },
	}
}
