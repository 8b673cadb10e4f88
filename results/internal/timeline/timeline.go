// Package timeline keeps all of a history but its traffic:
// the plan, the phases, the rounds of each fault, and the samples of the members and
// of the machine. They fix the windows in which package traffic adds the rest up. In a
// long run the samples are too many to keep, and thin.go says which of them stay.
//
// Times are on the history's clock. A Span is one stretch of it and a Window a set of
// them. Samples come at intervals, so a change between two counts towards the window
// that holds their midpoint, and a counter starts from zero when its process does.
//
// Health reads one member's samples as windows: when it was silent, leaderless or late
// for pings. It says what was seen, and leaves the cause to package diagnose. Samples that were
// made after the fact are too far apart for that, and their history states those windows itself.
package timeline

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// Timeline is all of a history but its traffic: what was planned, and what was
// done to the cluster and seen of it.
type Timeline struct {
	Header  *history.Header
	Cluster *history.Cluster
	// ControlPlane is nil without real API servers. Readiness is keyed by their names.
	ControlPlane *history.ControlPlane
	Readiness    map[string][]history.Readiness
	Components   []history.ComponentEvent
	phases       map[history.PhaseName]time.Duration
	Faults       []*Fault
	// Rounds holds those of every fault.
	Rounds  []*Round
	Samples map[string]*Samples
	// Statuses holds those of all members, in the order of time.
	Statuses []*Status
	usage    []usage
	Deaths   []history.MemberEvent
	// Events holds every change in a member's life, the deaths too.
	Events      []history.MemberEvent
	memberships []history.Membership
	Damages     []history.Damage
	Restores    []history.Restore
	Notices     []history.Notice
	Aborts      []history.Abort

	// Records counts the records, and Last is the latest of their times.
	Records int
	Last    time.Duration
	// Load runs from PhaseLoad to PhaseDrain, and Measured leaves out the warm-up.
	// Both are empty if the load never began. While the history is being read, they are as planned.
	Load, Measured Span
	Weighting      Weighting
	// Thinned says that some samples were left out.
	Thinned bool
	// Whole is set once all the records have been read.
	Whole bool

	// oldestEvents has OldestEventFrom for each recordsInSlot.
	oldestEvents []int64
}

// recordsInSlot is how many records share one answer of OldestEventFrom.
const recordsInSlot = 1 << 14

// add copies what it keeps, since a record is valid only until the next.
func (t *Timeline) add(record history.Record) {
	t.Records++
	t.Last = max(t.Last, record.When())
	switch r := record.(type) {
	case *history.Traffic:
		t.Records += r.Records - 1
		for len(t.oldestEvents) <= t.Records/recordsInSlot {
			t.oldestEvents = append(t.oldestEvents, math.MaxInt64)
		}
		last := &t.oldestEvents[len(t.oldestEvents)-1]
		*last = min(*last, r.OldestEvent)
	case *history.Header:
		t.Header = clone(r)
		t.placeLoad()
		for _, name := range r.Faults {
			t.faultNamed(name)
		}
	case *history.Cluster:
		t.Cluster = clone(r)
	case *history.ControlPlane:
		t.ControlPlane = clone(r)
	case *history.Readiness:
		t.Readiness[r.Server] = append(t.Readiness[r.Server], *r)
	case *history.ComponentEvent:
		t.Components = append(t.Components, *r)
	case *history.Phase:
		t.phases[r.Name] = r.Time
		t.placeLoad()
	case *history.Fault:
		t.faultNamed(r.Name).add(clone(r))
	case *history.Sample:
		t.addMember(r.Member).add(clone(r))
	case *history.MemberEvent:
		r = clone(r)
		t.Events = append(t.Events, *r)
		switch r.Change {
		case history.MemberStarted:
			m := t.addMember(r.Member)
			i, _ := slices.BinarySearch(m.Starts, r.Time)
			m.Starts = slices.Insert(m.Starts, i, r.Time)
		case history.MemberDied:
			t.Deaths = append(t.Deaths, *r)
		}
	case *history.Membership:
		t.memberships = append(t.memberships, *clone(r))
	case *history.Damage:
		t.Damages = append(t.Damages, *r)
	case *history.Restore:
		t.Restores = append(t.Restores, *r)
	case *history.Usage:
		t.usage = append(t.usage, usage{Usage: *clone(r)})
	case *history.Notice:
		t.Notices = append(t.Notices, *r)
	case *history.Abort:
		t.Aborts = append(t.Aborts, *r)
	}
}

