// Package checker judges a history: did etcd keep its guarantees?
//
// The history is read once, into a compact ledger. A replay then rebuilds the
// store revision by revision, and each property is a function of the ledger and
// of the timeline that the replay leaves. Porcupine checks each key once more,
// taking no order from revisions. Calls of the Kubernetes API show less, and have an
// engine of their own in the files whose names start with "api".
package checker

import (
	"context"
	"fmt"

	"github.com/etcdbench/etcdbench/history"
)

// properties lists the guarantees, in the order of a Report. A check raises its
// findings and returns what it examined; the findings decide what is Violated.
var properties = []struct {
	name      Property
	guarantee string
	check     func(*checker) PropertyReport
}{
	{Linearizability, "Each key behaves as one copy, on which a call takes effect between its sending and its answer.", linearizability},
	{RevisionOrder, "Each write has a revision of its own, and revisions rise with real time.", revisionOrder},
	{SnapshotRead, "A list, a page or a read at a revision shows exactly the state at that revision.", snapshotRead},
	{Durability, "In the end every member holds what was last written to each key.", durability},
	{Watch, "A watch delivers every change in its range once, in order and as it happened.", watchDelivery},
	{Lease, "The keys of a lease live until it runs out or is revoked, and then all go.", leaseLifetime},
	{Quorum, "No write is acknowledged without a majority of the voters.", quorum},
	{Convergence, "Members reach the same revision, and hold the same data at it.", convergence},
}

// checker is what the checks share.
type checker struct {
	*ledger
	findings
	timeline
	// writes are the answered calls that changed the store, by revision.
	writes []placed
	// sent says from when on each revision can have existed, answered by when it
	// did at the latest, and seen the same from the versions that were shown.
	sent           earliest
	answered, seen latest
	unknown        candidates
	// misread holds the calls on one key that do not fit the revision they gave.
	misread []access
	// secondOpinion is what porcupine made of the keys.
	secondOpinion porcupineResult
}

// Check judges a history, which may be cut off at any record. It reads records
// once and keeps none of them, but goes over them again if they hold a history.Damage and a
// property broke. The same history always gets the same Report.
//
// What etcd did wrong is in the Report. The error is that of records or of ctx,
// or says that the records are not a history, such as an answer without a call.
func Check(ctx context.Context, records history.Records) (Report, error) {
	return check(ctx, records, askPorcupine)
}

// check takes the second engine as an argument so that each can be measured.
func check(ctx context.Context, records history.Records, second func(context.Context, *checker) error) (Report, error) {
	ld, err := load(ctx, records)
	if err != nil {
		return Report{}, err
	}
	damage := ld.damage
	report, err := ld.judge(ctx, second)
	if err != nil || damage.first == nil || report.Verdict != Violated {
		return report, err
	}
	if ld, err = load(ctx, damage.without(records)); err != nil {
		return Report{}, err
	}
	sound, err := ld.judge(ctx, second)
	if err != nil {
		return Report{}, err
	}
	report.excuse(sound, *damage.first)
	return report, nil
}

// judge reports on all epochs, and on the API.
func (ld *loader) judge(ctx context.Context, second func(context.Context, *checker) error) (_ Report, err error) {
	if reason := ld.unfit(); reason != "" {
		report := Report{Verdict: Unknown, Operations: ld.total, Violations: []Violation{}}
		for _, p := range properties {
			report.Properties = append(report.Properties, PropertyReport{Property: p.name, Verdict: Unknown, Detail: reason})
		}
		return report, nil
	}

	epochs, reports := make([]*checker, len(ld.ledgers)), make([]Report, len(ld.ledgers))
	for i, l := range ld.ledgers {
		epochs[i] = &checker{ledger: l}
		if reports[i], err = epochs[i].judge(ctx, second); err != nil {
			return Report{}, err
		}
	}
	report, restores := join(reports, joinEpochs), prices(epochs)
	if ld.api != nil {
		if report, err = ld.addAPI(ctx, report, restores); err != nil {
			return Report{}, err
		}
	}
	report.Operations, report.Restores = ld.total, restores
	return report, nil
}

// judge reports on one epoch.
func (c *checker) judge(ctx context.Context, second func(context.Context, *checker) error) (Report, error) {
	c.settle()
	c.unknown = c.candidates()
	c.placeWrites()
	if err := c.replay(ctx); err != nil {
		return Report{}, err
	}
	c.findStaleAnswers()
	if err := second(ctx, c); err != nil {
		return Report{}, err
	}
	report := Report{Violations: []Violation{}}
	for _, p := range properties {
		if err := ctx.Err(); err != nil {
			return Report{}, err
		}
		result := p.check(c)
		result.Property = p.name
		report.Properties = append(report.Properties, result)
	}
	c.conclude(&report)
	if r := c.restore; r != nil {
		for i := range report.Violations {
			report.Violations[i].Summary += fmt.Sprintf(" That was after the restore to revision %d at %s.", r.Snapshot, seconds(r.Time))
		}
	}
	return report, nil
}

// unfit says why nothing can be judged, if that is so.
func (ld *loader) unfit() string {
	switch {
	case ld.ledgers[0].cluster == nil:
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
func (ld *loader) servedDirectly() bool {
	for _, l := range ld.ledgers {
		for _, o := range l.ops.all() {
			purpose := l.senders.at(o.sender).purpose
			if o.ordered() && (ld.api == nil || purpose == history.PurposeLoad || purpose == history.PurposePopulate) {
				return true
			}
		}
	}
	return false
}

// examined is the result of a check that had cases to look at, or else is skipped.
func examined(cases int, what, whyNone string) PropertyReport {
	if cases == 0 {
		return PropertyReport{Verdict: Skipped, Detail: whyNone}
	}
	return PropertyReport{Verdict: OK, Cases: cases, Detail: what}
}
