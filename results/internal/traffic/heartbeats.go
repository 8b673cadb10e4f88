package traffic

import (
	"cmp"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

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

func newHeartbeats(plan history.Workload, active timeline.Span, windows int) *Heartbeats {
	h := &Heartbeats{plan: plan, active: active, renewed: map[int64]time.Duration{}}
	for range windows {
		h.Windows = append(h.Windows, heartbeatGaps{Lost: map[int64]bool{}})
	}
	return h
}

func (h *Heartbeats) place(windows []timeline.Window) {
	for i, w := range windows {
		h.Windows[i].Window = w.Within(h.active)
	}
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
		if g := &h.Windows[i]; (gap.Length() > g.Longest || gap.Length() >= h.plan.Grace) && g.Window.Overlaps(gap) {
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
