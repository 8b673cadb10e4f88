package history

import "time"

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
