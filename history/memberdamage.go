package history

import "time"

// Damage is appended before the run tampers with a member's files. What goes wrong
// because of it is not etcd's fault.
type Damage struct {
	Time   time.Duration `json:"time"`
	Member string        `json:"member"`
	// Detail says what is done, such as "its data was wiped".
	Detail string `json:"detail"`
	// LogKept is set if the member cannot run with fewer entries or votes than it has
	// promised to keep, so that raft stays safe for the others.
	LogKept bool `json:"logKept,omitempty"`
}
