package results

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// EvaluateMerged is Evaluate for a history that was merged from those of shards, given
// each one's own result. What leaves a shard in doubt leaves the whole in doubt.
func EvaluateMerged(records history.Records, shards []*Result) (*Result, error) {
	report := checker.Report{Verdict: checker.Skipped}
	for _, s := range shards {
		if s.Shard == nil {
			return nil, errors.New("a result is no shard's")
		}
		addReport(&report, s.Consistency, fmt.Sprintf("In shard %d: ", s.Shard.Index))
	}
	r, err := Evaluate(records, report)
	if err != nil {
		return nil, err
	}
	reasons := r.ReasonDetails
	for _, s := range shards {
		for _, reason := range s.ReasonDetails {
			// The merged history has told of a shard whose load never began.
			reason.Summary = fmt.Sprintf("in shard %d, %s", s.Shard.Index, reason.Summary)
			if reason.voidsRun() && s.Window != nil && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
		// Among the others, one that is overloaded would not show.
		if f := s.OwnLimit(); f != nil {
			r.Notices = append(r.Notices, Notice{"shard-overloaded", fmt.Sprintf("In shard %d, %s", s.Shard.Index, f.Summary)})
		}
	}
	r.decide(reasons)
	return r, nil
}
