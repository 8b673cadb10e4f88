package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// apiSentences says what users of the real API servers felt, and is empty without any.
func apiSentences(r *results.Result) []string {
	c := r.ControlPlane
	if c == nil || len(r.Series) == 0 {
		return nil
	}
	sentences := []string{
		fmt.Sprintf("Through %s of Kubernetes %s: %s.", words.Count(len(c.Servers), "API server"), c.Version, felt(r.Metrics)),
		statusSentence(r.Metrics),
	}
	if len(c.ProbeErrors) > 0 {
		commonest, failed := c.ProbeErrors[0], results.Count.Format(float64(c.FailedProbes))+" failed"
		if commonest.Count < c.FailedProbes {
			failed += ", " + results.Count.Format(float64(commonest.Count)) + " of them"
		}
		sentences = append(sentences, fmt.Sprintf("Of %s, %s with: %s.", words.Count(float64(c.Probes), "probe"), failed, strings.TrimSuffix(commonest.Message, ".")))
	}
	sentences = append(sentences, componentSentence(r))
	// Probes write no events, so they go on succeeding while that cluster is down.
	if e := r.Events; e != nil {
		if _, measured := e.Metrics["api.error-rate"]; measured {
			sentences = append(sentences, "For events, on their own cluster: "+felt(e.Metrics)+".", statusSentence(e.Metrics))
		} else {
			sentences = append(sentences, "This leaves out events, since none went through the API.")
		}
	}
	return slices.DeleteFunc(sentences, func(s string) bool { return s == "" })
}

func felt(m results.Metrics) string {
	if _, measured := m["api.error-rate"]; !measured {
		return "nothing was measured"
	}
	paused := phrase(m, "api.unavailable", results.Seconds, "writes paused for at most %s")
	if total := m["api.unavailable.total"]; total >= m["api.unavailable"]+notableWait {
		paused += ", and " + results.Seconds.Format(total) + " in all"
	}
	if m["api.unavailable.total"] > 0 {
		paused += phrase(m, "api.ready-but-failing", results.Seconds, ", of which /readyz said ok for %s")
	}
	return joined(
		phrase(m, "api.latency.p50", results.Seconds, "latency p50 %s")+phrase(m, "api.latency.p99", results.Seconds, ", p99 %s"),
		phrase(m, "api.error-rate", results.Ratio, "errors %s"), paused,
	)
}

func statusSentence(m results.Metrics) string {
	var counts []string
	for _, metric := range results.Catalog() {
		if status, found := strings.CutPrefix(metric.Name, "api.status."); found && m[metric.Name] > 0 {
			counts = append(counts, status+" ("+results.Count.Format(m[metric.Name])+")")
		}
	}
	if len(counts) == 0 {
		return ""
	}
	return "Error statuses: " + strings.Join(counts, ", ") + "."
}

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
