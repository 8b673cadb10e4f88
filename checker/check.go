// Package checker judges a history: did etcd keep its guarantees?
package checker

import (
	"context"

	"github.com/etcdbench/etcdbench/history"
)

// Check judges a history. The error is that of records or of ctx; what etcd did
// wrong is in the Report.
func Check(ctx context.Context, records history.Records) (Report, error) {
	report := Report{Verdict: Unknown, Violations: []Violation{}}
	for record, err := range records {
		if err != nil {
			return Report{}, err
		}
		if _, ok := record.(*history.Call); ok {
			report.Operations++
		}
	}
	return report, ctx.Err()
}
