package results

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// traffic is what the workloads did, added up for each window.
type traffic struct {
	// checked is the checker's report on the same history.
	checked  checker.Report
	timeline *timeline
	// windows holds the measured window, and then the part of it that each of
	// the timeline's faults took.
	windows   []window
	workloads []*workload
	byName    map[string]*workload
	// writes follows all writes, and memberWrites those sent to each member.
	writes       availability
	memberWrites map[string]*availability
	// lag is how late the harness started operations.
	lag           distribution
	errors        errorCounts
	api           apiTraffic
	outsideFaults outsideFaults
	// full is when etcd last refused a write for want of space, or zero once it has
	// stored a value that was sent after that.
	full time.Duration

	inFlight    map[uint64]call
	watchLag    *watchLag
	disruptions disruptions
	volume      writeVolume
	signals     signals
}

// wholeRun is the index of the measured window in traffic.windows.
const wholeRun = 0

// workload is the traffic of one workload.
type workload struct {
	history.Workload
	active span
	// tallies has one entry for each of traffic.windows. kinds covers the first.
	tallies    []tally
	kinds      map[string]*tally
	series     *series
	writes     availability
	heartbeats *heartbeats
	// beat is set once a heartbeat has come due.
	beat bool
	// everDue counts its operations, those of the warm-up too.
	everDue count
}

// sending says whose a request was, and when it left.
type sending struct {
	workload *workload
	time     time.Duration
}

// call is a request of the load that has no answer yet.
type call struct {
	sending
	effect       effect
	guarded, api bool
	// put names the value of a put through the API, as watchLag knows it.
	put uint64
}

func readTraffic(records history.Records, line *timeline) (*traffic, error) {
	line.continueRaft()
	t := newTraffic(line)
	// A history that is still being written may have grown since the first pass.
	left := line.records
	for record, err := range records {
		if err == nil {
			err = t.add(record)
		}
		if err != nil {
			return nil, err
		}
		if left--; left == 0 {
			break
		}
	}
	if left > 0 {
		return nil, errors.New("the history was shorter when it was read again")
	}
	for _, w := range t.workloads {
		if w.Heartbeat != "" && !w.beat {
			// It is spread over two clusters, and its nodes and locks are on the other.
			w.heartbeats, w.Locks = nil, 0
		}
		if w.heartbeats != nil {
			w.heartbeats.finish()
		}
	}
	t.endHeldOutages()
	t.rateOutsideFaults()
	return t, nil
}

func newTraffic(line *timeline) *traffic {
	t := &traffic{
		timeline: line, windows: []window{newWindow(line.measured)}, byName: map[string]*workload{},
		memberWrites: map[string]*availability{}, inFlight: map[uint64]call{},
		errors: errorCounts{}, disruptions: disruptions{streams: map[uint64]stream{}, heard: map[watcher]time.Duration{}},
	}
	t.watchLag = newWatchLag(func(write sending, arrived time.Duration) {
		t.eachTally(write, func(sum *tally) { sum.watchLag.add(arrived - write.time) })
	})
	for _, f := range line.faults {
		t.windows = append(t.windows, f.window().within(line.measured))
	}
	t.outsideFaults = newOutsideFaults(line)
	t.api = apiTraffic{probes: t.newWorkload(history.Workload{End: line.header.Duration}), probeErrors: errorCounts{}}
	for _, plan := range line.header.Workloads {
		w := t.newWorkload(plan)
		if plan.Nodes > 0 {
			// The warm-up counts too: a node does not get its grace period anew.
			windows := append([]window{newWindow(line.load)}, t.windows[1:]...)
			w.heartbeats = newHeartbeats(plan, w.active, windows)
			if line.header.Shard != nil || line.header.Merge != nil {
				w.heartbeats.firstDue = map[int64]time.Duration{}
			}
		}
		t.workloads = append(t.workloads, w)
		t.byName[plan.Name] = w
	}
	return t
}

func (t *traffic) newWorkload(plan history.Workload) *workload {
	return &workload{
		Workload: plan, active: t.timeline.active(plan), tallies: make([]tally, len(t.windows)),
		kinds: map[string]*tally{}, series: newSeries(t.timeline.measured),
	}
}

func (t *traffic) add(record history.Record) error {
	if r, isWatch := record.(*history.WatchAnswer); isWatch {
		// It needs the stream's last news, which disruptions is about to replace.
		t.watchStatus(r)
	}
	t.signals.add(record)
	t.volume.add(record, t.timeline.load)
	t.disruptions.add(record)
	switch r := record.(type) {
	case *history.Operation:
		w, err := t.workloadNamed(r.Workload)
		if err != nil {
			return err
		}
		t.operation(w, r)
	case *history.Probe:
		t.probe(&r.Operation)
	case *history.Call:
		if ofProbe(r) {
			t.inFlight[r.ID] = call{sending: sending{t.api.probes, r.Time}, api: true}
		}
		if r.Purpose != history.PurposeLoad {
			break
		}
		w, err := t.workloadNamed(r.Workload)
		if err != nil {
			return err
		}
		t.send(w, r)
	case *history.Answer:
		t.answer(r)
	case *history.WatchAnswer:
		if s := t.disruptions.streams[r.Stream]; !s.slow {
			t.watchLag.arrive(r, s.opened)
		}
	case *history.Epoch:
		t.watchLag.forgetRevisions(0)
	case *history.Restore:
		t.watchLag.forgetRevisions(r.Time)
	}
	return nil
}

