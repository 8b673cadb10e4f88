package checker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// A restore starts a new epoch, which has a ledger and a replay of its own. This file
// sorts the records into epochs.

// loader reads a history into one ledger for each epoch.
type loader struct {
	// ledger is that of the epoch which is being read, and number its place in checkers.
	*ledger
	number int
	first  *ledger
	// checkers has one for each epoch that has begun or is foreseen. That of a finished one
	// is nil, and has left a report and a log.
	checkers []*checker
	reports  []Report
	logs     []*epochLog
	// loadedBefore measures the earlier epochs, and forgetful is set once anything is forgotten.
	loadedBefore int64
	forgetful    bool
	unanswered   *pending
	// total counts the calls that were sent, of which some are in more than one ledger.
	total int
	// astride holds the calls that either side of a restore may answer. They stay open in both.
	astride map[uint64]bool
	// earlier holds the epoch of each stream that was opened before the last restore, or
	// unknownEpoch if it is not known which one answers it.
	earlier map[uint64]int
	// down says since when each member that does not run has not.
	down map[string]time.Duration
	// api is nil unless the history has real API servers.
	api *apiLedger
}

const unknownEpoch = -1

func newLoader(h *sharedHints, limits limits) *loader {
	l := newLedger(h.ofEpoch(0), limits)
	l.damage = &damageLog{snapshots: map[string]snapshotCount{}, down: map[string]bool{}}
	ld := &loader{
		ledger: l, first: l, checkers: []*checker{newChecker(l)}, unanswered: &pending{older: map[uint64]opID{}},
		astride: map[uint64]bool{}, earlier: map[uint64]int{}, down: map[string]time.Duration{},
	}
	for _, r := range h.restores {
		ld.expect(r)
	}
	return ld
}

// route adds a record to the ledger that it belongs in.
func (ld *loader) route(record history.Record) error {
	if call, is := record.(*history.Call); is && call.Client != history.PreloadClient {
		ld.total++
	}
	ld.damage.add(record)
	if taken, err := ld.routeToAPI(record); taken || err != nil {
		return err
	}
	var stream uint64
	switch r := record.(type) {
	case *history.Answer:
		if len(ld.astride) > 0 && ld.astride[r.Call] {
			delete(ld.astride, r.Call)
			return nil
		}
	case *history.WatchCall:
		stream = r.Stream
	case *history.WatchAnswer:
		stream = r.Stream
	case *history.WatchEnd:
		stream = r.Stream
	case *history.MemberEvent:
		if ld.down[r.Member] = r.Time; r.Change == history.MemberStarted {
			delete(ld.down, r.Member)
		}
	case *history.Restore:
		return ld.beginEpoch(*r)
	}
	if stream != 0 && len(ld.earlier) > 0 {
		if epoch, is := ld.earlier[stream]; is {
			return ld.addStraggler(epoch, record)
		}
	}
	return ld.add(record, ld.unanswered)
}

// addStraggler adds a record of a stream that outlived its epoch.
func (ld *loader) addStraggler(epoch int, record history.Record) error {
	switch {
	case epoch == unknownEpoch:
	case epoch >= len(ld.reports):
		return ld.checkers[epoch].ledger.add(record, nil)
	default:
		ld.hints.lastStraggler = ld.records
		ld.hints.late++
	}
	return nil
}

// foresee adds the next restore to the hints.
func (ld *loader) foresee(r history.Restore) error {
	known, began := ld.hints.restores, ld.first.epoch.Revision
	if r.Epoch > 0 && r.Epoch <= len(known) {
		began = known[r.Epoch-1].Snapshot + known[r.Epoch-1].Bump
	}
	switch {
	case ld.epochs == 0:
		return errors.New("a restore comes before the first epoch")
	case r.Epoch < 0 || r.Epoch > len(known) || r.Snapshot < began:
		return fmt.Errorf("a restore names revision %d of epoch %d, which the history does not have", r.Snapshot, r.Epoch)
	case r.Bump < 0 || r.Bump > math.MaxInt64/2-r.Snapshot:
		return fmt.Errorf("a restore has the bump %d", r.Bump)
	}
	ld.hints.restores = append(ld.hints.restores, r)
	return nil
}

