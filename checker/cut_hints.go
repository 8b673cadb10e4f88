package checker

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// hints is what one pass over an epoch tells the next: where it cut too soon, and what it
// forgot and then needed. They name things as the history does, or by IDs that every pass shares.
type hints struct {
	*sharedHints
	// ahead holds the calls to read before all others, since they reach far back.
	ahead map[sending]opID
	// showings holds what late answers and events say of earlier versions.
	showings map[namedVersion][]showing
	// coverage holds what watches came to cover only late, by their numbers.
	coverage map[int]namedCoverage
	holds    []hold
	// values are those that nothing explained. The calls that sent them are kept.
	values map[value]bool
	// vague holds the keys whose state is at some point not known, after a finding has relied on it.
	vague map[string]bool

	// The others only serve the report: witnesses and moments of keys to keep, and the ranges
	// whose first change tells whether a watcher went stale.
	witnesses map[witness]bool
	moments   map[string][]int64
	ranges    map[rangeAfter]bool
	// focused is set once a hold lies around the first wrong revision.
	focused bool
}

// sharedHints concern the whole history.
type sharedHints struct {
	epochs []*hints
	// restores are known ahead, so that each snapshot is taken before it is forgotten. No epoch
	// is finished until lastStraggler records have been read.
	restores      []history.Restore
	lastStraggler int
	// keepDormant lifts limits.dormant and limits.aftermath, and whole forbids every cut.
	keepDormant, whole bool
	// wordings is how many findings of each category to put in words.
	wordings int

	// late counts this pass's new hints that can change a verdict, and lacking the others.
	late, lacking int
	// droppedDormant is set once it has forgotten something that could still matter.
	droppedDormant bool
}

// sending tells a call from any other with its ID.
type sending struct {
	call uint64
	time time.Duration
}

type namedVersion struct {
	name string
	// contents has no key.
	contents contents
}

// showing says that a witness showed a version as current at a revision.
type showing struct {
	at   int64
	time time.Duration
	by   witness
}

type namedCoverage struct {
	key, end  string
	revisions interval
}

// hold keeps the cut before a time, and the past from a revision on, until a number of
// records have been read.
type hold struct {
	time  time.Duration
	past  int64
	until int
}

var noHold = hold{time: never, past: math.MaxInt64}

func newHints() *sharedHints {
	const usualWordings = 16
	return &sharedHints{wordings: usualWordings}
}

// ofEpoch takes the epochs in order.
func (h *sharedHints) ofEpoch(number int) *hints {
	if number == len(h.epochs) {
		h.epochs = append(h.epochs, &hints{
			sharedHints: h,
			ahead:       map[sending]opID{}, showings: map[namedVersion][]showing{}, coverage: map[int]namedCoverage{},
			values: map[value]bool{}, vague: map[string]bool{},
			witnesses: map[witness]bool{}, moments: map[string][]int64{}, ranges: map[rangeAfter]bool{},
		})
	}
	return h.epochs[number]
}

// note adds to a set, and counts what is new.
func note[K comparable](set map[K]bool, member K, count *int) {
	if !set[member] {
		set[member] = true
		*count++
	}
}

// turnOn sets one of the switches.
func (h *sharedHints) turnOn(on *bool) {
	if !*on {
		*on = true
		h.late++
	}
}

// held returns the tightest of the holds that are in force after a number of records.
func (h *hints) held(records int) hold {
	tightest := noHold
	for _, one := range h.holds {
		if records < one.until {
			tightest.time = min(tightest.time, one.time)
			tightest.past = min(tightest.past, one.past)
		}
	}
	return tightest
}

// hold asks the next pass to keep a time and a revision within reach until the present record.
func (l *ledger) hold(t time.Duration, past int64) {
	const nearby = 1 << 10
	h, one := l.hints, hold{t, past, l.records + 1}
	if n := len(h.holds); n > 0 && uint(one.until-h.holds[n-1].until) < nearby && h.late > 0 {
		one.time = min(one.time, h.holds[n-1].time)
		one.past = min(one.past, h.holds[n-1].past)
		h.holds = h.holds[:n-1]
	}
	h.holds = append(h.holds, one)
	h.late++
}

func (l *ledger) askAhead(id opID) {
	o := l.ops.at(id)
	switch call := (sending{o.call, o.start}); {
	case id >= firstInherited:
	case id <= l.carried:
		// It was sent in an earlier epoch, so the first cut has to wait for it.
		if l.hasCut() {
			l.hold(0, noHold.past)
		}
	case l.hints.ahead[call] == 0:
		l.hints.ahead[call] = id
		l.hints.late++
	}
}

