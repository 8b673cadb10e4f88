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
	var topics topics
	for _, p := range r.Consistency.Properties {
		excused := slices.ContainsFunc(r.Consistency.Excused, func(v checker.Violation) bool { return v.Property == p.Property })
		if p.Verdict == checker.Skipped && !excused {
			topics.add(string(p.Property), p.Detail)
		}
		for _, part := range p.NotExamined {
			topics.add(string(p.Property), "without "+part)
		}
	}
	for _, f := range r.UnjudgedFindings {
		topics.add("finding."+string(f.ID), f.Why)
	}
	for _, t := range topics {
		sentences = append(sentences, strings.Join(t.names, ", ")+": "+strings.TrimSuffix(t.why, ".")+".")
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

// topics groups what was left out for the same reason.
type topics []topic

type topic struct {
	names []string
	why   string
}

func (t *topics) add(name, why string) {
	if i := slices.IndexFunc(*t, func(one topic) bool { return one.why == why }); i >= 0 {
		(*t)[i].names = append((*t)[i].names, name)
	} else {
		*t = append(*t, topic{[]string{name}, why})
	}
}
