package checker

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// RestoreReport is what one restore lost. Neither of its counts is a violation.
type RestoreReport struct {
	// Time is in seconds on the history's clock.
	Time float64 `json:"time"`
	// Snapshot is the snapshot's revision, and Bump what was added to it.
	Snapshot int64 `json:"snapshot"`
	Bump     int64 `json:"bump,omitempty"`
	// WritesLost counts the acknowledged writes that it undid.
	WritesLost int `json:"writesLost"`
	// StaleWatchers counts the watchers that resumed from a revision of before the
	// restore without being told, and so kept a change that was undone or missed a new one.
	StaleWatchers int `json:"staleWatchers"`
	// Partial is set if there were real API servers. The counts leave out their watchers,
	// and what was written through them after the first restore.
	Partial bool `json:"partial,omitempty"`
}

// Summary says the loss in a sentence.
func (r RestoreReport) Summary() string {
	watchers := "no watcher"
	if r.StaleWatchers > 0 {
		watchers = counted(r.StaleWatchers, "watcher", "watchers")
	}
	text := fmt.Sprintf("The restore to revision %d lost %s, and left %s with a stale view.",
		r.Snapshot, counted(r.WritesLost, "acknowledged write", "acknowledged writes"), watchers)
	if r.Partial {
		text += " That leaves out the real API servers' watchers, and any writes through them since the first restore."
	}
	return text
}

// epochLog is what the reports on restores need of an epoch.
type epochLog struct {
	// restore is nil in the first epoch.
	restore *history.Restore
	hints   *hints
	// writes counts the answered ones, and writesUpTo those that each snapshot holds.
	writes     int
	writesUpTo map[int64]int
	watches    []*watch
	// firstChanges has an answer for each range in the hints that changed.
	firstChanges map[rangeAfter]int64
	// whole is its checker, if that has forgotten nothing.
	whole *checker
}

// rangeAfter is a range of keys above a revision.
type rangeAfter struct {
	key, end string
	revision int64
}

// addWatch keeps a watch that can resume another, or be resumed.
func (e *epochLog) addWatch(w *watch) {
	if w.Revision > 0 || w.gaveUp != 0 {
		e.watches = append(e.watches, w)
	}
}

// writesBy takes a bound from an ancestry.
func (e *epochLog) writesBy(revision int64) int {
	if revision == math.MaxInt64 {
		return e.writes
	}
	return e.writesUpTo[revision]
}

func (c *checker) findFirstChanges() {
	for r := range c.ledger.hints.ranges {
		c.findFirstChange(r)
	}
}

func (c *checker) findFirstChange(r rangeAfter) {
	if c.log.firstChanges[r] != 0 {
		return
	}
	for _, ch := range c.timeline.changes.all() {
		if ch.revision <= r.revision || ch.revision < c.ledger.settled.revision {
			continue
		}
		if name := c.ledger.name(ch.key); name == r.key || name > r.key && (r.end == "\x00" || name < r.end) {
			c.log.firstChanges[r] = ch.revision
			return
		}
	}
}

// firstChange may need another pass.
func (e *epochLog) firstChange(r rangeAfter) int64 {
	if e.whole != nil {
		e.whole.findFirstChange(r)
	} else {
		note(e.hints.ranges, r, &e.hints.lacking)
	}
	return cmp.Or(e.firstChanges[r], math.MaxInt64)
}

// ancestry holds, for each epoch, up to which of its revisions another descends from it.
type ancestry []int64

func ancestries(epochs []*epochLog) []ancestry {
	all := make([]ancestry, len(epochs))
	for i, e := range epochs {
		all[i] = make(ancestry, len(epochs))
		if r := e.restore; r != nil {
			copy(all[i], all[r.Epoch])
			all[i][r.Epoch] = r.Snapshot
		}
		all[i][i] = math.MaxInt64
	}
	return all
}

// fork is the last revision that two ancestries share.
func (a ancestry) fork(b ancestry) (shared int64) {
	for i := range a {
		if shared = max(shared, min(a[i], b[i])); a[i] != b[i] {
			break
		}
	}
	return shared
}

