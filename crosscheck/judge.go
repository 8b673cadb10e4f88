package crosscheck

import (
	"context"
	"fmt"
	"strings"

	"go.etcd.io/etcd/tests/v3/robustness/report"
	"go.etcd.io/etcd/tests/v3/robustness/validate"
	"go.uber.org/zap"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// judgement is what one judge made of a history.
type judgement struct {
	verdict checker.Verdict
	reason  string
	// broken lists the properties that the checker found violated.
	broken []checker.Property
	// panicked is set if the validator rejected the history by a panic.
	panicked bool
}

// check asks etcdbench's checker.
func check(ctx context.Context, records history.Records) (judgement, error) {
	result, err := checker.Check(ctx, records)
	j := judgement{verdict: result.Verdict}
	for _, v := range result.Violations {
		j.broken = append(j.broken, v.Property)
		j.reason += v.Summary + " "
	}
	for _, p := range result.Properties {
		if p.Verdict == checker.Unknown {
			j.reason += p.Detail + " "
		}
	}
	return j, err
}

// validate asks etcd's validator, with no time limit. A history that does not meet
// the validator's assumptions gets the verdict Unknown.
func (in input) validate() (j judgement) {
	defer func() {
		// The validator panics at an event beyond the end of its log, which fails a
		// robustness test as a rejection does. Any other panic is a wrong translation.
		if p := recover(); p != nil {
			if !strings.Contains(fmt.Sprint(p), "higher than observed in replay") {
				panic(p)
			}
			j = judgement{verdict: checker.Violated, reason: fmt.Sprint(p), panicked: true}
		}
	}()
	result := validate.ValidateAndReturnVisualize(zap.NewNop(), validate.Config{}, []report.ClientReport{in.report}, in.log, 0)
	switch err := result.Error(); {
	case result.Assumptions.Error() != nil:
		return judgement{verdict: checker.Unknown, reason: err.Error()}
	case err != nil:
		return judgement{verdict: checker.Violated, reason: err.Error()}
	}
	return judgement{verdict: checker.OK}
}
