package results

import (
	"cmp"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// ComponentEvent is something that befell a part of Kubernetes itself.
type ComponentEvent struct {
	// Time is in seconds since the load began.
	Time      float64                 `json:"time"`
	Component history.Component       `json:"component"`
	Node      string                  `json:"node"`
	Change    history.ComponentChange `json:"change"`
	Detail    string                  `json:"detail,omitempty"`
}

// nodeGrace is how long the controller manager waits for a node's heartbeat.
const nodeGrace = 50 * time.Second

var componentCounts = []struct {
	metric, doc string
	component   history.Component
	change      history.ComponentChange
}{
	{"api.restarts", "times that an API server exited", history.ComponentAPIServer, history.ComponentExited},
	{"controller-manager.restarts", "times that a controller manager exited", history.ComponentControllerManager, history.ComponentExited},
	{"controller-manager.leaderships-lost", "times that the one that led lost its lock or exited", history.ComponentControllerManager, history.ComponentDeposed},
	{"scheduler.restarts", "times that a scheduler exited", history.ComponentScheduler, history.ComponentExited},
	{"scheduler.leaderships-lost", "times that the one that led lost its lock or exited", history.ComponentScheduler, history.ComponentDeposed},
	{"nodes-not-ready", "times that a node of the cluster went NotReady; absent if none did in less than 50s", history.ComponentNode, history.ComponentNotReady},
}

func metricsOfComponents() (metrics []Metric) {
	for _, c := range componentCounts {
		metrics = append(metrics, Metric{Name: c.metric, Unit: Count, ByFault: true, Doc: "On kind, " + c.doc})
	}
	return metrics
}

// reportComponents counts the changes in one of t.windows. The whole run's go on past
// the load, since a component gives up only some time after etcd has failed it.
func (t *traffic) reportComponents(m Metrics, index int) {
	line, w := t.timeline, t.windows[index]
	if line.controlPlane == nil || !line.controlPlane.Controllers || len(w) == 0 {
		return
	}
	observed := w.length()
	if index == wholeRun {
		w = window{{line.measured.start, line.last + 1}}
	}
	for _, c := range componentCounts {
		count, complete := 0, c.component != history.ComponentNode || observed >= nodeGrace
		for _, e := range line.components {
			switch {
			case e.Component != c.component:
			case e.Change == history.ComponentUnseen:
				complete = false
			case e.Change == c.change && w.contains(e.Time):
				count++
			}
		}
		if count > 0 || complete {
			m[c.metric] = float64(count)
		}
	}
}

func (t *timeline) componentEvents() (events []ComponentEvent) {
	if !t.reached(history.PhaseLoad) {
		return nil
	}
	for _, e := range t.components {
		events = append(events, ComponentEvent{t.seconds(e.Time), e.Component, e.Node, e.Change, e.Detail})
	}
	slices.SortStableFunc(events, func(a, b ComponentEvent) int { return cmp.Compare(a.Time, b.Time) })
	return events
}
