package checker

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// properties lists the guarantees, in the order of a Report. judge runs at every cut, and conclude
// once at the end, to say what was examined. The findings of both decide what is Violated.
var properties = []struct {
	name      Property
	guarantee string
	judge     func(*checker)
	conclude  func(*checker) PropertyReport
}{
	{Linearizability, "Each key behaves as one copy, on which a call takes effect between its sending and its answer.",
		judgeAnswers, linearizability},
	{RevisionOrder, "Each write has a revision of its own, and revisions rise with real time.",
		judgeRevisions, revisionOrder},
	{SnapshotRead, "A list, a page or a read at a revision shows exactly the state at that revision.",
		judgeSnapshots, snapshotRead},
	{Durability, "In the end every member holds what was last written to each key.",
		judgeNothing, durability},
	{Watch, "A watch delivers every change in its range once, in order and as it happened.",
		judgeWatches, watchDelivery},
	{Lease, "The keys of a lease live until it runs out or is revoked, and then all go.",
		judgeLeases, leaseLifetime},
	{Quorum, "No write is acknowledged without a majority of the voters.",
		judgeQuorum, quorum},
	{Convergence, "Members reach the same revision, and hold the same data at it.",
		judgeNothing, convergence},
}

// judgeNothing is for the properties that rest on the closing phase.
func judgeNothing(*checker) {}

// checker is what the checks of one epoch share.
type checker struct {
	ledger   *ledger
	timeline timeline
	findings findings
	store    *store
	// cells holds the state of each key, by its ID.
	cells []cell
	// absentAt is the last revision at which a forgotten key was known not to exist. Any new
	// key may be such a one.
	absentAt int64

	// next is the cut that is being made. active lists the calls that are open or not yet
	// judged, and ripe those that are judged at this cut.
	next         cut
	active, ripe []opID
	// writes are the answered calls that changed the store since the last cut, by revision.
	// lastWrite is the one before them.
	writes    []placed
	lastWrite placed
	// moved holds where the writes claimed to be that were seen elsewhere.
	moved []keyRevision
	// sent says from when on each revision can have existed, answered by when it
	// did at the latest, and seen the same from the versions that were shown.
	sent           earliest
	answered, seen latest
	// seenBeyond is when a revision beyond the cut was first shown.
	seenBeyond time.Duration
	// unclaimed are the versions just beyond it that no answered write has made.
	unclaimed []sighting
	unknown   candidates
	compacted *compactionLog

	// besideReplay counts the findings that leave the replay's picture of the keys intact.
	besideReplay int
	// foundStale is set once an answer has named a revision that was over when it was asked for.
	foundStale bool
	// misread holds the calls on one key that do not fit the revision they gave.
	misread []access
	// followers holds what lowestAfter has found for each compaction and revoke.
	followers map[witness]mark
	// believed holds, for each member, the highest compaction that only its own word tells of.
	believed map[string]int64
	// owedSince is the revision before the first change that a watch has yet to deliver.
	owedSince int64
	// shownBy holds the highest revision in each server's forgotten answers and messages.
	shownBy  map[server]mark
	bySender []mark
	// retired is what the forgotten watches covered.
	retired []coveredKeys
	// spareCauses are the times of forgotten calls and leases that can have made a revision.
	spareCauses []time.Duration
	preload     preloadReads
	porcupine   porcupineState
	cases       cases
	// log outlasts the checker.
	log *epochLog
}

// cases counts what the properties have examined.
type cases struct {
	linearizable, ordered, snapshots, keys, watches, quorum int
	// Of the leases that have been forgotten, some ended with keys attached, and some of those expired.
	leases, ended, expired int
}

func newChecker(l *ledger) *checker {
	c := &checker{
		ledger: l, followers: map[witness]mark{}, believed: map[string]int64{}, shownBy: map[server]mark{},
		porcupine: porcupineState{steps: stepsToStart, pictures: map[keyID]*picture{}},
	}
	c.log = &epochLog{
		restore: l.restore, hints: l.hints, writesUpTo: map[int64]int{}, firstChanges: map[rangeAfter]int64{},
	}
	c.store = &store{checker: c, now: math.MinInt64}
	return c
}

