package history

import "time"

// Restore starts a new epoch: every member has ended, and those that start next hold
// what a snapshot held.
type Restore struct {
	Time time.Duration `json:"time"`
	// Snapshot is the revision at which the snapshot was taken.
	Snapshot int64 `json:"snapshot"`
	// Bump, if set, is added to that revision, and the sum marked as compacted.
	Bump int64 `json:"bump,omitempty"`
}
