package report

import (
	"strings"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

var componentColumns = []column{
	{"Controller manager: restarts", "controller-manager.restarts"}, {"Its leaderships lost", "controller-manager.leaderships-lost"},
	{"Scheduler: restarts", "scheduler.restarts"}, {"Its leaderships lost", "scheduler.leaderships-lost"},
	{"API servers: restarts", "api.restarts"}, {"Nodes NotReady", "nodes-not-ready"},
}

var componentChanges = map[history.ComponentChange]string{
	history.ComponentExited: "exited", history.ComponentDeposed: "lost its leadership", history.ComponentNotReady: "went NotReady",
	history.ComponentBack: "was back", history.ComponentUnseen: "was lost from sight",
}

// mostComponentLines keeps a crash loop in a long run from filling the page.
const mostComponentLines = 100

// componentPart gives how Kubernetes' own components fared, and a line for each change.
func componentPart(r *results.Result) (counts *table, lines []string) {
	if r.ControlPlane == nil || !r.ControlPlane.Controllers {
		return nil, nil
	}
	rows := append([]row{{"the whole run", r.Metrics}}, duringFaults(r)...)
	for i, e := range r.ControlPlane.Components {
		if i == mostComponentLines {
			lines = append(lines, "The rest are in result.json.")
			break
		}
		who := string(e.Component) + " on " + e.Node
		if e.Component == history.ComponentNode {
			who = "the node " + e.Node
		}
		when := "At " + elapsed(e.Time)
		if e.Time < 0 {
			when = "Before the load"
		}
		lines = append(lines, strings.TrimSuffix(when+", "+who+" "+componentChanges[e.Change]+": "+e.Detail, ": "))
	}
	return metricTable("In Kubernetes", componentColumns, rows), lines
}
