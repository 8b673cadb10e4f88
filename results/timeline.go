package results

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// timeline is all of a history but its traffic: what was planned, and what was
// done to the cluster and seen of it.
type timeline struct {
	header  *history.Header
	cluster *history.Cluster
	// controlPlane is nil without real API servers. readiness is keyed by their names.
	controlPlane *history.ControlPlane
	readiness    map[string][]history.Readiness
	components   []history.ComponentEvent
	phases       map[history.PhaseName]time.Duration
	faults       []*fault
	samples      map[string]*samples
	// statuses holds those of all members, in the order of time.
	statuses []status
	usage    []history.Usage
	deaths   []history.MemberEvent
	// events holds every change in a member's life, the deaths too.
	events      []history.MemberEvent
	memberships []history.Membership
	damages     []history.Damage
	restores    []history.Restore
	notices     []history.Notice
	aborts      []history.Abort

	// records counts the records, and last is the latest of their times.
	records int
	last    time.Duration
	// load runs from PhaseLoad to PhaseDrain, and measured leaves out the warm-up.
	// Both are empty if the load never began.
	load, measured span
}

func readTimeline(records history.Records) (*timeline, error) {
	t := &timeline{phases: map[history.PhaseName]time.Duration{}, samples: map[string]*samples{}, readiness: map[string][]history.Readiness{}}
	for record, err := range records {
		if err != nil {
			return nil, err
		}
		t.add(record)
		if t.header == nil {
			break
		}
	}
	if t.header == nil {
		return nil, errors.New("the history does not start with a header")
	}
	if start, began := t.phases[history.PhaseLoad]; began {
		end, drained := t.phases[history.PhaseDrain]
		if !drained {
			end = t.last
			if closing, closed := t.phases[history.PhaseClosing]; closed {
				end = closing
			}
		}
		// Nothing comes due after the planned end, however late the run noted it.
		end = min(end, start+t.header.Duration)
		t.load = span{start, end}
		t.measured = span{min(start+t.header.Warmup, end), end}
	}
	for _, f := range t.faults {
		f.close(t.last)
	}
	for _, name := range slices.Sorted(maps.Keys(t.samples)) {
		t.samples[name].sort()
		t.statuses = append(t.statuses, t.samples[name].statuses...)
	}
	slices.SortStableFunc(t.statuses, byTime)
	return t, nil
}

// add copies what it keeps, since a record is valid only until the next.
func (t *timeline) add(record history.Record) {
	t.records++
	t.last = max(t.last, record.When())
	switch r := record.(type) {
	case *history.Header:
		t.header = cloneHeader(r)
		for _, name := range r.Faults {
			t.faultNamed(name)
		}
	case *history.Cluster:
		t.cluster = clone(r)
		t.cluster.Members = slices.Clone(r.Members)
	case *history.ControlPlane:
		t.controlPlane = clone(r)
		t.controlPlane.Servers = slices.Clone(r.Servers)
	case *history.Readiness:
		t.readiness[r.Server] = append(t.readiness[r.Server], *r)
	case *history.ComponentEvent:
		t.components = append(t.components, *r)
	case *history.Phase:
		t.phases[r.Name] = r.Time
	case *history.Fault:
		t.faultNamed(r.Name).add(r)
	case *history.Sample:
		t.samplesOf(r.Member).add(r)
	case *history.MemberEvent:
		t.events = append(t.events, *r)
		switch r.Change {
		case history.MemberStarted:
			m := t.samplesOf(r.Member)
			m.starts = append(m.starts, r.Time)
		case history.MemberDied:
			t.deaths = append(t.deaths, *r)
		}
	case *history.Membership:
		t.memberships = append(t.memberships, history.Membership{Time: r.Time, Changing: r.Changing, Members: slices.Clone(r.Members)})
	case *history.Damage:
		t.damages = append(t.damages, *r)
	case *history.Restore:
		t.restores = append(t.restores, *r)
	case *history.Usage:
		t.usage = append(t.usage, *r)
	case *history.Notice:
		t.notices = append(t.notices, *r)
	case *history.Abort:
		t.aborts = append(t.aborts, *r)
	}
}

// remote says whether the cluster may be someone else's, on other machines. The run's own
// API servers make it shared too.
func (t *timeline) remote() bool { return t.cluster.Shared && t.controlPlane == nil }

func (t *timeline) reached(phase history.PhaseName) bool {
	_, found := t.phases[phase]
	return found
}

// seconds gives a time as a result shows it.
func (t *timeline) seconds(at time.Duration) float64 { return (at - t.load.start).Seconds() }

// active is the time in which a workload was meant to send.
func (t *timeline) active(w history.Workload) span {
	return span{t.load.start + w.Start, min(t.load.start+w.End, t.load.end)}
}

func (t *timeline) faultNamed(name string) *fault {
	if i := slices.IndexFunc(t.faults, func(f *fault) bool { return f.name == name }); i >= 0 {
		return t.faults[i]
	}
	t.faults = append(t.faults, &fault{name: name})
	return t.faults[len(t.faults)-1]
}

// rounds yields the rounds of every fault.
func (t *timeline) rounds(yield func(*round) bool) {
	for _, f := range t.faults {
		for _, r := range f.rounds {
			if !yield(r) {
				return
			}
		}
	}
}

func (t *timeline) samplesOf(name string) *samples {
	if t.samples[name] == nil {
		t.samples[name] = &samples{}
	}
	return t.samples[name]
}

func cloneHeader(h *history.Header) *history.Header {
	c := *h
	c.Workloads, c.Faults, c.Expectations = slices.Clone(h.Workloads), slices.Clone(h.Faults), slices.Clone(h.Expectations)
	if c.Shard, c.Merge = clone(h.Shard), clone(h.Merge); c.Merge != nil {
		c.Merge.Shards = slices.Clone(c.Merge.Shards)
	}
	for i := range c.Expectations {
		e := &c.Expectations[i]
		e.Min, e.Max = clone(e.Min), clone(e.Max)
	}
	return &c
}

func clone[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
