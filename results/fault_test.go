package results_test

import (
	"slices"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func TestDuringNarrowsToTheRounds(t *testing.T) {
	r := newRun(10 * s)
	r.fault("flap", 0, 2*s, 3*s, "m2")
	r.fault("flap", 1, 6*s, 7*s, "m1")
	r.steady(0, 2*s, ms, history.Completed)
	r.steady(2*s, 3*s, 5*ms, history.Completed)
	r.steady(3*s, 6*s, 9*ms, history.Completed)
	r.steady(6*s, 7*s, 0, history.Refused)
	r.steady(7*s, 10*s, ms, history.Completed)
	for second := range 11 {
		r.scrape(time.Duration(second)*s+ms, "m0", history.Metrics{CPUSeconds: new(float64(second * second))})
	}
	f := r.evaluate(t).Faults[0]
	want(t, f.Metrics, results.Metrics{
		"offered": 100, "throughput": 50, "error-rate": 0.5, "latency.max": 0.005, "unavailable": 1.001, "cpu": 5 + 13,
	})
	if *f.Start != 2 || *f.End != 7 || !f.Confirmed || len(f.Rounds) != 2 || !slices.Equal(f.Members, []string{"m1", "m2"}) {
		t.Errorf("got %+v", f)
	}
}

func TestFaultInTheWarmupHasNoLoadMetrics(t *testing.T) {
	r := newRun(10 * s)
	r.header.Warmup = 5 * s
	r.steady(0, 10*s, ms, history.Completed)
	r.fault("kill", 0, s, 2*s, "m1")
	wantAbsent(t, r.evaluate(t).Faults[0].Metrics, "errors", "operations", "throughput", "latency.max", "unavailable")
}

func TestShortFaultIsChargedItsWholeOutage(t *testing.T) {
	r := newRun(10 * s)
	r.fault("blip", 0, 2*s, 2*s+100*ms, "m0")
	r.op(2*s, 1500*ms, history.Completed)
	want(t, r.evaluate(t).Faults[0].Metrics, results.Metrics{"unavailable": 1.5, "recovery": 1.4})
}

// led adds a status of a member every 100 ms.
func (r *run) led(from, to time.Duration, member string, status history.Status) {
	for at := from; at < to; at += 100 * ms {
		r.status(at, member, status)
	}
}

// leaderKilled loses m0 from 2 s to 5 s. m1 leads from 3.2 s, and m0 has caught up at 5.6 s.
func leaderKilled() *run {
	r := newRun(10 * s)
	r.fault("kill", 0, 2*s, 5*s, "m0")
	r.steady(0, 2*s, 2*ms, history.Completed)
	r.op(2*s, 1200*ms, history.Completed)
	r.steady(3200*ms, 10*s, 2*ms, history.Completed)
	r.led(0, 2*s, "m0", history.Status{Leader: "m0", Term: 2, Applied: 10})
	r.led(0, 3*s, "m1", history.Status{Leader: "m0", Term: 2, Applied: 10})
	r.led(3*s, 3200*ms, "m1", history.Status{Term: 3, Applied: 10})
	r.led(3200*ms, 5100*ms, "m1", history.Status{Leader: "m1", Term: 3, Applied: 50})
	r.led(5100*ms, 10*s, "m1", history.Status{Leader: "m1", Term: 3, Applied: 90})
	r.led(5200*ms, 5600*ms, "m0", history.Status{Leader: "m1", Term: 3, Applied: 49})
	r.led(5600*ms, 10*s, "m0", history.Status{Leader: "m1", Term: 3, Applied: 50})
	return r
}

func TestRecoveryFromALeadersDeath(t *testing.T) {
	want(t, leaderKilled().evaluate(t).Faults[0].Metrics, results.Metrics{
		"failover": 1.2, "recovery": 0.002, "catch-up": 0.6, "leader-changes": 1, "unavailable": 1.2,
	})
}

func TestElectionIsNotChargedToAnotherFault(t *testing.T) {
	r := leaderKilled()
	r.fault("slow-follower", 0, s, 8*s, "m2")
	r.fault("short-pause", 0, 500*ms, 600*ms, "m0")
	for _, f := range r.evaluate(t).Faults[1:] {
		wantAbsent(t, f.Metrics, "failover")
	}
}

func TestRoundThatNeverRecoversHidesTheOthers(t *testing.T) {
	r := leaderKilled()
	r.header.Duration, r.header.Workloads[0].End, r.phases[1].Time = 20*s, 20*s, origin+20*s
	r.stage("kill", 1, 10*s, history.FaultStarting, "m1").Leader = "m1"
	r.stage("kill", 1, 10*s, history.FaultConfirmed, "m1")
	r.stage("kill", 1, 11*s, history.FaultEnded, "m1")
	r.steady(10*s, 20*s, ms, history.Refused)
	r.led(10*s, 20*s, "m0", history.Status{Term: 3, Applied: 90})
	wantAbsent(t, r.evaluate(t).Faults[0].Metrics, "failover", "recovery", "catch-up")
}

func TestRoundThatEndsWithTheLoadHidesNothing(t *testing.T) {
	r := leaderKilled()
	r.fault("kill", 1, 9*s, 10*s+ms, "m2")
	want(t, r.evaluate(t).Faults[0].Metrics, results.Metrics{"failover": 1.2, "recovery": 0.002, "catch-up": 0.6})
}
