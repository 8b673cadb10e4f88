package results

import (
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// This file adds up the checker's reports on the histories of one run.

// SumShards combines the reports on the shards of a merged history, in its order.
func SumShards(merge history.Merge, reports []checker.Report) checker.Report {
	sum := checker.Report{Verdict: checker.Skipped}
	for i, report := range reports {
		addReport(&sum, report, fmt.Sprintf("In shard %d: ", merge.Shards[i]))
	}
	return sum
}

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
		if own.Cases += p.Cases; graverVerdict(own.Verdict, p.Verdict) != own.Verdict {
			own.Verdict, own.Detail = p.Verdict, p.Detail
		}
	}
	sum.Violations = appendFrom(sum.Violations, part.Violations, where)
	sum.Restores = append(sum.Restores, part.Restores...)
	sum.Excused = appendFrom(sum.Excused, part.Excused, where)
}

func appendFrom(sum, part []checker.Violation, where string) []checker.Violation {
	for _, v := range part {
		v.Summary = where + v.Summary
		sum = append(sum, v)
	}
	return sum
}
