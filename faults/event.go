package faults

import (
	"slices"
	"sync"
	"time"
)

// Event is something that a fault can follow: one of the constants, another fault's
// name for its start, or that name and ".end".
type Event string

// The events that are not faults.
const (
	// Ack is the acknowledgement of a write, and Compaction that of a compaction.
	Ack        Event = "ack"
	Compaction Event = "compaction"
	// Election is a member becoming the leader.
	Election Event = "election"
	// RaftSnapshot is a member having received a snapshot, which it is about to load.
	RaftSnapshot Event = "snapshot"
	// LogKept is a member putting off the truncation of its raft log, as it does for
	// 30 s after it has sent a snapshot. No scenario can name it.
	LogKept Event = "(log kept)"
)

const endSuffix = ".end"

var clusterEvents = []Event{Ack, Compaction, Election, RaftSnapshot}

func (e Event) ofFault() bool { return e != "" && !slices.Contains(clusterEvents, e) }

func (e Event) logged() bool { return e == Election || e == RaftSnapshot }

// Logs is offered by a Cluster that can read its members' logs.
type Logs interface {
	// Follow calls heard, one call at a time, for each Election, RaftSnapshot and LogKept
	// from now on. No call comes once stop has returned.
	Follow(heard func(event Event, member string)) (stop func(), err error)
}

// A cue is one occurrence of an event.
type cue struct {
	time time.Duration
	// members are those that it came from. There are none if that is not known.
	members []string
}

// cues hands the occurrences of events to the rounds that are armed. The zero value is ready.
type cues struct {
	mu      sync.Mutex
	waiting map[Event][]chan cue
	last    map[Event]cue
}

// await gives the next occurrence, or the latest if that came at since or later.
func (c *cues) await(event Event, since time.Duration) (next <-chan cue, cancel func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	one := make(chan cue, 1)
	if last, came := c.last[event]; came && last.time >= since {
		one <- last
		return one, func() {}
	}
	if c.waiting == nil {
		c.waiting = map[Event][]chan cue{}
	}
	c.waiting[event] = append(c.waiting[event], one)
	return one, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waiting[event] = slices.DeleteFunc(c.waiting[event], func(other chan cue) bool { return other == one })
	}
}

// give reports whether a round was waiting.
func (c *cues) give(event Event, occurrence cue) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil {
		c.last = map[Event]cue{}
	}
	c.last[event] = occurrence
	waiting := c.waiting[event]
	for _, one := range waiting {
		one <- occurrence
	}
	delete(c.waiting, event)
	return len(waiting) > 0
}
