// Package history is the record of a run and its file format.
//
// A history is one ordered log. A call is appended before it is sent and its
// answer after it arrives, so every prefix of the log can be judged, and a call
// with no answer has an unknown outcome. Verdicts and metrics are functions of
// the log alone.
//
// Every time is a reading of one monotonic clock, counted from Header.Started.
// A record is stamped before it is appended, so neighbours in the log may be
// slightly out of order in time.
package history

import "time"

// Record is one entry of a history: a pointer to one of this package's record
// types. Later releases may add types, so a consumer ignores those that it does
// not know.
type Record interface {
	// When is the record's time.
	When() time.Duration
	tag() tag
}

// Recorder is where the parts of a run put what they did and saw. Its methods
// are safe for concurrent use.
type Recorder interface {
	// Now reads the history's clock.
	Now() time.Duration
	// Append adds a record. It does not keep r, which the caller may reuse.
	Append(r Record)
}

// tag identifies a record type in the file. The numbers are part of the format.
type tag byte

const (
	tagCall tag = iota + 1
	tagAnswer
	tagOperation
	tagWatchCall
	tagWatchAnswer
	tagWatchEnd
	tagHeader
	tagCluster
	tagPhase
	tagEpoch
	tagFault
	tagMemberEvent
	tagSample
	tagUsage
	tagNotice
	tagAbort
	tagLeadership
	tagMembership
	tagDamage
	tagRestore
	tagAPICall
	tagControlPlane
	tagProbe
	tagReadiness
	tagComponentEvent
)

func (r *Call) tag() tag {
	if r.API {
		return tagAPICall
	}
	return tagCall
}

func (*Answer) tag() tag         { return tagAnswer }
func (*Operation) tag() tag      { return tagOperation }
func (*WatchCall) tag() tag      { return tagWatchCall }
func (*WatchAnswer) tag() tag    { return tagWatchAnswer }
func (*WatchEnd) tag() tag       { return tagWatchEnd }
func (*Header) tag() tag         { return tagHeader }
func (*Cluster) tag() tag        { return tagCluster }
func (*Phase) tag() tag          { return tagPhase }
func (*Epoch) tag() tag          { return tagEpoch }
func (*Fault) tag() tag          { return tagFault }
func (*MemberEvent) tag() tag    { return tagMemberEvent }
func (*Sample) tag() tag         { return tagSample }
func (*Usage) tag() tag          { return tagUsage }
func (*Notice) tag() tag         { return tagNotice }
func (*Abort) tag() tag          { return tagAbort }
func (*Leadership) tag() tag     { return tagLeadership }
func (*Membership) tag() tag     { return tagMembership }
func (*Damage) tag() tag         { return tagDamage }
func (*Restore) tag() tag        { return tagRestore }
func (*ControlPlane) tag() tag   { return tagControlPlane }
func (*Probe) tag() tag          { return tagProbe }
func (*Readiness) tag() tag      { return tagReadiness }
func (*ComponentEvent) tag() tag { return tagComponentEvent }

// When implements Record. The header's time is zero by definition.
func (*Header) When() time.Duration { return 0 }

//revive:disable:exported Record.When documents these.

func (r *Call) When() time.Duration           { return r.Time }
func (r *Answer) When() time.Duration         { return r.Time }
func (r *Operation) When() time.Duration      { return r.Time }
func (r *WatchCall) When() time.Duration      { return r.Time }
func (r *WatchAnswer) When() time.Duration    { return r.Time }
func (r *WatchEnd) When() time.Duration       { return r.Time }
func (r *Cluster) When() time.Duration        { return r.Time }
func (r *Phase) When() time.Duration          { return r.Time }
func (r *Epoch) When() time.Duration          { return r.Time }
func (r *Fault) When() time.Duration          { return r.Time }
func (r *MemberEvent) When() time.Duration    { return r.Time }
func (r *Sample) When() time.Duration         { return r.Time }
func (r *Usage) When() time.Duration          { return r.Time }
func (r *Notice) When() time.Duration         { return r.Time }
func (r *Abort) When() time.Duration          { return r.Time }
func (r *Leadership) When() time.Duration     { return r.Time }
func (r *Membership) When() time.Duration     { return r.Time }
func (r *Damage) When() time.Duration         { return r.Time }
func (r *Restore) When() time.Duration        { return r.Time }
func (r *ControlPlane) When() time.Duration   { return r.Time }
func (r *Readiness) When() time.Duration      { return r.Time }
func (r *ComponentEvent) When() time.Duration { return r.Time }
