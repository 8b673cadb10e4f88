package render

import (
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/results"
)

// NotExamined has a sentence for each thing of which the run says nothing, unless that is
// among the reasons for its outcome.
func NotExamined(r *results.Result) (sentences []string) {
	// What was left out for the same reason shares a sentence.
	var reasons []string
	names := map[string][]string{}
	add := func(name, why string) {
		if names[why] == nil {
			reasons = append(reasons, why)
		}
		names[why] = append(names[why], name)
	}
	for _, p := range r.Consistency.Properties {
		excused := slices.ContainsFunc(r.Consistency.Excused, func(v checker.Violation) bool { return v.Property == p.Property })
		if p.Verdict == checker.Skipped && !excused {
			add(string(p.Property), p.Detail)
		}
		for _, part := range p.NotExamined {
			add(string(p.Property), "without "+part)
		}
	}
	for _, f := range r.UnjudgedFindings {
		add("finding."+string(f.ID), f.Why)
	}
	for _, why := range reasons {
		sentences = append(sentences, strings.Join(names[why], ", ")+": "+strings.TrimSuffix(why, ".")+".")
	}
	if r.Events != nil && len(r.Expectations) > 0 && len(r.Events.Expectations) == 0 {
		sentences = append(sentences, "The events cluster's figures: no expectation has cluster: events.")
	}
	for _, e := range r.Expectations {
		if e.Verdict == results.Skipped {
			sentences = append(sentences, "Skipped: "+e.Summary+".")
		}
	}
	return sentences
}
