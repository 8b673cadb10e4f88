package results_test

import (
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

func withControllers(duration time.Duration) *run {
	r := newRun(duration)
	r.controllers = true
	r.withAPI("").steady(0, duration, ms, history.Completed)
	return r
}

func (r *run) componentEvent(at time.Duration, c history.Component, change history.ComponentChange) {
	r.add(&history.ComponentEvent{Time: origin + at, Component: c, Node: "n", Change: change})
}

func TestComponentsAreCountedUpToTheEndOfTheHistory(t *testing.T) {
	r := withControllers(10 * time.Second)
	r.fault("down", 0, 2*time.Second, 6*time.Second, "m0")
	r.componentEvent(-time.Second, history.ComponentScheduler, history.ComponentExited)
	r.componentEvent(5*time.Second, history.ComponentControllerManager, history.ComponentDeposed)
	r.componentEvent(5*time.Second, history.ComponentControllerManager, history.ComponentExited)
	r.componentEvent(7*time.Second, history.ComponentControllerManager, history.ComponentBack)
	r.componentEvent(10*time.Second+ms, history.ComponentControllerManager, history.ComponentExited)
	got := r.evaluate(t)
	want(t, got.Metrics, results.Metrics{
		"controller-manager.restarts": 2, "controller-manager.leaderships-lost": 1, "scheduler.restarts": 0, "scheduler.leaderships-lost": 0, "api.restarts": 0,
	})
	want(t, got.Faults[0].Metrics, results.Metrics{"controller-manager.restarts": 1, "controller-manager.leaderships-lost": 1})
	if events := got.ControlPlane.Components; len(events) != 5 || events[1].Time != 5 {
		t.Errorf("the events are %+v", events)
	}
}

func TestComponentsThatCouldNotHaveBeenSeenToFailHaveNoCount(t *testing.T) {
	wantAbsent(t, withControllers(10*time.Second).evaluate(t).Metrics, "nodes-not-ready")
	want(t, withControllers(time.Minute).evaluate(t).Metrics, results.Metrics{"nodes-not-ready": 0})

	short := withControllers(10 * time.Second)
	short.componentEvent(time.Second, history.ComponentNode, history.ComponentNotReady)
	want(t, short.evaluate(t).Metrics, results.Metrics{"nodes-not-ready": 1})

	blind := withControllers(time.Minute)
	blind.componentEvent(time.Minute, history.ComponentNode, history.ComponentUnseen)
	blind.componentEvent(time.Second, history.ComponentScheduler, history.ComponentUnseen)
	wantAbsent(t, blind.evaluate(t).Metrics, "nodes-not-ready", "scheduler.restarts", "scheduler.leaderships-lost")

	bare := newRun(time.Minute).withAPI("")
	bare.steady(0, time.Minute, ms, history.Completed)
	wantAbsent(t, bare.evaluate(t).Metrics, "nodes-not-ready", "api.restarts", "scheduler.restarts")
}
