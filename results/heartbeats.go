package results

import (
	"cmp"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// heartbeats follows the nodes of one workload.
type heartbeats struct {
	nodes           int
	grace, interval time.Duration
	active          span
	// renewed holds the latest renewal of each node that has had one.
	renewed map[int64]time.Duration
	// firstDue is nil unless shards have shifted the nodes' turns.
	firstDue map[int64]time.Duration
	windows  []heartbeatGaps
}

// heartbeatGaps describes the times between renewals that touch one window, each at its
// full length.
type heartbeatGaps struct {
	window  window
	longest time.Duration
	lost    map[int64]bool
}

func newHeartbeats(plan history.Workload, active span, windows []window) *heartbeats {
	h := &heartbeats{nodes: plan.Nodes, grace: plan.Grace, interval: plan.Interval, active: active, renewed: map[int64]time.Duration{}}
	for _, w := range windows {
		h.windows = append(h.windows, heartbeatGaps{window: w.within(active), lost: map[int64]bool{}})
	}
	return h
}

// due notes a heartbeat, however it ended.
func (h *heartbeats) due(node int64, at time.Duration) {
	if first, seen := h.firstDue[node]; h.firstDue != nil && (!seen || at < first) {
		h.firstDue[node] = at
	}
}

func (h *heartbeats) renew(node int64, at time.Duration) {
	previous, renewed := h.renewed[node]
	if !renewed {
		// In a running cluster, its last renewal came one interval before its first here.
		previous = h.active.start - h.interval + time.Duration(float64(h.interval)*float64(node)/float64(h.nodes))
		if h.firstDue != nil && h.interval > 0 {
			previous = min(cmp.Or(h.firstDue[node], h.active.end)-h.interval, h.active.start+h.interval)
		}
	}
	gap := span{previous, min(at, h.active.end)}
	h.renewed[node] = max(gap.start, gap.end)
	for i := range h.windows {
		if g := &h.windows[i]; g.window.overlaps(gap) {
			g.longest = max(g.longest, gap.length())
			if gap.length() >= h.grace {
				g.lost[node] = true
			}
		}
	}
}

// finish ends every node's last gap at the end of the workload.
func (h *heartbeats) finish() {
	for node := range h.renewed {
		h.renew(node, h.active.end)
	}
	// The nodes that never renewed take numbers that are free.
	for node := int64(0); len(h.renewed) < h.nodes; node++ {
		h.renew(node, h.active.end)
	}
}

// report adds the workload's figures for one of the windows to those in m.
func (h *heartbeats) report(m Metrics, window int) {
	g := h.windows[window]
	if len(g.window) == 0 {
		return
	}
	m.raise("heartbeat-gap.max", g.longest.Seconds())
	if h.grace > 0 && h.active.length() >= h.grace {
		m["nodes-lost"] += float64(len(g.lost))
	}
}