// expect makes the ledger of the epoch that a restore begins.
func (ld *loader) expect(r history.Restore) {
	l, source := newLedger(ld.hints.ofEpoch(len(ld.checkers)), ld.limits), ld.checkers[r.Epoch].ledger
	// Its time is zero, since it also holds for the calls that waited for the members.
	l.epoch = history.Epoch{Revision: r.Snapshot + r.Bump}
	l.index.base = l.epoch.Revision
	l.restore = &r
	source.heirs = append(source.heirs, l)
	ld.checkers = append(ld.checkers, newChecker(l))
}

// isTooLate reports whether a record is a restore whose snapshot may have been forgotten.
func (ld *loader) isTooLate(record history.Record) bool {
	_, is := record.(*history.Restore)
	return is && ld.number+1 == len(ld.checkers) && ld.hasCut()
}

func (ld *loader) beginEpoch(r history.Restore) error {
	if ld.number+1 == len(ld.checkers) {
		if err := ld.foresee(r); err != nil {
			return err
		}
		ld.expect(r)
	}
	old, l := ld.ledger, ld.checkers[ld.number+1].ledger
	l.cluster, l.epochs, l.damage, l.aborted = old.cluster, old.epochs, old.damage, old.aborted
	l.unlisted, l.records, l.latest, l.lastForgotten = old.unlisted, old.records, old.latest, old.lastForgotten
	l.served, l.servedLoad = l.served || old.served, l.servedLoad || old.servedLoad
	l.outages, l.rosters = slices.Clone(old.outages), slices.Clone(old.rosters)
	for _, s := range old.streams {
		if ld.earlier[s.id] = ld.number; !s.heard && len(s.asked) > 0 && !s.asked[0].ended {
			// gRPC may open it again on the new members, and tell nobody.
			ld.earlier[s.id] = unknownEpoch
		}
	}

	waiting := ld.unanswered.all()
	ld.ledger, ld.unanswered = l, &pending{older: map[uint64]opID{}}
	ld.number++
	ld.loadedBefore += old.loaded()
	ld.carryOver(old, waiting, cmp.Or(r.Ended, r.Time))
	l.carried = l.ops.last()
	return nil
}

// carryOver brings the calls that have no answer yet into the new epoch. One that was
// sent after its member had ended belongs only there.
func (ld *loader) carryOver(old *ledger, waiting []opID, ended time.Duration) {
	for id, o := range old.ops.all() {
		if ld.astride[o.call] {
			ld.carry(old, id)
		}
	}
	for _, id := range waiting {
		o, carried := old.ops.at(id), ld.carry(old, id)
		if since, isDown := ld.down[old.member(o)]; o.start >= ended || isDown && o.start >= since {
			old.arrive(o.start)
			o.outcome = refused
			ld.unanswered.add(o.call, carried)
		} else {
			ld.astride[o.call] = true
		}
	}
}

func (l *ledger) carry(old *ledger, id opID) opID {
	id = l.ops.add(l.copyCall(old, id))
	l.listCompaction(id)
	return id
}

// copyCall takes over a call of another ledger's. Of its answer it takes only a lease's TTL.
func (l *ledger) copyCall(old *ledger, id opID) op {
	was := old.ops.at(id)
	o := op{
		call: was.call, start: was.start, end: was.end, root: was.root, sender: was.sender,
		outcome: was.outcome, keyValue: was.keyValue, serializable: was.serializable,
	}
	shift := l.steps.last() + 1 - o.root
	for part, end := o.root, old.steps.at(o.root).next; part < end; part++ {
		s := *old.steps.at(part)
		s.key, s.end, s.next = l.copyKey(old, s.key), l.copyKey(old, s.end), s.next+shift
		if s.flags &^= held; s.result != 0 {
			s.result = l.results.add(result{count: old.results.at(s.result).count})
		}
		if s.is(hasOptions) {
			l.options[part+shift] = old.options[part]
		}
		l.steps.add(s)
	}
	o.root, o.sender = o.root+shift, l.senders.id(old.senders.at(o.sender))
	return o
}

func (l *ledger) copyKey(old *ledger, key keyID) keyID {
	if key == 0 || key == toTheEnd {
		return key
	}
	return l.keyID(old.name(key))
}
