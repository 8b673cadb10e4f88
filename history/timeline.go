package history

import "time"

// Phase marks the start of a part of the run.
type Phase struct {
	Time time.Duration `json:"time"`
	Name PhaseName     `json:"name"`
	// Meeting comes with a shard's PhaseLoad, if it started as soon as all shards were
	// ready. Shards that started together have the same one, and no others do.
	Meeting string `json:"meeting,omitempty"`
}

// PhaseName names a part of the run.
type PhaseName string

// The phases, in their order. A run that is aborted may skip some, and a history
// without PhaseDone was cut off.
const (
	// PhasePopulate writes the starting populations.
	PhasePopulate PhaseName = "populate"
	// PhaseLoad starts the clock that the scenario's times count from.
	PhaseLoad PhaseName = "load"
	// PhaseDrain ends the load. Nothing more comes due, and the operations that
	// are under way get time to finish.
	PhaseDrain PhaseName = "drain"
	// PhaseClosing reads the final state, once every fault has been undone.
	PhaseClosing PhaseName = "closing"
	// PhaseDone is the last record.
	PhaseDone PhaseName = "done"
)

// Epoch starts a line of revisions: at Revision, Cluster.Prefix held no key.
// One precedes the first write.
type Epoch struct {
	Time     time.Duration `json:"time"`
	Revision int64         `json:"revision"`
}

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
	After *Cause `json:"after,omitempty"`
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
	// FaultConfirmed is appended once there is evidence that the fault bit.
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

// MemberEvent is a change in a member's life.
type MemberEvent struct {
	Time   time.Duration `json:"time"`
	Member string        `json:"member"`
	Change MemberChange  `json:"change"`
	// Detail is an exit status, and for a death or a crash the log line that says why.
	Detail string `json:"detail,omitempty"`
	// LastWords comes with MemberDied, unless a signal from outside ended the member or
	// it could not be started.
	LastWords *LastWords `json:"lastWords,omitempty"`
}

// MemberChange is what happened to a member.
type MemberChange string

// The changes in a member's life.
const (
	// MemberStarted says that a new process runs, with its counters at zero.
	MemberStarted MemberChange = "started"
	// MemberStopped says that its process ended because the run meant it to.
	MemberStopped MemberChange = "stopped"
	// MemberDied says that its process ended unplanned.
	MemberDied MemberChange = "died"
	// MemberCrashed says that its process ended by itself, of something that the run
	// did to it on purpose.
	MemberCrashed MemberChange = "crashed"
)

// Notice is something that a reader of the result must know, such as a disk on
// which the figures mean nothing. It does not change the outcome.
type Notice struct {
	Time time.Duration `json:"time"`
	// ID is a stable name for scripts, such as "tmpfs".
	ID   string `json:"id"`
	Text string `json:"text"`
}

// Abort says that the run did not go as planned and so proves nothing: it was
// interrupted, say, or had no cluster. Records may follow it.
type Abort struct {
	Time   time.Duration `json:"time"`
	Reason string        `json:"reason"`
}