func restoreLosses(epochs []*epochLog) []RestoreReport {
	if len(epochs) == 1 {
		return nil
	}
	lines := ancestries(epochs)
	watchers := &watchers{epochs: epochs, lines: lines, resting: map[bookmark][]rest{}, firsts: map[divergence]int64{}}
	var reports []RestoreReport
	for i, e := range epochs {
		stale := watchers.follow(i)
		if e.restore == nil {
			continue
		}
		lost := 0
		for j, earlier := range epochs[:i] {
			lost += max(earlier.writesBy(lines[i-1][j])-earlier.writesBy(lines[i][j]), 0)
		}
		r := e.restore
		reports = append(reports, RestoreReport{Time: r.Time.Seconds(), Snapshot: r.Snapshot, Bump: r.Bump, WritesLost: lost, StaleWatchers: stale})
	}
	return reports
}

// watchers follows watchers from stream to stream. A history does not name them, so a
// watch is taken to resume an ended one of its client's that stopped just where it starts.
type watchers struct {
	epochs  []*epochLog
	lines   []ancestry
	resting map[bookmark][]rest
	firsts  map[divergence]int64
}

// bookmark says that a client has seen a range up to a revision.
type bookmark struct {
	client, key, end string
	revision         int64
}

// rest is a watch that has ended, with the epoch to which its last revision belongs.
type rest struct {
	*watch
	epoch int
}

// follow counts the watchers that become stale in an epoch. It takes the epochs in order.
func (a *watchers) follow(epoch int) (stale int) {
	e := a.epochs[epoch]
	slices.SortFunc(e.watches, func(a, b *watch) int { return cmp.Compare(a.number, b.number) })
	for _, w := range e.watches {
		at := bookmark{w.stream.client, w.Key, w.End, w.first() - 1}
		view := epoch
		if i := slices.IndexFunc(a.resting[at], func(r rest) bool { return r.gaveUp <= w.asked }); i >= 0 && w.Revision > 0 {
			view = a.resting[at][i].epoch
			a.resting[at] = slices.Delete(a.resting[at], i, i+1)
		} else if epoch > 0 && !w.heardOf {
			// Nobody has heard of that revision in this epoch, so it is from a list in the last.
			view = epoch - 1
		}
		if view != epoch && w.wentOn(e.restore) {
			if a.firstDifference(divergence{view, epoch, w.Key, w.End}) <= at.revision {
				stale++
			}
			view = epoch
		}
		if w.gaveUp != 0 {
			at.revision = max(at.revision, w.through)
			a.resting[at] = append(a.resting[at], rest{w, view})
		}
	}
	return stale
}

// wentOn reports whether a watch was accepted, and not then told to start again.
func (w *watch) wentOn(r *history.Restore) bool {
	// One from below a bump would have been told, had its stream lasted.
	return w.served || w.created && !w.compacted && (r.Bump == 0 || w.first() >= r.Snapshot+r.Bump)
}

// divergence is a range of keys in two epochs.
type divergence struct {
	before, after int
	key, end      string
}

// firstDifference is the first revision at which either epoch changes the range on its own.
func (a *watchers) firstDifference(p divergence) int64 {
	if first, known := a.firsts[p]; known {
		return first
	}
	r := rangeAfter{p.key, p.end, a.lines[p.before].fork(a.lines[p.after])}
	a.firsts[p] = min(a.firstChange(p.before, r), a.firstChange(p.after, r))
	return a.firsts[p]
}

// firstChange asks the ancestors too, since an epoch inherits only their recent past.
func (a *watchers) firstChange(epoch int, r rangeAfter) int64 {
	e := a.epochs[epoch]
	first := e.firstChange(r)
	if from := e.restore; from != nil && r.revision < from.Snapshot {
		if inherited := a.firstChange(from.Epoch, r); inherited <= from.Snapshot {
			first = min(first, inherited)
		}
	}
	return first
}