// OldestEventFrom gives a revision below which no event comes after so many records, but on a slow watch.
// The timeline must be Whole.
func (t *Timeline) OldestEventFrom(records int) int64 {
	if slot := records / recordsInSlot; slot < len(t.oldestEvents) {
		return t.oldestEvents[slot]
	}
	return math.MaxInt64
}

// Remote says whether the cluster may be someone else's, on other machines. The run's own
// API servers make it shared too.
func (t *Timeline) Remote() bool { return t.Cluster.Shared && t.ControlPlane == nil }

// Reached says whether a phase began.
func (t *Timeline) Reached(phase history.PhaseName) bool {
	_, found := t.phases[phase]
	return found
}

// InPast says whether a time lies in PhasePast.
func (t *Timeline) InPast(at time.Duration) bool {
	return t.Reached(history.PhasePast) && t.phases[history.PhasePast] <= at && at < t.Load.Start
}

// Seconds gives a time as a result shows it.
func (t *Timeline) Seconds(at time.Duration) float64 { return (at - t.Load.Start).Seconds() }

// Active is the time in which a workload was meant to send.
func (t *Timeline) Active(w history.Workload) Span {
	return Span{t.Load.Start + w.Start, min(t.Load.Start+w.End, t.Load.End)}
}

func (t *Timeline) faultNamed(name string) *Fault {
	if i := slices.IndexFunc(t.Faults, func(f *Fault) bool { return f.Name == name }); i >= 0 {
		return t.Faults[i]
	}
	t.Faults = append(t.Faults, &Fault{Name: name})
	return t.Faults[len(t.Faults)-1]
}

// SamplesOf is empty for a member that gave none.
func (t *Timeline) SamplesOf(name string) *Samples { return cmp.Or(t.Samples[name], &Samples{}) }

func (t *Timeline) addMember(name string) *Samples {
	if t.Samples[name] == nil {
		t.Samples[name] = &Samples{}
	}
	return t.Samples[name]
}

// clone copies a record with all that it points to. It goes by reflection, so that a new
// field cannot be left out.
func clone[T any](record *T) *T {
	detach(reflect.ValueOf(&record).Elem())
	return record
}

