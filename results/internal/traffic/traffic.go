// Package traffic adds up what the workloads did, in one pass with many readers. It pairs each
// call with its answer once, and keeps sums in place of records. Meter tells how that pass can be
// the same in which the timeline is read.
//
// Each workload has a Tally for each window, which is the measured part of the load or
// the part of that which one fault took. Latency counts from when an operation was due,
// so a stall shows in every operation that waited for it. Other readers follow outages
// of writes, heartbeats, the lag of watches, the volume written (for package forecast)
// and the signals of a cause (for package diagnose).
//
// Memory follows the live keys, the open calls and the watches' backlog. What is kept for each
// second takes a few bytes, and a long run has coarser steps.
//
// It names no metric, and judges nothing.
package traffic

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// Traffic is what the workloads did, added up for each window.
type Traffic struct {
	Timeline *timeline.Timeline
	// Windows holds the measured window, and then the part of it that each of
	// the timeline's faults took.
	Windows []timeline.Window
	// The windows, their index, the edges of each Availability, the steps of each series in frame and
	// the weights before and after the end of a compaction all follow from schedule.
	schedule                timeline.Schedule
	index                   *windowIndex
	edges                   []time.Duration
	frame                   frame
	earlyWeight, lateWeight int64

	// records counts those that were added, and now is the time of the last call or rare record.
	records int
	now     time.Duration
	// counted is the latest time whose windows have decided anything, or nothing.
	older, recent uncounted
	counted       time.Duration

	Workloads []*Workload
	ByName    map[string]*Workload
	byName    nameCache[Workload]
	// numbered has the probes too, and no workload at zero.
	numbered []*Workload
	// Writes follows all writes, and MemberWrites those sent to each member.
	Writes       Availability
	MemberWrites map[string]*Availability
	memberWrites nameCache[Availability]
	// Lag is how late the harness started operations.
	Lag           Distribution
	Errors        errorCounts
	API           apiTraffic
	OutsideFaults outsideFaults
	// full is when etcd last refused a write for want of space, or zero once it has
	// stored a value that was sent after that.
	full time.Duration

	// spareCalls holds those that have left inFlight, to save an allocation for each request.
	inFlight    table[*call]
	spareCalls  []*call
	watchLag    *watchLag
	Disruptions disruptions
	Volume      writeVolume
	Signals     Signals
	leadership  leadership
	// allSeconds is nil until it is asked for.
	allSeconds []Second
}

// WholeRun is the index of the measured window in Traffic.Windows.
const WholeRun = 0

// Workload is the traffic of one workload.
type Workload struct {
	history.Workload
	number int
	Active timeline.Span
	// Tallies has one entry for each of Traffic.Windows. Kinds covers the first.
	Tallies    []Tally
	Kinds      map[string]*Tally
	kinds      nameCache[Tally]
	Series     *series
	Writes     Availability
	Heartbeats *Heartbeats
	Queue      ownQueue
	// beat is set once a heartbeat has come due.
	beat bool
	// EverDue counts its operations, those of the warm-up too.
	EverDue count
}

// nothing is earlier than any time.
const nothing time.Duration = math.MinInt64

// New is the traffic of a history that has none. The timeline needs at least its header.
func New(line *timeline.Timeline) *Traffic {
	t := &Traffic{
		Timeline: line, schedule: line.Schedule(), counted: nothing,
		ByName: map[string]*Workload{}, numbered: []*Workload{nil}, MemberWrites: map[string]*Availability{},
		Errors: errorCounts{}, Signals: newSignals(line), Volume: newWriteVolume(),
		Disruptions: disruptions{heard: map[watcher]time.Duration{}},
	}
	t.watchLag = newWatchLag(!line.Whole, func(write sending, arrived time.Duration) {
		t.recent.deliveries = append(t.recent.deliveries, delivery{write, arrived - write.time})
	})
	t.Writes = t.newAvailability()
	t.API = apiTraffic{
		Probes: t.newWorkload(history.Workload{End: line.Header.Duration}), ProbeErrors: errorCounts{},
		Writes: t.newAvailability(),
	}
	for _, plan := range line.Header.Workloads {
		w := t.newWorkload(plan)
		t.Workloads = append(t.Workloads, w)
		t.ByName[plan.Name] = w
	}
	t.placeLoad()
	t.placeWindows()
	return t
}

func (t *Traffic) newWorkload(plan history.Workload) *Workload {
	w := &Workload{
		Workload: plan, number: len(t.numbered), Tallies: make([]Tally, 1+len(t.schedule.Rounds)),
		Kinds: map[string]*Tally{}, Writes: t.newAvailability(),
		Queue: ownQueue{quickest: map[string]*[]time.Duration{}},
	}
	t.numbered = append(t.numbered, w)
	return w
}

// tidyEvery is a number of records.
const tidyEvery = 1 << 13

// add takes a record that the timeline has taken.
func (t *Traffic) add(record history.Record) (err error) {
	switch r := record.(type) {
	case *history.Operation:
		err = t.operation(r)
	case *history.Call:
		err = t.send(r)
	case *history.Answer:
		t.answer(r)
	case *history.WatchAnswer:
		t.arrive(r)
	default:
		err = t.addRare(record)
	}
	if t.records++; err != nil || t.records%tidyEvery != 0 {
		return err
	}
	if t.watchLag.missed {
		return errWrongGuess
	}
	if t.Timeline.Whole {
		t.watchLag.oldestEvent = t.Timeline.OldestEventFrom(t.records)
	}
	t.watchLag.forget(t.oldestCall())
	t.inFlight.shrink()
	return t.countSettled()
}

