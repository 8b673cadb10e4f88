package traffic

import (
	"cmp"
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
)

// Availability follows a stream of writes, to find when they were due and none
// succeeded. It marks ticks, so the order in which writes are added does not matter.
type Availability struct {
	waiting, failed, succeeded ticks
	// lastDue is when the latest write through each member came due.
	lastDue map[string]time.Duration
	// last is when the latest write ended.
	last time.Duration
	// heldFrom, if set, is where an outage that never ends is cut off.
	heldFrom time.Duration
}

// ticks is a set of ticks of the history's clock.
type ticks []uint64

func tickOf(t time.Duration) int64 { return int64(max(t, 0) / tick) }

func (s ticks) has(i int64) bool { return i/64 < int64(len(s)) && s[i/64]&(1<<(i%64)) != 0 }

// mark adds the ticks from first up to, but without, end.
func (s *ticks) mark(first, end int64) {
	if missing := int((end+63)/64) - len(*s); missing > 0 {
		*s = append(*s, make(ticks, missing)...)
	}
	for first < end {
		n := min(64-first%64, end-first)
		(*s)[first/64] |= ^uint64(0) >> (64 - n) << (first % 64)
		first += n
	}
}

func (a *Availability) add(op *history.Operation) {
	end := tickOf(op.Time)
	a.last = max(a.last, op.Time)
	if a.lastDue == nil {
		a.lastDue = map[string]time.Duration{}
	}
	a.lastDue[op.Member] = max(a.lastDue[op.Member], op.Due)
	a.waiting.mark(tickOf(op.Due), end)
	if op.Ending == history.Completed {
		a.succeeded.mark(end, end+1)
	} else {
		a.failed.mark(end, end+1)
	}
}

// eachOutage visits each time from when a write was due until one succeeded, or until
// the last was given up. A write that succeeded within a tick gives an empty one.
func (a *Availability) eachOutage(visit func(timeline.Span)) {
	// parts is the open outage, split at a lull until a failure joins it up.
	var parts []timeline.Span
	for i := range tickOf(a.last) + 1 {
		succeeded, failed, waiting := a.succeeded.has(i), a.failed.has(i), a.waiting.has(i)
		if !succeeded && !failed && !waiting {
			continue
		}
		now := time.Duration(i) * tick
		if len(parts) == 0 || now-parts[len(parts)-1].End >= lull {
			parts = append(parts, timeline.Between(now, now))
		}
		parts[len(parts)-1].End = now
		if succeeded {
			for _, part := range parts {
				visit(a.observed(part))
			}
			if parts = parts[:0]; waiting || failed {
				parts = append(parts, timeline.Between(now, now))
			}
		} else if failed {
			parts = append(parts[:0], timeline.Between(parts[0].Start, now))
		}
	}
	// Its last write failed, or it would not be open.
	if len(parts) > 0 {
		if a.heldFrom > 0 {
			parts[0].End = min(parts[0].End, a.heldFrom)
		}
		visit(a.observed(parts[0]))
	}
}

// observed ends an outage with the last write that came due, if only a minority of
// the members had writes come due in it. The others might have served, and nothing asked them.
func (a *Availability) observed(outage timeline.Span) timeline.Span {
	var last time.Duration
	involved := 0
	for _, due := range a.lastDue {
		if last = max(last, due); due >= outage.Start {
			involved++
		}
	}
	if 2*involved < len(a.lastDue) {
		outage.End = min(outage.End, max(last, outage.Start))
	}
	return outage
}

// Unavailable returns the length of the longest outage that touches w, and those that are
// long enough to add up. It reports false if no write was due in w.
//
// Each counts from where it enters w to its own end, even beyond w: a fault of a moment
// that stops writes for a second has cost a second.
func (a *Availability) Unavailable(w timeline.Window) (longest time.Duration, long []timeline.Span, observed bool) {
	a.eachOutage(func(outage timeline.Span) {
		start, touches := w.Enter(timeline.Between(outage.Start, max(outage.End, outage.Start+1)))
		if !touches {
			return
		}
		outage.Start = start
		longest, observed = max(longest, outage.Length()), true
		if outage.Length() >= leastOutage {
			long = append(long, outage)
		}
	})
	return longest, long, observed
}

