package workload

import (
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

var leaseHeartbeatsType = Type{
	Name: "lease-heartbeats",
	Doc:  "Kubelets that each renew a Lease object, spread evenly over the interval.",
	Defaults: func() Settings {
		return &heartbeatSettings{Nodes: 100, Interval: 10 * time.Second, Grace: 50 * time.Second}
	},
}

const (
	nodeLeaseSize = 466
	renewal       = "renew"
)

type heartbeatSettings struct {
	Nodes    int           `yaml:"nodes" min:"1" max:"1000000" doc:"How many nodes there are."`
	Interval time.Duration `yaml:"interval" min:"10ms" max:"24h" doc:"The time between a node's renewals."`
	Grace    time.Duration `yaml:"grace" min:"10ms" max:"24h" doc:"How long a node may go without a renewal, as the controller manager's --node-monitor-grace-period."`
	Rate     Pace          `yaml:"rate" doc:"Renewals a second of all nodes together, in place of interval. With 0, interval sets the pace."`
	Clients  int           `yaml:"clients" min:"0" max:"10000" doc:"Renewals in flight, with rate: max."`
}

func (s *heartbeatSettings) validate(report func(field, problem string)) {
	if !s.Rate.idle() || s.Clients > 0 {
		s.Rate.validate(s.Clients, report)
		if peak := s.Rate.peak(); peak > 0 && s.Grace <= s.interval() {
			report("rate", fmt.Sprintf("renews each node every %s at best, so every node would outlast its grace period of %s; raise rate or grace",
				units.FormatDuration(s.interval()), units.FormatDuration(s.Grace)))
		}
		return
	}
	if s.Grace <= s.Interval {
		report("interval", fmt.Sprintf("renews every %s, so every node would outlast its grace period of %s; shorten interval or raise grace",
			units.FormatDuration(s.Interval), units.FormatDuration(s.Grace)))
	}
	if s.shape().pace.peak() > maxRate {
		report("nodes", fmt.Sprintf("renews more than the limit of %d Leases a second; lower nodes or raise interval", maxRate))
	}
}

// interval is the shortest time that is planned between a node's renewals. A closed
// loop plans none.
func (s *heartbeatSettings) interval() time.Duration {
	if s.Rate.Max {
		return 0
	}
	if peak := s.Rate.peak(); peak > 0 {
		const year = 365 * 24 * time.Hour
		return time.Duration(min(float64(s.Nodes)/peak*float64(time.Second), float64(year)))
	}
	return s.Interval
}

func (s *heartbeatSettings) shape() shape {
	pace := s.Rate
	if pace.idle() {
		pace = steady(units.Rate(float64(s.Nodes) / s.Interval.Seconds()))
	}
	return shape{
		resource: leaseObjects, pace: pace, clients: s.Clients, objects: s.Nodes, size: nodeLeaseSize,
		grace: s.Grace, interval: s.interval(),
	}
}

type heartbeats struct {
	plainObjects
	turn int
}

func (s *heartbeatSettings) plan(p env) pattern {
	h := &heartbeats{plainObjects: newPlainObjects(p, nodeLeaseSize)}
	for i := range h.objects {
		h.objects[i].name = fmt.Sprintf("kube-node-lease/%s-%d", p.name, i)
	}
	return h
}

// next is one kubelet's heartbeat: a guarded update of its Lease, with no read.
func (h *heartbeats) next() operation {
	lease := &h.objects[h.turn]
	h.turn = (h.turn + 1) % len(h.objects)
	return operation{kind: renewal, object: lease, size: nodeLeaseSize, do: update}
}