func (t *Traffic) addRare(record history.Record) error {
	t.now = record.When()
	t.Signals.add(record)
	t.Disruptions.add(record)
	switch r := record.(type) {
	case *history.Phase:
		return t.reschedule()
	case *history.Probe:
		t.recent.addOperation(t.API.Probes, &r.Operation, false)
	case *history.ControlPlane:
		t.Volume.events = strings.TrimSuffix(r.Registry, "/") + "/events/"
		t.Volume.eventTTL = r.EventTTL
	case *history.Epoch:
		t.watchLag.forgetRevisions(0)
	case *history.Restore:
		t.watchLag.forgetRevisions(r.Time)
	}
	return nil
}

// finish follows the last record. The timeline must be whole by then.
func (t *Traffic) finish() error {
	if t.watchLag.missed {
		return errWrongGuess
	}
	if err := t.reschedule(); err != nil {
		return err
	}
	t.count(&t.older)
	t.count(&t.recent)
	t.older = uncounted{}
	t.recent = uncounted{}
	t.watchLag = nil
	t.Signals.Storage.flush()
	for _, w := range t.Workloads {
		if w.Heartbeat != "" && !w.beat {
			// It is spread over two clusters, and its nodes and locks are on the other.
			w.Heartbeats = nil
			w.Locks = 0
		}
		if w.Heartbeats != nil {
			w.Heartbeats.finish()
		}
	}
	t.finishOutages()
	t.leadership = newLeadership(t.Timeline)
	t.rateOutsideFaults()
	return nil
}

func (t *Traffic) arrive(r *history.WatchAnswer) {
	s := t.Disruptions.stream(r.Stream)
	if r.Status != 0 {
		t.watchStatus(r, s)
	}
	t.Signals.arrive(r, s)
	if !s.slow {
		t.watchLag.arrive(r, s.opened)
	}
	// This comes last, since it replaces the stream's last news, which watchStatus needs.
	t.Disruptions.arrive(r, s)
}

func (t *Traffic) workloadNamed(name string) (*Workload, error) {
	if w := t.byName.get(t.ByName, name); w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("the history has traffic of the workload %q, which its header does not name", name)
}

func (t *Traffic) operation(op *history.Operation) error {
	w, err := t.workloadNamed(op.Workload)
	if err != nil {
		return err
	}
	t.Volume.operation(op)
	t.recent.addOperation(w, op, t.full != 0)
	return nil
}

func (t *Traffic) countOperation(w *Workload, op *history.Operation, whileFull bool) {
	// The warm-up's backlog would pass for throughput.
	if t.Timeline.Measured.Contains(op.Due) {
		t.measure(w, op)
	}
	if op.Ending == history.Dropped {
		t.Signals.LateDrop = max(t.Signals.LateDrop, op.Time-op.Due)
	}
	w.EverDue.add(countOf(op))
	w.Queue.add(op, op.Due >= t.Timeline.Load.Start+t.Timeline.Header.Warmup)
	heartbeat := w.Heartbeat == "" || op.Kind == w.Heartbeat
	w.beat = w.beat || heartbeat
	if !op.Write || op.Unchanged {
		return
	}
	// A full database still lets deletes through, and is no less down for that.
	if !whileFull || op.Ending != history.Completed {
		t.followWrite(w, op)
	}
	if w.Heartbeats != nil && heartbeat {
		if w.Heartbeats.due(op.Object, op.Due); op.Ending == history.Completed {
			w.Heartbeats.renew(op.Object, op.Time)
		}
	}
}

func (t *Traffic) followWrite(w *Workload, op *history.Operation) {
	if w.ViaAPI() {
		t.API.Writes.add(op)
	}
	t.Writes.add(op)
	w.Writes.add(op)
	if op.Member == "" {
		return
	}
	writes := t.memberWrites.get(t.MemberWrites, op.Member)
	if writes == nil {
		writes = new(t.newAvailability())
		t.MemberWrites[op.Member] = writes
	}
	writes.add(op)
}

// tally takes an operation that came due in the measured window.
func (t *Traffic) tally(w *Workload, op *history.Operation) {
	weight := t.weightAt(op.Due)
	windows, whole := t.index.between(op.Due, op.Time)
	for _, i := range windows {
		w.Tallies[i].add(op, t.Windows[i], whole, w.Active, weight)
	}
	w.kinds.add(w.Kinds, op.Kind).add(op, t.Windows[WholeRun], whole, w.Active, weight)
	w.Series.add(op)
}

func (t *Traffic) measure(w *Workload, op *history.Operation) {
	t.tally(w, op)
	t.OutsideFaults.add(op)
	if op.Ending != history.Completed {
		t.Errors.add(op)
	}
	// A closed loop has no plan to be late for. Lag is compared with latency, so it
	// covers no operation that latency does not.
	if w.Clients == 0 && !op.Queued && CountsInLatency(op) {
		t.Lag.Add(op.Started - op.Due)
	}
}

// Total adds up all workloads in one of the Windows.
func (t *Traffic) Total(window int) *Tally {
	var sum Tally
	for _, w := range t.Workloads {
		sum.Merge(&w.Tallies[window])
	}
	sum.Achieved.add(sum.overdue)
	return &sum
}
