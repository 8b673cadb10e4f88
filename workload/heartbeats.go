package workload

import (
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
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
	Rate     pace.Pace     `yaml:"rate" doc:"Renewals a second of all nodes together, in place of interval. With 0, interval sets the pace."`
	Clients  int           `yaml:"clients" min:"0" max:"10000" doc:"Renewals in flight, with rate: max."`
}

func (s *heartbeatSettings) validate(report func(field, problem string)) {
	if !s.Rate.Idle() || s.Clients > 0 {
		s.Rate.Validate(s.Clients, report)
		if peak := s.Rate.Peak(); peak > 0 && s.Grace <= s.interval() {
			report("rate", fmt.Sprintf("renews each node every %s at best, so every node would outlast its grace period of %s; raise rate or grace",
				units.FormatDuration(s.interval()), units.FormatDuration(s.Grace)))
		}
		return
	}
	if s.Grace <= s.Interval {
		report("interval", fmt.Sprintf("renews every %s, so every node would outlast its grace period of %s; shorten interval or raise grace",
			units.FormatDuration(s.Interval), units.FormatDuration(s.Grace)))
	}
	if s.shapes()[0].Pace.Peak() > pace.MaxRate {
		report("nodes", fmt.Sprintf("renews more than the limit of %d Leases a second; lower nodes or raise interval", pace.MaxRate))
	}
}

// interval is the shortest time that is planned between a node's renewals. A closed
// loop plans none.
func (s *heartbeatSettings) interval() time.Duration {
	if s.Rate.Max {
		return 0
	}
	if peak := s.Rate.Peak(); peak > 0 {
		const year = 365 * 24 * time.Hour
		return time.Duration(min(float64(s.Nodes)/peak*float64(time.Second), float64(year)))
	}
	return s.Interval
}

func (s *heartbeatSettings) shapes() []plan.Shape {
	rate := s.Rate
	if rate.Idle() {
		rate = pace.Steady(units.Rate(float64(s.Nodes) / s.Interval.Seconds()))
	}
	return []plan.Shape{{
		Resource: plan.Leases, Pace: rate, Clients: s.Clients, Objects: s.Nodes, Size: nodeLeaseSize,
		Heartbeat: renewal, Grace: s.Grace, Interval: s.interval(),
	}}
}

func (s heartbeatSettings) shard(d *divider) Settings {
	s.Nodes = d.some("nodes", s.Nodes)
	s.Rate, s.Clients = d.pace(s.Rate), d.some("clients", s.Clients)
	return &s
}

// plan has the kubelets take turns. A heartbeat is a guarded update of a Lease, with no read.
func (s *heartbeatSettings) plan(e plan.Env) plan.Pattern {
	leases := plan.NewObjects("kube-node-lease/"+e.Name+"-", e.Objects)
	turn := -1
	next := func(time.Duration) plan.Operation {
		turn = (turn + 1) % len(leases)
		return plan.Operation{Kind: renewal, Object: &leases[turn], Size: nodeLeaseSize, Do: plan.Update}
	}
	return plan.Pattern{Population: plan.Creates(leases, nodeLeaseSize), Next: next}
}
