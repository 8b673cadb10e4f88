package history

import "time"

// Fault is one stage of one round of a fault.
type Fault struct {
	Time time.Duration `json:"time"`
	Name string        `json:"name"`
	Type string        `json:"type"`
	// Round counts the repeats of a fault, from zero.
	Round   int        `json:"round,omitempty"`
	Stage   FaultStage `json:"stage"`
	Members []string   `json:"members,omitempty"`
	// Leader is the member that led at FaultStarting, if one did.
	Leader string `json:"leader,omitempty"`
	// After comes with FaultStarting, for a fault that follows an event.
	After *Trigger `json:"after,omitempty"`
	// Detail is the first evidence for FaultConfirmed, any evidence of the whole round
	// for FaultEnded, and the reason for FaultFailed.
	Detail string `json:"detail,omitempty"`
	// Silenced and Cuts come with FaultConfirmed: the members that certainly do
	// not run, and the links that certainly carry nothing, from this record
	// until the round's FaultUndoing.
	Silenced []string `json:"silenced,omitempty"`
	Cuts     []Link   `json:"cuts,omitempty"`
	// Figures come with FaultConfirmed or FaultEnded, for an operation that measures itself.
	Figures []Figure `json:"figures,omitempty"`
}

// Figure is the value of a metric, in seconds, bytes or a count.
type Figure struct {
	Metric string  `json:"metric"`
	Value  float64 `json:"value"`
}

// FaultStage is a step in the life of a round.
type FaultStage string

// The stages of a round, in their order. FaultFailed may come at any point.
const (
	// FaultStarting is appended before anything is done to the cluster.
	FaultStarting FaultStage = "starting"
	// FaultConfirmed is appended once there is evidence that the fault took effect.
	FaultConfirmed FaultStage = "confirmed"
	// FaultUndoing is appended before anything is done to undo it.
	FaultUndoing FaultStage = "undoing"
	// FaultEnded is appended once it is undone. Its members may not serve yet.
	FaultEnded FaultStage = "ended"
	// FaultFailed says that the round took no effect or could not be undone.
	FaultFailed FaultStage = "failed"
)

// Link is one direction of the traffic between two members.
type Link struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Trigger is the event that a round of a fault followed.
type Trigger struct {
	// Event is as the scenario names it, such as "ack" or "kill.end".
	Event string `json:"event"`
	// Time is when it came, and Member where it came from, if that is known.
	Time   time.Duration `json:"time,omitempty"`
	Member string        `json:"member,omitempty"`
	// Missed is set if it did not come in time, and the round started without it.
	Missed bool `json:"missed,omitempty"`
}

// Restore starts a new epoch. It is appended once every member has ended, and before
// any starts again with what a snapshot held.
type Restore struct {
	Time time.Duration `json:"time"`
	// Ended is when the last member had ended, so that no call sent since has reached
	// one. Zero stands for Time.
	Ended time.Duration `json:"ended,omitempty"`
	// Snapshot is the revision at which the snapshot was taken, and Epoch the number of
	// restores that came before it was.
	Snapshot int64 `json:"snapshot"`
	Epoch    int   `json:"epoch,omitempty"`
	// Source is the member that gave the snapshot, and Taken a time at which it did so.
	Source string        `json:"source,omitempty"`
	Taken  time.Duration `json:"taken,omitempty"`
	// Bump, if set, is added to that revision, and the sum marked as compacted.
	Bump int64 `json:"bump,omitempty"`
}
