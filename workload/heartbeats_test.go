package workload

import (
	"testing"
	"time"
)

func TestAHeartbeatRateReplacesTheInterval(t *testing.T) {
	for _, c := range []struct {
		name     string
		rate     Pace
		clients  int
		peak     float64
		interval time.Duration
		wrong    string
	}{
		{name: "no rate", peak: 10, interval: 10 * time.Second},
		{name: "a rate", rate: steady(50), peak: 50, interval: 2 * time.Second},
		{name: "max", rate: Pace{Max: true}, clients: 64},
		{name: "max without clients", rate: Pace{Max: true}, wrong: "rate"},
		{name: "clients without max", clients: 64, peak: 10, interval: 10 * time.Second, wrong: "clients"},
		{name: "slower than the grace period", rate: steady(1), peak: 1, interval: 100 * time.Second, wrong: "rate"},
	} {
		s := heartbeatSettings{Nodes: 100, Interval: 10 * time.Second, Grace: 50 * time.Second, Rate: c.rate, Clients: c.clients}
		var wrong string
		s.validate(func(field, _ string) { wrong += field })
		if shape := s.shape(); wrong != c.wrong || shape.pace.peak() != c.peak || shape.interval != c.interval || shape.clients != c.clients {
			t.Errorf("%s: got %+v, and a problem with %q", c.name, shape, wrong)
		}
	}
}