// detach replaces each pointer and slice in v with one to a copy.
func detach(v reflect.Value) {
	switch kind := v.Kind(); {
	case !v.CanSet() || (kind == reflect.Pointer || kind == reflect.Slice) && v.IsNil():
	case kind == reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		v.Set(copied)
		detach(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := 0; i < v.Len() && v.Type().Elem().Kind() > reflect.Complex128; i++ {
			detach(v.Index(i))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() { //nolint:modernize // Fields allocates, for each of millions of samples.
			detach(v.Field(i))
		}
	}
}

// Local says whether the members are processes that the run started on its own machine.
func (t *Timeline) Local() bool { return !t.Remote() && !t.Cluster.InContainers() }

// Noticed says whether the run or the observer left a notice with an ID.
func (t *Timeline) Noticed(id string) bool {
	return slices.ContainsFunc(t.Notices, func(n history.Notice) bool { return n.ID == id })
}

// Alarms names all that any member reported.
func (t *Timeline) Alarms() []string {
	var alarms []string
	for _, s := range t.Statuses {
		if len(s.Alarms) > 0 {
			alarms = Union(alarms, s.Alarms)
		}
	}
	return alarms
}

// ContinueRaft makes terms and indices go on after a restore from the highest before it.
// They start again in the restored cluster's new log, whose leader would then pass for a
// deposed one, and whose members for having fallen behind.
func (t *Timeline) ContinueRaft() {
	// The first pair is the highest so far, and the second what the epoch's own are raised by.
	var term, index, addedTerm, addedIndex uint64
	restores := t.Restores
	for _, s := range t.Statuses {
		for ; len(restores) > 0 && s.Time > restores[0].Time; restores = restores[1:] {
			addedTerm, addedIndex = term, index
		}
		s.Term += addedTerm
		s.Committed += addedIndex
		s.Applied += addedIndex
		term, index = max(term, s.Term), max(index, s.Committed, s.Applied)
	}
}

// An Election runs from the old leader's last sign of life to the new one's first.
type Election struct {
	Span
	// Loser is empty if it is not known who led.
	Loser string
}

// Elections goes by terms, since a member that is cut off may still name an old leader.
func (t *Timeline) Elections() (all []Election) {
	// last is the latest in which the leader said that it led, or if it never did, was named.
	last := &Status{}
	for _, s := range t.Statuses {
		switch {
		case s.Leader == "", t.Hindsight() && s.Term == 0:
		case last.Leader == "" || s.Term > last.Term:
			if last.Leader != "" {
				since := last.Time
				if t.Hindsight() {
					// A leader that logs nothing still leads.
					since = max(since, s.Time-2*time.Second)
				}
				all = append(all, Election{Span{since, s.Time + 1}, last.Leader})
			}
			last = s
		case s.Leader != last.Leader:
			// A member names its new leader before it has applied an entry of that leader's term.
		case s.Term == last.Term && (s.Member == s.Leader || last.Member != last.Leader):
			last = s
		}
	}
	return all
}

// Readyz says when a server was ready and when it was not. It is ready from an answer
// of ok until the sending of the next check that got none, and its last word stands to
// the end of the load.
func (t *Timeline) Readyz(server string) (ready, unready Window) {
	checks := slices.Clone(t.Readiness[server])
	slices.SortStableFunc(checks, func(a, b history.Readiness) int { return cmp.Compare(a.Sent, b.Sent) })
	from := func(check history.Readiness) time.Duration {
		if check.Ready {
			return check.Time
		}
		return check.Sent
	}
	for i, check := range checks {
		held := Span{from(check), max(check.Time, t.Load.End)}
		if i+1 < len(checks) {
			held.End = from(checks[i+1])
		}
		if check.Ready {
			ready = append(ready, held)
		} else {
			unready = append(unready, held)
		}
	}
	return NewWindow(ready...), NewWindow(unready...)
}

// MembersAt gives the last list of members that was known by a time.
func (t *Timeline) MembersAt(at time.Duration) (members []history.Member) {
	if t.Cluster != nil {
		members = t.Cluster.Members
	}
	for _, change := range t.memberships {
		if !change.Changing && change.Time <= at {
			members = change.Members
		}
	}
	return members
}

// EveryMember lists the members that ever belonged to the cluster, each as it last was.
func (t *Timeline) EveryMember() []history.Member {
	members := slices.Clone(t.Cluster.Members)
	for _, change := range t.memberships {
		for _, m := range change.Members {
			if i := slices.IndexFunc(members, func(known history.Member) bool { return known.Name == m.Name }); i >= 0 {
				members[i] = m
			} else {
				members = append(members, m)
			}
		}
	}
	return members
}

// VotersThroughout names the members that voted at both ends of s.
func (t *Timeline) VotersThroughout(s Span) (names []string) {
	atEnd := t.MembersAt(s.End)
	for _, m := range t.MembersAt(s.Start) {
		if !m.Learner && slices.Contains(atEnd, m) {
			names = append(names, m.Name)
		}
	}
	return names
}

// LeftBehind is when a member kept answering with one commit index, which another had passed.
func (t *Timeline) LeftBehind(member string) Window {
	f := t.SamplesOf(member).follower
	if f == nil {
		f = &follower{}
		for _, s := range t.Statuses {
			if s.Member == member {
				f.add(s.Time, s.Committed)
			} else {
				f.others = s.Committed
			}
		}
	}
	return f.behind.Within(t.Measured)
}

// A follower works LeftBehind out, from one member's statuses in the order of time.
type follower struct {
	// others is the commit index that another member gave last, and passed says that it was
	// above committed at the time of the last status.
	others, committed uint64
	last              time.Duration
	passed            bool
	behind            Window
}

func (f *follower) add(at time.Duration, committed uint64) {
	if f.passed && committed == f.committed && at-f.last < LeastSilence {
		if n := len(f.behind); n > 0 && f.behind[n-1].End == f.last {
			f.behind[n-1].End = at
		} else {
			f.behind = append(f.behind, Span{f.last, at})
		}
	}
	f.last = at
	f.committed = committed
	f.passed = f.others > committed
}
