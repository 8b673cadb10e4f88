package results

import (
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/checker"
)

// This file adds up the checker's reports on the histories of one run.

func graverVerdict(a, b checker.Verdict) checker.Verdict {
	order := []checker.Verdict{checker.Skipped, checker.OK, checker.Unknown, checker.Violated}
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

// addReport starts the summaries of the part's violations with where.
func addReport(sum *checker.Report, part checker.Report, where string) {
	sum.Verdict = graverVerdict(sum.Verdict, part.Verdict)
	sum.Operations += part.Operations
	for _, p := range part.Properties {
		i := slices.IndexFunc(sum.Properties, func(own checker.PropertyReport) bool { return own.Property == p.Property })
		if i < 0 {
			sum.Properties = append(sum.Properties, p)
			continue
		}
		own := &sum.Properties[i]
		own.NotExamined = slices.Concat(own.NotExamined, leftOut(*own, p, where))
		if own.Cases += p.Cases; graverVerdict(own.Verdict, p.Verdict) != own.Verdict {
			own.Verdict, own.Detail = p.Verdict, p.Detail
		}
	}
	sum.Violations = appendFrom(sum.Violations, part.Violations, where)
	sum.Restores = append(sum.Restores, part.Restores...)
	sum.Excused = appendFrom(sum.Excused, part.Excused, where)
}

// leftOut names what a part did not examine, unless the sum says as much.
func leftOut(sum, part checker.PropertyReport, where string) (phrases []string) {
	place := " (" + strings.ToLower(strings.TrimSuffix(where, ": ")) + ")"
	for _, phrase := range part.NotExamined {
		if where == onEvents || !slices.Contains(sum.NotExamined, phrase) {
			phrases = append(phrases, phrase+place)
		}
	}
	switch {
	case where != onEvents:
		// Shards are alike, and all examine the same cluster.
	case part.Verdict == checker.Skipped && sum.Verdict != checker.Skipped:
		phrases = append(phrases, "the events cluster, where "+part.Detail)
	case part.Verdict != checker.Skipped && sum.Verdict == checker.Skipped:
		phrases = append(phrases, "the main cluster, where "+sum.Detail)
	}
	return phrases
}

func appendFrom(sum, part []checker.Violation, where string) []checker.Violation {
	for _, v := range part {
		v.Summary = where + v.Summary
		sum = append(sum, v)
	}
	return sum
}