func (t *traffic) workloadNamed(name string) (*workload, error) {
	if w := t.byName[name]; w != nil {
		return w, nil
	}
	return nil, fmt.Errorf("the history has traffic of the workload %q, which its header does not name", name)
}

func (t *traffic) operation(w *workload, op *history.Operation) {
	// The warm-up's backlog would pass for throughput.
	if t.timeline.measured.contains(op.Due) {
		t.measure(w, op)
	}
	w.everDue.add(countOf(op))
	heartbeat := w.Heartbeat == "" || op.Kind == w.Heartbeat
	w.beat = w.beat || heartbeat
	if !op.Write || op.Unchanged {
		return
	}
	// A full database still lets deletes through, and is no less down for that.
	if t.full == 0 || op.Ending != history.Completed {
		t.followWrite(w, op)
	}
	if w.heartbeats != nil && heartbeat {
		if w.heartbeats.due(op.Object, op.Due); op.Ending == history.Completed {
			w.heartbeats.renew(op.Object, op.Time)
		}
	}
}

func (t *traffic) followWrite(w *workload, op *history.Operation) {
	if w.viaAPI() {
		t.api.writes.add(op)
	}
	t.writes.add(op)
	w.writes.add(op)
	if op.Member != "" {
		if t.memberWrites[op.Member] == nil {
			t.memberWrites[op.Member] = &availability{}
		}
		t.memberWrites[op.Member].add(op)
	}
}

func (w *workload) measure(op *history.Operation, windows []window) {
	for i, window := range windows {
		w.tallies[i].add(op, window, w.active)
	}
	if w.kinds[op.Kind] == nil {
		w.kinds[op.Kind] = &tally{}
	}
	w.kinds[op.Kind].add(op, windows[wholeRun], w.active)
	w.series.add(op)
}

func (t *traffic) measure(w *workload, op *history.Operation) {
	w.measure(op, t.windows)
	t.outsideFaults.add(op)
	if op.Ending != history.Completed {
		t.errors.add(op)
	}
	// A closed loop has no plan to be late for. Lag is compared with latency, so it
	// covers no operation that latency does not.
	if w.Clients == 0 && !op.Queued && CountsInLatency(op) {
		t.lag.add(op.Started - op.Due)
	}
}

// endHeldOutages ends with the load the outages that only went on because the run
// kept a fault in force until it had given the last write up.
func (t *traffic) endHeldOutages() {
	end := t.timeline.load.end
	held := func(writes *availability) bool {
		for r := range t.timeline.rounds {
			if r.confirmed && r.start < end && r.end >= max(writes.last, end) {
				return true
			}
		}
		return false
	}
	if held(&t.api.writes) {
		t.api.writes.heldFrom = end
	}
	if !held(&t.writes) {
		return
	}
	t.writes.heldFrom = end
	for _, w := range t.workloads {
		w.writes.heldFrom = end
	}
	for _, writes := range t.memberWrites {
		writes.heldFrom = end
	}
}

func (t *traffic) send(w *workload, r *history.Call) {
	c := call{sending: sending{w, r.Time}, effect: effectOf(&r.Request), guarded: r.Request.Txn != nil, api: r.API}
	t.eachTally(c.sending, func(sum *tally) { sum.calls++ })
	t.watchLag.send(&c, &r.Request)
	t.inFlight[r.ID] = c
}

// noSpace is in etcd's refusal, and in a real API server's answer that passes it on.
const noSpace = "database space exceeded"

func (t *traffic) answer(r *history.Answer) {
	c, ofLoad := t.inFlight[r.Call]
	if !ofLoad {
		return
	}
	delete(t.inFlight, r.Call)
	took := r.Time - c.time
	answered := r.Outcome == history.Succeeded
	wrote := answered && (c.effect.changed(&r.Response) || c.api && c.effect.delete && markedForDeletion(&r.Response))
	if !answered && strings.Contains(r.Error, noSpace) {
		t.full = r.Time
	} else if answered && c.time > t.full && c.effect.stored(&r.Response) {
		t.full = 0
	}
	conflict := c.guarded && !r.Response.Succeeded
	if c.api {
		conflict = r.Response.Status == http.StatusConflict
	}
	t.eachTally(c.sending, func(sum *tally) {
		if answered || took >= slowRefusal {
			sum.service.add(took)
		}
		if wrote {
			sum.writes++
		}
		if answered && conflict {
			sum.conflicts++
		}
		if !answered || r.Response.Status != http.StatusNotFound {
			sum.statuses.add(r.Response.Status)
		}
	})
	t.watchLag.answer(c, wrote, r.Response.Revision)
}

// eachTally visits the tallies of the windows in which a request was sent. One that
// left during the drain serves an operation that was due before, and so counts as
// sent at the load's last moment.
func (t *traffic) eachTally(s sending, visit func(*tally)) {
	sent := min(s.time, t.timeline.load.end-1)
	for i, window := range t.windows {
		if window.contains(sent) {
			visit(&s.workload.tallies[i])
		}
	}
}

// total adds up all workloads in one of t.windows.
func (t *traffic) total(window int) *tally {
	var sum tally
	for _, w := range t.workloads {
		sum.merge(&w.tallies[window])
	}
	sum.achieved.add(sum.overdue)
	return &sum
}
