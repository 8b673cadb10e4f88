package checker

import (
	"context"
	"hash/maphash"
	"iter"
	"maps"
	"math"
	"slices"
	"time"
)

// Each cut judges all that is held, as if the history ended there. If that finds no fault, what
// lies behind the cut is folded into the past of the versions and objects that remain. A finding
// stops the forgetting, so the last cut, which forgets nothing, meets it with its evidence in hand.

// apiPast is what the ledger keeps of all that lies behind the last cut.
type apiPast struct {
	// The records up to the cut's time have been read, and the versions up to its revision are
	// final. Each object's versions are held from the one that was current at its past.
	cut
	known []mark
	// acknowledged is the highest revision in the answer to a write.
	acknowledged int64
	// covered is what the forgotten watches delivered.
	covered map[keyRange]intervals
	// names has a hash for each forgotten object, and folders says where the run's own lay, of
	// which there were so many objects.
	names   map[uint64]struct{}
	folders map[string]forgottenFolder
	objects int
	cases   apiCases
	// lost counts the writes that the first restore is to undo.
	lost int

	// violated is set once a finding is certain. No later cut could forget anything.
	violated bool
	// The last cut was tried when so much had been read, at that time, and left so much held.
	triedAfter, held int
	triedAt          time.Duration
}

func newAPIPast() apiPast {
	return apiPast{
		cut: beginning, covered: map[keyRange]intervals{},
		names: map[uint64]struct{}{}, folders: map[string]forgottenFolder{},
	}
}

func (l *apiLedger) hasCut() bool { return l.past.time != beginning.time }

// due reports whether it is time for a cut. The gaps grow with what a cut has to go over, so that
// the cuts together take linear time.
func (l *apiLedger) due() bool {
	if l == nil || l.stopped || l.closingBegun || l.etcd.hints.whole || l.etcd.cluster == nil ||
		l.past.violated {
		return false
	}
	limits, read := &l.etcd.limits, l.loaded-l.past.triedAfter
	if limits.batch < cancelEvery {
		return read >= limits.batch
	}
	// A call takes about four times the room that it does in the replay.
	return read >= max(limits.batch/4, l.past.held) ||
		limits.period > 0 && l.latest >= l.past.triedAt+limits.period && read > l.past.held/64
}

// hasHadAftermath reports whether enough has been read since a finding became certain.
func (l *apiLedger) hasHadAftermath() bool {
	most := l.etcd.limits.aftermath
	return l.past.violated && most > 0 && l.loaded > l.past.triedAfter+most && !l.etcd.hints.keepDormant
}

// advance judges what is held, and moves the cut as far as the records and the findings allow.
func (l *apiLedger) advance(ctx context.Context) error {
	read := l.findings
	l.found, l.raised = slices.Clone(read.found), maps.Clone(read.raised)
	c := &apiChecker{apiLedger: l, next: l.chooseTime(), learnt: map[*objectVersion]*versionPast{}}
	if err := c.judge(ctx); err != nil {
		return err
	}
	// A pass that is to be thrown away goes on, for the sake of further hints.
	switch doomed := l.etcd.hints.late > 0 && l.hasCut(); {
	case len(l.found) > 0 && !doomed:
		l.past.violated = l.past.violated || slices.ContainsFunc(l.found, c.isCertain)
	case c.next.time > l.past.time:
		c.forget()
	}
	c.askForgotten()
	for _, v := range c.credited {
		if !v.settled {
			v.discredit()
		}
	}
	l.findings = read
	l.past.triedAfter, l.past.triedAt = l.loaded, l.latest
	l.past.held = len(l.calls.items) + len(l.messages.items) + len(l.shown)
	return nil
}

// isCertain reports whether a finding is too old for a slow answer or a slow watch to change it,
// and rests on no open write that may yet turn out to have been sent twice.
func (c *apiChecker) isCertain(f finding) bool {
	for _, cause := range f.causes {
		if o := c.objects[cause.key]; o != nil && slices.ContainsFunc(o.writes, func(w *apiCall) bool {
			canRepeat := w.verb == patchVerb || o.mayCreate(w)
			return w.outcome == open && w.placed != nil && canRepeat && !w.repeatable
		}) {
			return false
		}
	}
	old := c.latest - c.etcd.limits.patience
	return !slices.ContainsFunc(f.prove().witnesses, func(w witness) bool {
		return w > 0 && c.calls.at(opID(w)).start > old || w < 0 && c.messages.at(messageID(-w)).time > old
	})
}

// chooseTime leaves time for a watch to resume and for a list to go on, and stays behind the
// calls that wait for an answer, though not for ever.
func (l *apiLedger) chooseTime() cut {
	limits := l.etcd.limits
	next := cut{time: min(l.latest-limits.lag-limits.linger, l.etcd.hints.held(l.etcd.records).time-1)}
	next.overdue = next.time - limits.patience
	for _, call := range l.unjudged() {
		if call.end == never && call.start > next.overdue {
			next.time = min(next.time, call.start-1)
		}
	}
	return next
}

