package workload

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
)

func TestAHeartbeatRateReplacesTheInterval(t *testing.T) {
	for _, c := range []struct {
		name     string
		rate     pace.Pace
		clients  int
		peak     float64
		interval time.Duration
		wrong    string
	}{
		{name: "no rate", peak: 10, interval: 10 * time.Second},
		{name: "a rate", rate: pace.Steady(50), peak: 50, interval: 2 * time.Second},
		{name: "max", rate: pace.Pace{Max: true}, clients: 64},
		{name: "max without clients", rate: pace.Pace{Max: true}, wrong: "rate"},
		{name: "clients without max", clients: 64, peak: 10, interval: 10 * time.Second, wrong: "clients"},
		{name: "slower than the grace period", rate: pace.Steady(1), peak: 1, interval: 100 * time.Second, wrong: "rate"},
	} {
		s := heartbeatSettings{Nodes: 100, Interval: 10 * time.Second, Grace: 50 * time.Second, Rate: c.rate, Clients: c.clients}
		var wrong string
		s.validate(func(field, _ string) { wrong += field })
		if shape := s.shapes()[0]; wrong != c.wrong || shape.Pace.Peak() != c.peak || shape.Interval != c.interval || shape.Clients != c.clients {
			t.Errorf("%s: got %+v, and a problem with %q", c.name, shape, wrong)
		}
	}
}
