package checker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// cancelEvery is how many turns a long loop makes between looks at its context.
const cancelEvery = 1 << 12

// limits decide where a history is cut and how much is remembered, and so what a check costs.
// They decide no verdict.
type limits struct {
	// batch is how many calls, keys in answers and events are read between two cuts, at least.
	batch int
	// period, if not zero, is how much of the history's time passes between two cuts, at most.
	period time.Duration
	// lag is how far the cut stays behind the last record, since records are a little out of order.
	lag time.Duration
	// The cut waits for an answer, or for word of a revision, for patience or patientCalls.
	patience     time.Duration
	patientCalls int
	// past is how many changes before the cut are kept, for reads and watches of earlier revisions.
	past int
	// linger is how long the past is kept for a watch that has ended, and may resume.
	linger time.Duration
	// dormant is how many are kept of each kind of thing that is unlikely to matter again.
	dormant int
	// aftermath, if not zero, is how much more is read of the Kubernetes API once it has broken a
	// property, since none of that can be forgotten.
	aftermath int
}

var usualLimits = limits{
	batch: 1 << 17, lag: 3 * time.Second, patience: 15 * time.Second, patientCalls: 1 << 17,
	past: 1 << 16, linger: time.Minute, dormant: 1 << 12, aftermath: 1 << 18,
}

// mostPasses bounds the passes that learn something. The one after them makes no cut.
const mostPasses = 12

// reading says how a history is checked.
type reading struct {
	limits limits
	// search is the second engine, which a benchmark may leave out.
	search func(context.Context, *checker) error
	// progress, if not nil, is that of Follow.
	progress func(Progress) (caughtUp bool)
}

// settle passes over a history until a pass needs nothing that it lacks. Most histories take one.
func (r reading) settle(ctx context.Context, records history.Records) (Report, *damageLog, error) {
	h := newHints()
	for passes := 0; ; {
		h.late, h.lacking, h.droppedDormant = 0, 0, false
		ld := newLoader(h, r.limits)
		ended, err := r.pass(ctx, ld, records)
		if err != nil {
			return Report{}, nil, err
		}
		if !ended {
			continue
		}
		report, err := ld.judge(ctx, r.search)
		if err != nil || !ld.hasCut() || h.late+h.lacking == 0 {
			return report, ld.damage, err
		}
		passes++
		h.whole = h.whole || passes == mostPasses
	}
}

// pass reads the records, and cuts now and then. It reports false if it gave up before their
// end, for the sake of a pass with better hints.
func (r reading) pass(ctx context.Context, ld *loader, records history.Records) (ended bool, err error) {
	if err := ld.takeHints(records); err != nil {
		return false, err
	}
	due, dueAt := ld.loaded()+int64(r.limits.batch), r.limits.period
	// A pass that has met a restore too late only looks for the others.
	skimming := false
	for record, err := range records {
		if err != nil {
			return false, err
		}
		if ld.records++; ld.records%cancelEvery == 0 && ctx.Err() != nil {
			break
		}
		if skimming = skimming || ld.isTooLate(record); !skimming {
			err = ld.route(record)
		} else if restore, is := record.(*history.Restore); is {
			err = ld.foresee(*restore)
		}
		switch {
		case err != nil:
			return false, fmt.Errorf("record %d of the history: %w", ld.records, err)
		case skimming && r.progress != nil:
			return false, nil
		case skimming, ld.loadedBefore+ld.loaded() < due && (dueAt == 0 || ld.latest < dueAt) && !ld.api.due():
			continue
		}
		if err := ld.cut(ctx, r.search); err != nil {
			return false, err
		}
		due = ld.loadedBefore + ld.loaded() + r.limits.nextBatch(ld.ledger)
		if dueAt != 0 {
			dueAt = ld.latest + r.limits.period
		}
		if r.progress != nil && r.progress(ld.progress()) && ld.hints.late > 0 {
			return false, nil
		}
	}
	ld.damage.loseCounts()
	return !skimming, ctx.Err()
}

// takeHints gives each epoch what the last pass lacked.
func (ld *loader) takeHints(records history.Records) error {
	for _, c := range ld.checkers {
		if ld.hints.whole {
			break
		}
		if err := c.ledger.readAhead(records); err != nil {
			return err
		}
		c.foretell()
	}
	return nil
}

// nextBatch grows with what a cut has to go over, so that the cuts together take linear time.
func (l limits) nextBatch(of *ledger) int64 {
	if l.batch < cancelEvery {
		return int64(l.batch)
	}
	return int64(max(l.batch, len(of.ops.items)+len(of.ops.keptIDs), len(of.byRank)))
}

// cut settles what it can. The closing phase is judged in one piece.
func (ld *loader) cut(ctx context.Context, search func(context.Context, *checker) error) error {
	if ld.api.due() {
		if err := ld.api.advance(ctx); err != nil {
			return err
		}
	}
	if ld.hints.whole || ld.first.cluster == nil || ld.epochs != 1 || ld.closingBegun || ld.closingAt != never {
		return nil
	}
	for len(ld.reports) < ld.number {
		// The streams of an epoch end a little after it.
		ended := ld.hints.restores[len(ld.reports)].Time
		if ended > ld.latest-ld.limits.patience || ld.records < ld.hints.lastStraggler {
			return nil
		}
		ld.forgetful = true
		if err := ld.finishEpoch(ctx, search); err != nil {
			return err
		}
	}
	err := ld.checkers[ld.number].advance(ctx, search)
	ld.forgetful = ld.forgetful || ld.ledger.hasCut()
	return err
}

func (ld *loader) hasCut() bool { return ld.forgetful || ld.api != nil && ld.api.hasCut() }

func (ld *loader) progress() Progress {
	c := ld.checkers[len(ld.reports)]
	violated := len(c.findings.found) > 0 || ld.api != nil && ld.api.past.violated ||
		slices.ContainsFunc(ld.reports, func(r Report) bool { return r.Verdict == Violated })
	return Progress{
		Time: max(c.ledger.settled.time, 0), Operations: ld.total,
		Violated: violated && ld.hints.late == 0 && ld.damage.first == nil,
	}
}
