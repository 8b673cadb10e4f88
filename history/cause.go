package history

import "time"

// Cause is the event that a round of a fault followed.
type Cause struct {
	// Event is as the scenario names it, such as "ack" or "kill.end".
	Event string `json:"event"`
	// Time is when it came, and Member where it came from, if that is known.
	Time   time.Duration `json:"time,omitempty"`
	Member string        `json:"member,omitempty"`
	// Missed is set if it did not come in time, and the round started without it.
	Missed bool `json:"missed,omitempty"`
}
