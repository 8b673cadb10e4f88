package history

import "time"

// Membership comes before and after each change to the list of members.
type Membership struct {
	Time time.Duration `json:"time"`
	// Changing is set in the record before a change, which lists no members. Until
	// the next record without it, who votes is not known.
	Changing bool     `json:"changing,omitempty"`
	Members  []Member `json:"members,omitempty"`
}
