package faults

import (
	"slices"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
)

// trigger is something that a fault can follow: one of the constants, another fault's
// name for its start, or that name and ".end".
type trigger string

// The events that are not faults. Ack is the acknowledgement of a write, and Compaction
// that of a compaction.
const (
	Ack          trigger = "ack"
	Compaction   trigger = "compaction"
	election             = trigger(control.Election)
	raftSnapshot         = trigger(control.RaftSnapshot)
)

const endSuffix = ".end"

var clusterEvents = []trigger{Ack, Compaction, election, raftSnapshot}

func (e trigger) ofFault() bool { return e != "" && !slices.Contains(clusterEvents, e) }

func (e trigger) logged() bool { return e == election || e == raftSnapshot }

// A cue is one occurrence of an event.
type cue struct {
	time time.Duration
	// members are those that it came from. There are none if that is not known.
	members []string
}

// cues hands the occurrences of events to the rounds that are armed. The zero value is ready.
type cues struct {
	mu      sync.Mutex
	waiting map[trigger][]chan cue
	last    map[trigger]cue
}

// await gives the next occurrence, or the latest if that came at since or later.
func (c *cues) await(event trigger, since time.Duration) (next <-chan cue, cancel func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	one := make(chan cue, 1)
	if last, came := c.last[event]; came && last.time >= since {
		one <- last
		return one, func() {}
	}
	if c.waiting == nil {
		c.waiting = map[trigger][]chan cue{}
	}
	c.waiting[event] = append(c.waiting[event], one)
	return one, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waiting[event] = slices.DeleteFunc(c.waiting[event], func(other chan cue) bool { return other == one })
	}
}

// give reports whether a round was waiting.
func (c *cues) give(event trigger, occurrence cue) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil {
		c.last = map[trigger]cue{}
	}
	c.last[event] = occurrence
	waiting := c.waiting[event]
	for _, one := range waiting {
		one <- occurrence
	}
	delete(c.waiting, event)
	return len(waiting) > 0
}
