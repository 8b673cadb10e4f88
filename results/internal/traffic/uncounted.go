package traffic

import (
	"net/http"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// A fault's record may come after those of requests that it is earlier than. So what counts in
// a window waits, until the records have moved on by settling or mostUncounted have piled up.
const (
	settling      = time.Second
	mostUncounted = 1 << 19
)

// uncounted has what some records in a row add to the windows.
type uncounted struct {
	calls      []sending
	answers    []answered
	deliveries []delivery
	operations []operation
	statuses   []endedWatch
	// latest is the latest time that decides the windows of any.
	latest time.Duration
}

// answered is how a measured call ended.
type answered struct {
	sending
	took             time.Duration
	status           int64
	succeeded, wrote bool
	conflict         bool
}

// A delivery is a write's event on one watch.
type delivery struct {
	sending
	lag time.Duration
}

type operation struct {
	history.Operation
	workload *Workload
	// whileFull says that the database refused puts when it ended.
	whileFull bool
}

// An endedWatch runs from its last news until an API server ended it with a status.
type endedWatch struct {
	timeline.Span
	workload *Workload
	status   int64
}

func (u *uncounted) len() int {
	return len(u.calls) + len(u.answers) + len(u.deliveries) + len(u.operations) + len(u.statuses)
}

func (u *uncounted) addOperation(w *Workload, op *history.Operation, whileFull bool) {
	u.operations = append(u.operations, operation{*op, w, whileFull})
	u.latest = max(u.latest, op.Due, op.Time)
}

// countSettled counts the older of the two batches, if its time has come, and starts another.
func (t *Traffic) countSettled() error {
	n, begun := t.recent.len(), t.schedule.Load.Start != timeline.NotYet
	settled := t.Timeline.Whole || begun && t.older.latest+settling < t.now
	switch {
	// A batch must be worth going over all the rounds for.
	case n < mostUncounted && (!settled || n < 4*len(t.edges)):
		return nil
	case !begun:
		return errWrongGuess
	}
	if err := t.reschedule(); err != nil {
		return err
	}
	t.count(&t.older)
	t.older, t.recent = t.recent, t.older
	return nil
}

// count empties u.
func (t *Traffic) count(u *uncounted) {
	if u.len() > 0 || u.latest > 0 {
		t.counted = max(t.counted, u.latest)
	}
	for _, c := range u.calls {
		for _, window := range t.windowsOf(c) {
			t.tallyOf(c, window).Calls++
		}
	}
	for i := range u.answers {
		a := &u.answers[i]
		for _, window := range t.windowsOf(a.sending) {
			t.tallyOf(a.sending, window).addAnswer(a, t.weightAt(a.time))
		}
	}
	for _, d := range u.deliveries {
		for _, window := range t.windowsOf(d.sending) {
			t.tallyOf(d.sending, window).WatchLag.addWeighted(d.lag, t.weightAt(d.time))
		}
	}
	for i := range u.operations {
		if op := &u.operations[i]; op.workload == t.API.Probes {
			t.countProbe(&op.Operation)
		} else {
			t.countOperation(op.workload, &op.Operation, op.whileFull)
		}
	}
	for _, ended := range u.statuses {
		for i, window := range t.Windows {
			if window.Overlaps(ended.Span) {
				ended.workload.Tallies[i].Statuses.add(ended.status, 1)
			}
		}
	}
	*u = uncounted{
		calls: u.calls[:0], answers: u.answers[:0], deliveries: u.deliveries[:0], operations: u.operations[:0],
	}
}

func (t *Tally) addAnswer(a *answered, weight int64) {
	if a.succeeded || a.took >= slowRefusal {
		t.Service.addWeighted(a.took, weight)
	}
	if a.wrote {
		t.Writes++
	}
	if a.succeeded && a.conflict {
		t.Conflicts++
	}
	if !a.succeeded || a.status != http.StatusNotFound {
		t.Statuses.add(a.status, 1)
	}
}

// windowsOf gives the windows in which a request was sent. One that
// left during the drain serves an operation that was due before, and so counts as
// sent at the load's last moment.
func (t *Traffic) windowsOf(s sending) []int { return t.index.at(min(s.time, t.schedule.Load.End-1)) }

func (t *Traffic) tallyOf(s sending, window int) *Tally {
	return &t.numbered[s.workload].Tallies[window]
}

func (t *Traffic) weightAt(at time.Duration) int64 {
	if at < t.schedule.Weighting.Compaction.End {
		return t.earlyWeight
	}
	return t.lateWeight
}

// reschedule takes the timeline's schedule, unless that would have counted something otherwise.
func (t *Traffic) reschedule() error {
	before, now := t.schedule, t.Timeline.Schedule()
	if !before.SamePhases(now, t.Volume.latest) || t.counted != nothing && !before.SameWindows(now, t.counted) {
		return errWrongGuess
	}
	t.schedule = now
	if now.Load != before.Load {
		t.placeLoad()
	}
	t.placeWindows()
	return nil
}

// placeLoad comes before anything is counted.
func (t *Traffic) placeLoad() {
	line := t.Timeline
	t.frame = newFrame(line)
	t.OutsideFaults.origin = line.Load.Start
	for _, w := range t.numbered[1:] {
		w.Active = line.Active(w.Workload)
		w.Series = newSeries(t.frame)
		if w.Nodes > 0 {
			w.Heartbeats = newHeartbeats(w.Workload, w.Active, len(w.Tallies))
			if line.Header.Shard != nil || line.Header.Merge != nil {
				w.Heartbeats.firstDue = map[int64]time.Duration{}
			}
		}
	}
}

func (t *Traffic) placeWindows() {
	measured, weighting := t.Timeline.Measured, t.schedule.Weighting
	t.earlyWeight = weighting.At(weighting.Compaction.End - 1)
	t.lateWeight = weighting.At(weighting.Compaction.End)
	t.Windows = []timeline.Window{timeline.NewWindow(measured)}
	for _, rounds := range t.schedule.Rounds {
		t.Windows = append(t.Windows, timeline.NewWindow(rounds...).Within(measured))
	}
	t.index = newWindowIndex(t.Windows)
	rounds := slices.Concat(t.schedule.Rounds...)
	t.edges = edgesOf(measured, rounds)
	t.OutsideFaults.place(rounds)
	for _, w := range t.Workloads {
		if w.Heartbeats != nil {
			// The warm-up counts too: a node does not get its grace period anew.
			w.Heartbeats.place(append([]timeline.Window{timeline.NewWindow(t.schedule.Load)}, t.Windows[1:]...))
		}
	}
}
