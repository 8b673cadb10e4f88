package judge

import (
	"context"
	"sync"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/results"
)

// RunFailFast is Run with the check beside the load, which ends at the first violation. The figures
// are added up on the way, so that the outcome of a long run comes soon after its end.
//
// A report without a violation stands, and is not made again. One with a violation is: a check that
// follows cuts the history elsewhere, and may pick other evidence than the check command would show.
func RunFailFast(ctx, interrupt context.Context, plan run.Plan) (*results.Result, error) {
	defer setGCPercent(usualGCPercent)()
	var mu sync.Mutex
	known := headStarts{}
	plan.Check = func(ctx context.Context, file string, records history.Records, advance run.Advance) error {
		done := headStart{meter: results.NewMeter()}
		report, err := checker.Follow(ctx, done.meter.Beside(records), func(p checker.Progress) bool {
			setGCPercent(gcPercentBesideLoad())
			return advance(p.Time, p.Violated)
		})
		if err == nil && report.Verdict != checker.Violated {
			done.report = &report
		}
		mu.Lock()
		defer mu.Unlock()
		known[file] = done
		return err
	}
	return runKnowing(ctx, interrupt, plan, known)
}