// nextSuccess returns the first tick after t in which a write succeeded.
func (a *Availability) nextSuccess(t time.Duration) (time.Duration, bool) {
	for i := tickOf(t) + 1; i <= tickOf(a.last); i++ {
		if a.succeeded.has(i) {
			return time.Duration(i) * tick, true
		}
	}
	return 0, false
}

// endHeldOutages ends with the load the outages that only went on because the run
// kept a fault in force until it had given the last write up.
func (t *Traffic) endHeldOutages() {
	end := t.Timeline.Load.End
	held := func(writes *Availability) bool {
		return slices.ContainsFunc(t.Timeline.Rounds, func(r *timeline.Round) bool {
			return r.Confirmed && r.Start < end && r.End >= max(writes.last, end)
		})
	}
	if held(&t.API.Writes) {
		t.API.Writes.heldFrom = end
	}
	if !held(&t.Writes) {
		return
	}
	t.Writes.heldFrom = end
	for _, w := range t.Workloads {
		w.Writes.heldFrom = end
	}
	for _, writes := range t.MemberWrites {
		writes.heldFrom = end
	}
}

// Heartbeats follows the nodes of one workload.
type Heartbeats struct {
	plan   history.Workload
	active timeline.Span
	// renewed holds the latest renewal of each node that has had one.
	renewed map[int64]time.Duration
	// firstDue is nil unless shards have shifted the nodes' turns.
	firstDue map[int64]time.Duration
	Windows  []heartbeatGaps
}

// heartbeatGaps describes the times between renewals that touch one window, each at its
// full length.
type heartbeatGaps struct {
	Window  timeline.Window
	Longest time.Duration
	Lost    map[int64]bool
}

func newHeartbeats(plan history.Workload, active timeline.Span, windows []timeline.Window) *Heartbeats {
	h := &Heartbeats{plan: plan, active: active, renewed: map[int64]time.Duration{}}
	for _, w := range windows {
		h.Windows = append(h.Windows, heartbeatGaps{Window: w.Within(active), Lost: map[int64]bool{}})
	}
	return h
}

// due notes a heartbeat, however it ended.
func (h *Heartbeats) due(node int64, at time.Duration) {
	if first, seen := h.firstDue[node]; h.firstDue != nil && (!seen || at < first) {
		h.firstDue[node] = at
	}
}

func (h *Heartbeats) renew(node int64, at time.Duration) {
	previous, renewed := h.renewed[node]
	if interval := h.plan.Interval; !renewed {
		// In a running cluster, its last renewal came one interval before its first here.
		previous = h.active.Start - interval + time.Duration(float64(interval)*float64(node)/float64(h.plan.Nodes))
		if h.firstDue != nil && interval > 0 {
			previous = min(cmp.Or(h.firstDue[node], h.active.End)-interval, h.active.Start+interval)
		}
	}
	gap := timeline.Between(previous, min(at, h.active.End))
	h.renewed[node] = max(gap.Start, gap.End)
	for i := range h.Windows {
		if g := &h.Windows[i]; g.Window.Overlaps(gap) {
			g.Longest = max(g.Longest, gap.Length())
			if gap.Length() >= h.plan.Grace {
				g.Lost[node] = true
			}
		}
	}
}

// finish ends every node's last gap at the end of the workload.
func (h *Heartbeats) finish() {
	for node := range h.renewed {
		h.renew(node, h.active.End)
	}
	// The nodes that never renewed take numbers that are free.
	for node := int64(0); len(h.renewed) < h.plan.Nodes; node++ {
		h.renew(node, h.active.End)
	}
}
