package checker

import (
	"fmt"
	"slices"
	"strings"
)

// join makes one report of those on the parts of a history.
func join(reports []Report, joinProperty func([]PropertyReport) PropertyReport) Report {
	if len(reports) == 1 {
		return reports[0]
	}
	whole := Report{Violations: []Violation{}}
	for i, property := range properties {
		var parts []PropertyReport
		var first *Violation
		for _, r := range reports {
			parts = append(parts, r.Properties[i])
			for _, v := range r.Violations {
				switch {
				case v.Property != property.name:
				case first == nil:
					first = &v
				default:
					first.Others += 1 + v.Others
					first.Also = append(first.Also, slices.DeleteFunc(v.Also, func(p Property) bool { return slices.Contains(first.Also, p) })...)
				}
			}
		}
		whole.Properties = append(whole.Properties, joinProperty(parts))
		if first != nil {
			whole.Violations = append(whole.Violations, *first)
		}
	}
	whole.sumUp()
	return whole
}

func joinEpochs(parts []PropertyReport) PropertyReport {
	for _, verdict := range []Verdict{Violated, Unknown} {
		if i := slices.IndexFunc(parts, func(p PropertyReport) bool { return p.Verdict == verdict }); i >= 0 {
			return parts[i]
		}
	}
	// Only the last epoch has a closing phase, so it has the true reason for skipping.
	whole, cases := parts[len(parts)-1], 0
	var details, notExamined []string
	for _, p := range parts {
		if p.Verdict == OK {
			whole, cases, details = p, cases+p.Cases, append(details, fmt.Sprintf("%d %s", p.Cases, p.Detail))
			notExamined = union(notExamined, p.NotExamined)
		}
	}
	if last := parts[len(parts)-1]; len(details) > 0 {
		if last.Verdict == Skipped {
			notExamined = append(notExamined, "the time after the last restore ("+last.Detail+")")
		}
		whole.NotExamined = union(notExamined, last.NotExamined)
	}
	if len(details) > 1 {
		whole.Cases, whole.Detail = cases, fmt.Sprintf("in %d epochs: %s", len(details), strings.Join(details, "; then "))
	}
	return whole
}

func union(phrases, more []string) []string {
	for _, phrase := range more {
		if !slices.Contains(phrases, phrase) {
			phrases = append(slices.Clip(phrases), phrase)
		}
	}
	return phrases
}