// Check judges a history, which may be cut off at any record. It keeps none of the records, and
// mostly reads them once. It goes over them again for the evidence of a violation, and for a record
// that reaches back to what it had forgotten. The same history always gets the same Report.
//
// What etcd did wrong is in the Report. The error is that of records or of ctx,
// or says that the records are not a history, such as an answer without a call.
func Check(ctx context.Context, records history.Records) (Report, error) {
	return reading{limits: usualLimits, search: askPorcupine}.check(ctx, records)
}

func (r reading) check(ctx context.Context, records history.Records) (Report, error) {
	report, damage, err := r.settle(ctx, records)
	if err != nil || damage.first == nil || report.Verdict != Violated {
		return report, err
	}
	r.progress = nil
	sound, _, err := r.settle(ctx, damage.without(records))
	if err != nil {
		return Report{}, err
	}
	report.excuse(sound, *damage.first)
	return report, nil
}

// judge reports on all epochs, and on the API.
func (ld *loader) judge(ctx context.Context, search func(context.Context, *checker) error) (_ Report, err error) {
	if reason := ld.unfit(); reason != "" {
		report := Report{Verdict: Unknown, Operations: ld.total, Violations: []Violation{}}
		for _, p := range properties {
			report.Properties = append(report.Properties, PropertyReport{Property: p.name, Verdict: Unknown, Detail: reason})
		}
		return report, nil
	}

	for len(ld.reports) <= ld.number {
		c := ld.checkers[len(ld.reports)]
		if !c.ledger.hasCut() {
			c.log.whole = c
		}
		if err := ld.finishEpoch(ctx, search); err != nil {
			return Report{}, err
		}
	}
	report, restores := join(ld.reports, joinEpochs), restoreLosses(ld.logs)
	if ld.api != nil {
		if report, err = ld.addAPI(ctx, report, restores); err != nil {
			return Report{}, err
		}
	}
	report.Operations, report.Restores = ld.total, restores
	return report, nil
}

// finishEpoch reports on the earliest epoch that has no report yet, and keeps only its log.
func (ld *loader) finishEpoch(ctx context.Context, search func(context.Context, *checker) error) error {
	c := ld.checkers[len(ld.reports)]
	ld.checkers[len(ld.reports)] = nil
	report, err := c.finish(ctx, search)
	for _, w := range c.ledger.watches {
		c.log.addWatch(w)
	}
	ld.reports, ld.logs = append(ld.reports, report), append(ld.logs, c.log)
	return err
}

// finish makes the last cut of an epoch, behind all its records, and reports on it.
func (c *checker) finish(ctx context.Context, search func(context.Context, *checker) error) (Report, error) {
	c.next = end
	c.prepare()
	if err := c.judgeToCut(ctx, search); err != nil {
		return Report{}, err
	}
	report := Report{Violations: []Violation{}}
	for _, p := range properties {
		result := p.conclude(c)
		result.Property = p.name
		report.Properties = append(report.Properties, result)
	}
	c.conclude(&report)
	c.ledger.askMissed()
	c.doubtFindings()
	if r := c.ledger.restore; r != nil {
		for i := range report.Violations {
			report.Violations[i].Summary += fmt.Sprintf(" That was after the restore to revision %d at %s.", r.Snapshot, seconds(r.Time))
		}
	}
	return report, nil
}

// unfit says why nothing can be judged, if that is so.
func (ld *loader) unfit() string {
	switch {
	case ld.first.cluster == nil:
		return "the history has no cluster"
	case ld.total == 0:
		return "the history has no calls"
	case ld.epochs == 0:
		return "the history has no epoch, so the state at its start is not known"
	case ld.epochs > 1:
		return "the history has more than one epoch"
	}
	if ld.servedDirectly() || ld.api != nil && ld.api.served() {
		return ""
	}
	return "no read or write succeeded"
}

// servedDirectly reports whether a read or write that went straight to etcd succeeded.
// Beside real API servers only a workload's count, since the others find an empty prefix.
func (ld *loader) servedDirectly() bool { return ld.servedLoad || ld.served && ld.api == nil }

// examined is the result of a check that had cases to look at, or else is skipped.
func examined(cases int, what, whyNone string) PropertyReport {
	if cases == 0 {
		return PropertyReport{Verdict: Skipped, Detail: whyNone}
	}
	return PropertyReport{Verdict: OK, Cases: cases, Detail: what}
}