// askShown keeps two witnesses of a version, which outweigh one, and the one that shows it longest.
func (l *ledger) askShown(v *version, s showing) {
	named := namedVersion{l.name(v.key), v.contents}
	named.contents.key = 0
	known := l.hints.showings[named]
	longest := !slices.ContainsFunc(known, func(other showing) bool { return other.at >= s.at })
	if !longest && (known[0].by != known[len(known)-1].by || known[0].by == s.by) {
		return
	}
	named.name = strings.Clone(named.name)
	if n := len(known); n > 1 && longest && slices.ContainsFunc(known[:n-1], func(o showing) bool { return o.by != s.by }) {
		known = known[:n-1]
	}
	l.hints.showings[named] = append(known, s)
	l.hints.late++
}

// askExplained is for a version that nothing explains. Its cause may have been forgotten: an
// open call, a refused one, or a write that named another revision.
func (l *ledger) askExplained(v *version) {
	if !l.hasCut() {
		return
	}
	l.askShown(v, showing{v.modified, v.seen, v.first})
	if v.last != 0 {
		l.askShown(v, showing{v.shownAt, v.seen, v.last})
	}
	if v.form == whole {
		note(l.hints.values, v.value, &l.hints.late)
	}
}

// askMoment is for the state that a key had at a revision which has been forgotten.
func (l *ledger) askMoment(key keyID, revision int64) {
	if name := strings.Clone(l.name(key)); !slices.Contains(l.hints.moments[name], revision) {
		l.hints.moments[name] = append(l.hints.moments[name], revision)
		l.hints.lacking++
	}
}

// askInOnePiece is for the first wrong revision. Whom the checks blame depends on their seeing
// both the place that a call claims and its true one, so the next pass makes no cut nearby.
func (l *ledger) askInOnePiece() {
	const after = 1 << 12
	if h := l.hints; !h.focused && h.late == 0 {
		h.focused = true
		h.holds = append(h.holds, hold{max(l.settled.time, 0) - usualLimits.lag, noHold.past, l.records + after})
		h.lacking++
	}
}

// askMissed is for the calls and messages that were looked up in vain.
func (l *ledger) askMissed() {
	for _, id := range l.ops.missed {
		note(l.hints.witnesses, id.witness(), &l.hints.lacking)
	}
	for _, id := range l.messages.missed {
		note(l.hints.witnesses, id.witness(), &l.hints.lacking)
	}
	l.ops.missed, l.messages.missed = nil, nil
	l.steps.missed, l.results.missed, l.items.missed, l.events.missed = nil, nil, nil, nil
}

// readAhead loads what the hints ask for, before the pass begins.
func (l *ledger) readAhead(records history.Records) error {
	if err := l.readCallsAhead(records); err != nil {
		return err
	}
	// The order of the versions decides between equals, so it must not be a map's.
	versions := slices.SortedFunc(maps.Keys(l.hints.showings), func(a, b namedVersion) int {
		x, y := l.hints.showings[a][0], l.hints.showings[b][0]
		return cmp.Or(cmp.Compare(x.time, y.time), cmp.Compare(a.name, b.name), cmp.Compare(x.by, y.by),
			cmp.Compare(a.contents.modified, b.contents.modified), cmp.Compare(a.contents.value, b.contents.value))
	})
	for _, named := range versions {
		c := named.contents
		c.key = l.keyID(named.name)
		id := l.intern(c)
		for _, s := range l.hints.showings[named] {
			if s.by < 0 || !l.ops.has(opID(s.by)) {
				l.attest(id, s)
				l.foretold[attestation{id, s.by}] = true
				l.versions.at(id).foretold = true
			}
		}
	}
	return nil
}

func (l *ledger) readCallsAhead(records history.Records) error {
	left, waiting := len(l.hints.ahead), map[uint64]opID{}
	if left == 0 {
		return nil
	}
	for record, err := range records {
		switch r := record.(type) {
		case *history.Call:
			if id := l.hints.ahead[sending{r.ID, r.Time}]; id != 0 {
				var o op
				o, err = l.newOp(r)
				o.ahead = true
				l.ops.put(id, o)
				l.listCompaction(id)
				waiting[r.ID] = id
			}
		case *history.Answer:
			if id := waiting[r.Call]; id != 0 {
				delete(waiting, r.Call)
				err = l.addAnswer(id, r)
				left--
			}
		case *history.Restore:
			// What is answered later belongs to another epoch.
			left -= len(waiting)
			clear(waiting)
		}
		if err != nil || left == 0 {
			return err
		}
	}
	return nil
}

// foretell takes what the hints say that watches will come to cover, and keys to be.
func (c *checker) foretell() {
	for _, number := range slices.Sorted(maps.Keys(c.ledger.hints.coverage)) {
		named := c.ledger.hints.coverage[number]
		c.retired = append(c.retired, coveredKeys{keyRange{c.ledger.keyID(named.key), c.ledger.endID(named.end)}, named.revisions})
	}
	for _, name := range slices.Sorted(maps.Keys(c.ledger.hints.vague)) {
		key := c.ledger.keyID(name)
		c.cells = grown(c.cells, key)
		c.cells[key].vague = true
	}
}
