package render

import (
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

// componentSentence says how Kubernetes' own components fared, and is empty without any.
func componentSentence(r *results.Result) string {
	if !r.ControlPlane.Controllers {
		return ""
	}
	m := r.Metrics
	count := func(metric, noun, ending string) string {
		if n, seen := m[metric]; seen {
			return words.Count(n, noun) + ending
		}
		return ""
	}
	var sentence strings.Builder
	for _, part := range []struct{ name, figures string }{
		{"Controller manager", joined(count("controller-manager.restarts", "restart", ""), count("controller-manager.leaderships-lost", "leadership", " lost"))},
		{"Scheduler", joined(count("scheduler.restarts", "restart", ""), count("scheduler.leaderships-lost", "leadership", " lost"))},
		{"API servers", count("api.restarts", "restart", "")},
	} {
		if part.figures == "" {
			part.figures = "not known"
		}
		sentence.WriteString(part.name + ": " + part.figures + ". ")
	}
	if nodes := count("nodes-not-ready", "node", " went NotReady."); nodes != "" {
		return sentence.String() + nodes
	}
	return sentence.String() + "No node was seen to go NotReady, which takes 50s."
}