// findRipe chooses the cut's revision, which existed before any call that is under way at its
// time, and finds the calls about which nothing beyond the cut can say more.
func (c *apiChecker) findRipe() {
	next := &c.next
	for _, call := range c.unjudged() {
		call.ripe = false
	}
	if next.time <= c.past.time {
		return
	}
	next.revision = min(c.known.before(next.time), c.etcd.hints.held(c.etcd.records).past)
	for _, call := range c.unjudged() {
		if call.end > next.time && call.end != never {
			next.revision = min(next.revision, call.floor)
		}
	}
	for _, v := range c.versions {
		if v.seen > next.time && !v.settled {
			next.revision = min(next.revision, v.revision-1)
		}
	}
	for _, w := range c.watches {
		if w.ended > next.time {
			next.revision = min(next.revision, w.awaits-1)
		}
	}
	next.revision = max(next.revision, c.past.revision)
	for _, call := range c.unjudged() {
		call.ripe = c.isRipe(call)
	}
}

func (c *apiChecker) isRipe(call *apiCall) bool {
	last := c.next.revision
	switch {
	case call.start > c.next.time || call.floor > last || call.placed != nil && call.placed.revision > last:
		return false
	case call.end == never:
		return call.start <= c.next.overdue
	case call.end > c.next.time:
		return false
	case call.outcome == succeeded && (call.verb == listVerb || call.verb == directDelete):
		return call.at() <= last
	case call.verb == getVerb && len(call.shown) > 0:
		return !slices.ContainsFunc(call.shown, func(v *objectVersion) bool { return v.revision > last })
	}
	return call.ceiling <= last || call.outcome != succeeded && call.verb <= listVerb
}

func (l *apiLedger) unjudged() iter.Seq2[opID, *apiCall] {
	return func(yield func(opID, *apiCall) bool) {
		for id, call := range l.calls.all() {
			if !call.judged && !yield(id, call) {
				return
			}
		}
	}
}

// The rest of this file tells when a record reaches behind the cut, and asks for another pass.

func (l *apiLedger) holdTime(t time.Duration) { l.etcd.hold(max(t, 0), noHold.past) }

// holdRevision keeps the next pass's cut below a revision.
func (l *apiLedger) holdRevision(revision int64) { l.etcd.hold(never, max(revision, 1)-1) }

func (l *apiLedger) holdAll() { l.etcd.hold(math.MinInt64/2, 0) }

func (l *apiLedger) arrive(t time.Duration) {
	if l.stopped {
		return
	}
	l.loaded++
	l.latest = max(l.latest, t)
	if l.hasCut() && t <= l.past.time {
		l.holdTime(t)
	}
}

// noteName is told of each new object, which may be one that was forgotten.
func (l *apiLedger) noteName(key keyID) {
	if _, was := l.past.names[maphash.String(nameSeed, l.name(key))]; was {
		l.etcd.hints.turnOn(&l.etcd.hints.keepDormant)
	}
}

// askValue has the next pass keep the writes of a value, if they may have been forgotten.
func (l *apiLedger) askValue(o *object, v value) {
	if o.past.firstWrite != never {
		note(l.etcd.hints.values, v, &l.etcd.hints.late)
	}
}

// askForgotten is for a witness that was looked up in vain.
func (l *apiLedger) askForgotten() {
	if l.calls.missed || l.messages.missed {
		l.holdAll()
	}
	l.calls.missed, l.messages.missed = false, false
}

// findLateVersions finds those that were first shown, or first known to be the run's, behind the cut.
func (c *apiChecker) findLateVersions(o *object) {
	if o.foreign {
		o.foreign = false
		c.holdAll()
	}
	for _, v := range o.versions {
		if !v.settled && c.hasCut() && v.revision <= c.past.revision {
			c.holdRevision(v.revision)
		}
	}
}

// findLateStart finds whether a new watch is owed a change that has been forgotten.
func (c *apiChecker) findLateStart(w *apiWatch, keys span) {
	if w.first > c.past.past {
		return
	}
	late := slices.ContainsFunc(c.within(keys), func(o *object) bool {
		return o != nil && o.trimmed && o.versions[0].revision >= w.first
	})
	for _, f := range c.past.folders {
		late = late || f.revision >= w.first && c.rank(f.first) < keys.to && keys.from <= c.rank(f.last)
	}
	if late {
		c.holdRevision(w.first)
	}
}

// recallEndings applies the judged answers which said that a version was no longer current. One
// that something has shown since has to be judged anew.
func (c *apiChecker) recallEndings() {
	for _, v := range c.versions {
		ended := v.past.replaced
		if ended.by != 0 && (v.held.revision >= ended.revision || v.read.time > ended.time) {
			c.holdTime(ended.time)
		}
		if doubted := v.past.doubted; doubted.by != 0 && v.held.revision >= doubted.revision {
			c.holdTime(doubted.time)
		}
		v.replaced.lower(ended)
		v.removed.lower(v.past.removed)
	}
}

// askUnlisted needs the forgotten objects back if the closing lists may have left some out.
func (c *apiChecker) askUnlisted() {
	closed := joinIntervals(c.closed)
	for _, f := range c.past.folders {
		first, last := int64(c.rank(f.first)), int64(c.rank(f.last))
		if in, some := closed.above(first - 1); !some || in.first > first || in.last < last {
			c.etcd.hints.turnOn(&c.etcd.hints.keepDormant)
		}
	}
}
