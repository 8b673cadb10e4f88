package history

import "time"

// Operation is one thing that a workload wanted done, appended when it has
// ended. It may have taken several calls (a read and then an update, or a retry
// after a conflict) or none. Every operation that came due has one.
type Operation struct {
	// Time is when its last answer arrived, or when it was given up.
	Time     time.Duration `json:"time"`
	Workload string        `json:"workload"`
	// Kind is the pattern's word for it, such as "create" or "renew".
	Kind string `json:"kind"`
	// Object numbers the object within its workload.
	Object int64 `json:"object"`
	// Write is set if it meant to change a key.
	Write bool `json:"write,omitempty"`
	// Unchanged is set for a write that completed without changing a key: it found
	// its work done already, or lost to a rival.
	Unchanged bool `json:"unchanged,omitempty"`
	// Member is the member that it was last sent to, or was waiting for.
	Member string `json:"member,omitempty"`
	// Due is when it should have started, and Started when it did. An operation
	// that was never sent has Started equal to Time.
	Due     time.Duration `json:"due"`
	Started time.Duration `json:"started"`
	// Queued is set if it had to wait for earlier operations that etcd had not
	// answered. Otherwise the time from Due to Started is the harness's own lag.
	Queued bool   `json:"queued,omitempty"`
	Ending Ending `json:"ending"`
	// Error is the last call's error, for an Ending other than Completed.
	Error string `json:"error,omitempty"`
}

// Ending says how an operation ended. All but Completed are errors.
type Ending string

// The endings of an operation.
const (
	// Completed means that it did what it meant to. A write may have found its
	// work done already: a delete of a key that is gone changes nothing.
	Completed Ending = "completed"
	// Refused means that a call ended in an error other than a timeout.
	Refused Ending = "refused"
	// TimedOut means that its deadline or etcd's own passed, or that it was
	// still waiting for an answer when the run had to end.
	TimedOut Ending = "timed-out"
	// Expired means that the same happened before it could be sent.
	Expired Ending = "expired"
	// Dropped means that it was not even queued, because too many operations
	// were waiting.
	Dropped Ending = "dropped"
)

// Leadership says that a candidate of a leader election gained or lost a lock. It
// is about a Kubernetes component, not about etcd's own leader.
type Leadership struct {
	Time      time.Duration `json:"time"`
	Workload  string        `json:"workload"`
	Lock      int           `json:"lock"`
	Candidate int           `json:"candidate"`
	// Lost says that it could not renew in time, at which a real one exits.
	Lost bool `json:"lost,omitempty"`
	// Renewed is when one that lost had last renewed.
	Renewed time.Duration `json:"renewed,omitempty"`
}
