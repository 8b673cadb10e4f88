package traffic

import (
	"math/bits"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

const (
	tick = time.Millisecond
	// leastOutage is the shortest outage that counts in unavailable.total. Every
	// write is a short one.
	leastOutage = 500 * time.Millisecond
	// lull is a time without writes that ends an outage, unless the next write fails
	// too. Otherwise a member whose clients had left would seem down until they return.
	lull = time.Second
	// ticksKept is how far back a long run keeps its ticks. A write that waits for longer, while
	// others succeed, counts as due only from then.
	ticksKept = 10 * time.Minute
)

// Availability follows a stream of writes, to find when they were due and none
// succeeded. It marks ticks, so the order in which writes are added does not matter.
// Then it settles them into the few outages that a window can ask about.
type Availability struct {
	// ticks starts with the 64 from first on, of which those before next are settled.
	ticks       []tickWord
	first, next int64
	// forgets is set in a long run.
	forgets bool
	// lastDue has when the latest write through each member came due.
	lastDue []memberDue
	// last is when the latest write ended.
	last time.Duration
	// heldFrom, if set, is where an outage that never ends is cut off.
	heldFrom time.Duration

	// edges has, in order, the times at which a window starts or ends, or from which nextSuccess
	// may look. The outages so far have passed some, and the successes have answered some.
	// They may change, but only long after the ticks that are settled.
	edges            *[]time.Duration
	passed, answered int
	// parts is the open outage, split at a lull until a failure joins it up.
	parts []timeline.Span
	// outages has those that are long or cross an edge, and the longest of the others between two
	// edges. standsIn says that the last is such a one, since the edge that was passed last.
	outages  []timeline.Span
	standsIn bool
	// successes has the first tick with one after each edge.
	successes []int64
}

// A tickWord has a bit for each of 64 ticks.
type tickWord struct{ waiting, failed, succeeded uint64 }

type memberDue struct {
	member string
	due    time.Duration
}

func tickOf(t time.Duration) int64 { return int64(max(t, 0) / tick) }

// edgesOf gives the edges of an Availability.
func edgesOf(measured timeline.Span, rounds []timeline.Span) []time.Duration {
	edges := []time.Duration{measured.Start, measured.End}
	for _, r := range rounds {
		edges = append(edges, r.Start-lately, r.Start, r.End)
	}
	slices.Sort(edges)
	return edges
}

func (t *Traffic) newAvailability() Availability {
	return Availability{edges: &t.edges, forgets: t.Timeline.Long()}
}

func (a *Availability) add(op *history.Operation) {
	a.last = max(a.last, op.Time)
	if i := slices.IndexFunc(a.lastDue, func(m memberDue) bool { return m.member == op.Member }); i >= 0 {
		a.lastDue[i].due = max(a.lastDue[i].due, op.Due)
	} else {
		a.lastDue = append(a.lastDue, memberDue{op.Member, max(op.Due, 0)})
	}
	from, end := max(tickOf(op.Due), a.next)-a.first, max(tickOf(op.Time), a.next)-a.first
	missing := int(end>>6) + 1 - len(a.ticks)
	if missing > 0 {
		a.ticks = append(a.ticks, make([]tickWord, missing)...)
	}
	for from < end {
		n := min(64-from&63, end-from)
		a.ticks[from>>6].waiting |= ^uint64(0) >> (64 - n) << (from & 63)
		from += n
	}
	if op.Ending == history.Completed {
		a.ticks[end>>6].succeeded |= 1 << (end & 63)
	} else {
		a.ticks[end>>6].failed |= 1 << (end & 63)
	}
	if kept := int(ticksKept / tick / 64); a.forgets && missing > 0 && len(a.ticks) > kept+kept/2 {
		a.settleBefore(len(a.ticks) - kept)
	}
}

// settleBefore goes up to the last success before a word, since a write that is yet to be
// added may have waited through all of an outage that is still open.
func (a *Availability) settleBefore(word int) {
	for word--; word > 0 && a.ticks[word].succeeded == 0; {
		word--
	}
	if word > 0 {
		a.settle(a.first + int64(word<<6+bits.Len64(a.ticks[word].succeeded)))
		a.ticks = slices.Delete(a.ticks, 0, word)
		a.first += int64(word << 6)
	}
}

// settle finds each time from when a write was due until one succeeded, in the ticks before
// end. A write that succeeded within a tick gives an empty one.
func (a *Availability) settle(end int64) {
	for w, word := range a.ticks {
		for marked := word.waiting | word.failed | word.succeeded; marked != 0; marked &= marked - 1 {
			i, bit := a.first+int64(w<<6+bits.TrailingZeros64(marked)), marked&-marked
			if i >= end {
				a.next = end
				return
			}
			if i >= a.next {
				a.settleTick(i, word.waiting&bit != 0, word.failed&bit != 0, word.succeeded&bit != 0)
			}
		}
	}
	a.next = end
}

func (a *Availability) settleTick(i int64, waiting, failed, succeeded bool) {
	now := time.Duration(i) * tick
	if len(a.parts) == 0 || now-a.parts[len(a.parts)-1].End >= lull {
		a.parts = append(a.parts, timeline.Between(now, now))
	}
	a.parts[len(a.parts)-1].End = now
	if !succeeded {
		if failed {
			a.parts = append(a.parts[:0], timeline.Between(a.parts[0].Start, now))
		}
		return
	}
	for _, part := range a.parts {
		a.keep(a.observed(part))
	}
	if a.parts = a.parts[:0]; waiting || failed {
		a.parts = append(a.parts, timeline.Between(now, now))
	}
	before := a.answered
	for edges := *a.edges; a.answered < len(edges) && tickOf(edges[a.answered]) < i; {
		a.answered++
	}
	if a.answered > before {
		a.successes = append(a.successes, i)
	}
}

// keep takes outages in the order of their starts.
func (a *Availability) keep(outage timeline.Span) {
	edges := *a.edges
	for ; a.passed < len(edges) && edges[a.passed] <= outage.Start; a.passed++ {
		a.standsIn = false
	}
	minor := outage.Length() < leastOutage && (a.passed == len(edges) || outage.End <= edges[a.passed])
	if last := len(a.outages) - 1; !minor || !a.standsIn {
		a.outages = append(a.outages, outage)
		a.standsIn = minor
	} else if outage.Length() > a.outages[last].Length() {
		a.outages[last] = outage
	}
}

// finish comes after the last write. An outage that is still open lasts until that was given up.
func (a *Availability) finish() {
	a.settle(max(tickOf(a.last), a.next) + 1)
	if len(a.parts) > 0 {
		if a.heldFrom > 0 {
			a.parts[0].End = min(a.parts[0].End, a.heldFrom)
		}
		a.keep(a.observed(a.parts[0]))
	}
	a.ticks = nil
}

// observed ends an outage with the last write that came due, if only a minority of
// the members had writes come due in it. The others might have served, and nothing asked them.
func (a *Availability) observed(outage timeline.Span) timeline.Span {
	var last time.Duration
	involved := 0
	for _, m := range a.lastDue {
		if last = max(last, m.due); m.due >= outage.Start {
			involved++
		}
	}
	if 2*involved < len(a.lastDue) {
		outage.End = min(outage.End, max(last, outage.Start))
	}
	return outage
}

// Unavailable returns the length of the longest outage that touches one of Traffic.Windows, and
// those that are long enough to add up. It reports false if no write was due in w.
//
// Each counts from where it enters w to its own end, even beyond w: a fault of a moment
// that stops writes for a second has cost a second.
func (a *Availability) Unavailable(w timeline.Window) (longest time.Duration, long []timeline.Span, observed bool) {
	for _, outage := range a.outages {
		start, touches := w.Enter(timeline.Between(outage.Start, max(outage.End, outage.Start+1)))
		if !touches {
			continue
		}
		outage.Start = start
		longest, observed = max(longest, outage.Length()), true
		if outage.Length() >= leastOutage {
			long = append(long, outage)
		}
	}
	return longest, long, observed
}

// nextSuccess returns the first tick after one of the edges in which a write succeeded.
func (a *Availability) nextSuccess(edge time.Duration) (time.Duration, bool) {
	if i, _ := slices.BinarySearch(a.successes, tickOf(edge)+1); i < len(a.successes) {
		return time.Duration(a.successes[i]) * tick, true
	}
	return 0, false
}

// finishOutages ends with the load the outages that only went on because the run
// kept a fault in force until it had given the last write up.
func (t *Traffic) finishOutages() {
	end := t.Timeline.Load.End
	heldFrom := func(writes *Availability) time.Duration {
		if slices.ContainsFunc(t.Timeline.Rounds, func(r *timeline.Round) bool {
			return r.Confirmed && r.Start < end && r.End >= max(writes.last, end)
		}) {
			return end
		}
		return 0
	}
	t.API.Writes.heldFrom = heldFrom(&t.API.Writes)
	t.API.Writes.finish()
	t.Writes.heldFrom = heldFrom(&t.Writes)
	t.Writes.finish()
	for _, w := range t.Workloads {
		w.Writes.heldFrom = t.Writes.heldFrom
		w.Writes.finish()
	}
	for _, writes := range t.MemberWrites {
		writes.heldFrom = t.Writes.heldFrom
		writes.finish()
	}
}
