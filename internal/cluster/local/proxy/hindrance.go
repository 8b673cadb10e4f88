package proxy

import (
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
)

// hindrance implements control.ActiveLinkRule.
type hindrance struct {
	how   control.LinkRule
	wires []*wire
	// open counts the connections that it found.
	open int64

	mu sync.Mutex
	// before and after sum the wires' counters at its start, and once it is lifted.
	before counters
	after  *counters
}

type counters struct{ held, stopped, crossed, throttled, waited, pieces int64 }

// add takes in a wire's counters. What is still waiting counts only if asked for,
// so that a hindrance's share includes what was already waiting when it began.
func (c *counters) add(w *wire, waiting bool) {
	bytes, dials := &w.bytes.left, &w.dials.left
	if waiting {
		bytes, dials = &w.bytes.entered, &w.dials.entered
	}
	c.held += bytes.Load()
	c.stopped += dials.Load() + w.resets.Load()
	c.crossed += w.crossed.Load()
	c.throttled += w.throttled.Load()
	c.waited += w.waited.Load()
	c.pieces += w.pieces.Load()
}

// Hinder is as in control.Links. A link that no proxy serves just has no traffic.
func (n *Network) Hinder(links []control.Link, how control.LinkRule) control.ActiveLinkRule {
	h := &hindrance{how: how}
	found := map[*connection]*wire{}
	for _, link := range links {
		w := n.wire(link)
		if slices.Contains(h.wires, w) {
			continue
		}
		h.wires = append(h.wires, w)
		w.mu.Lock()
		h.before.add(w, false)
		w.hindrances = append(w.hindrances, h)
		w.update()
		for c := range w.connections {
			found[c] = w
		}
		w.mu.Unlock()
	}
	h.open = int64(len(found))
	if how.Reset {
		for c, w := range found {
			c.reset()
			w.resets.Add(1)
		}
	}
	return h
}

func (h *hindrance) Lift() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.after = &counters{}
	for _, w := range h.wires {
		w.mu.Lock()
		h.after.add(w, true)
		w.hindrances = slices.DeleteFunc(w.hindrances, func(other *hindrance) bool { return other == h })
		w.update()
		w.mu.Unlock()
	}
}

func (h *hindrance) Traffic() control.LinkTally {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := h.after
	if now == nil {
		now = &counters{}
		for _, w := range h.wires {
			now.add(w, true)
		}
	}
	return control.LinkTally{
		Open: h.open, Stopped: now.stopped - h.before.stopped,
		Held: now.held - h.before.held, Crossed: now.crossed - h.before.crossed,
		Throttled: now.throttled - h.before.throttled,
		Wait:      time.Duration((now.waited - h.before.waited) / max(now.pieces-h.before.pieces, 1)),
	}
}
