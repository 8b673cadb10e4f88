package render

import (
	"cmp"
	"fmt"

	"github.com/etcdbench/etcdbench/results"
)

// componentSentence says how Kubernetes' own components fared, and is empty without any.
func componentSentence(r *results.Result) string {
	if !r.ControlPlane.Controllers {
		return ""
	}
	fared := func(component string) string {
		restarts := counted(r.Metrics, component+".restarts", "restart", "")
		lost := counted(r.Metrics, component+".leaderships-lost", "leadership", " lost")
		return cmp.Or(joined(restarts, lost), "not known")
	}
	nodes := counted(r.Metrics, "nodes-not-ready", "node", " went NotReady.")
	return fmt.Sprintf("Controller manager: %s. Scheduler: %s. API servers: %s. %s",
		fared("controller-manager"), fared("scheduler"), fared("api"),
		cmp.Or(nodes, "No node was seen to go NotReady, which takes 50s."))
}
