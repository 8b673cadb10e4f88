package traffic

import (
	"cmp"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// Wait is how long something took after one round of a fault. If it was not seen
// to happen, Took is how long it was looked for.
type Wait struct {
	Took time.Duration
	Seen bool
}

// leadership has what the statuses had shown by each round.
type leadership map[*timeline.Round]raftState

// raftState has the highest term that had a leader by a round's start, and the highest index that
// was applied by its end.
type raftState struct {
	term, applied uint64
	leader        string
}

func newLeadership(line *timeline.Timeline) leadership {
	all, rounds := leadership{}, slices.Clone(line.Rounds)
	var state raftState
	statuses := line.Statuses
	slices.SortFunc(rounds, func(a, b *timeline.Round) int { return cmp.Compare(a.Start, b.Start) })
	for _, r := range rounds {
		for ; len(statuses) > 0 && statuses[0].Time <= r.Start; statuses = statuses[1:] {
			if s := statuses[0]; s.Leader != "" && s.Term >= state.term {
				state = raftState{term: s.Term, leader: s.Leader}
			}
		}
		all[r] = state
	}
	var applied uint64
	statuses = line.Statuses
	slices.SortFunc(rounds, func(a, b *timeline.Round) int { return cmp.Compare(a.End, b.End) })
	for _, r := range rounds {
		for ; len(statuses) > 0 && statuses[0].Time <= r.End; statuses = statuses[1:] {
			applied = max(applied, statuses[0].Applied)
		}
		all[r] = raftState{term: all[r].term, leader: all[r].leader, applied: applied}
	}
	return all
}

// WaitsAfter gives what followed the confirmed rounds of a fault.
func (t *Traffic) WaitsAfter(f *timeline.Fault) (failovers, recoveries, catchUps []Wait) {
	for _, r := range f.Rounds {
		if !r.Confirmed {
			continue
		}
		failovers = append(failovers, t.failover(r))
		if r.Ended {
			recoveries = append(recoveries, t.recovery(r))
			catchUps = append(catchUps, t.catchUps(r)...)
		}
	}
	return failovers, recoveries, catchUps
}

func (t *Traffic) recovery(r *timeline.Round) Wait {
	if at, found := t.Writes.nextSuccess(r.End); found {
		return Wait{at - r.End, true}
	}
	return Wait{Took: t.Writes.last - r.End}
}

// failover looks for a leader in a new term, until the old one has outlived the
// round. The zero Wait says that the leader was not lost.
func (t *Traffic) failover(r *timeline.Round) Wait {
	statuses := t.Timeline.Statuses
	first := timeline.IndexAfter(statuses, r.Start)
	term, leader := t.leadership[r].term, t.leadership[r].leader
	// The round may have seen an election that no sample had shown yet.
	if r.Leader != "" && r.Leader != leader {
		i := slices.IndexFunc(statuses[first:], func(s *timeline.Status) bool { return s.Leader != "" && s.Term > term })
		if i >= 0 && statuses[first+i].Leader == r.Leader {
			term = statuses[first+i].Term
		}
	}
	spared := !slices.Contains(r.Members, leader) && !slices.Contains(r.Members, r.Leader)
	// If an earlier round is still on the leader, an election is that round's doing.
	inForce := func(other *timeline.Round) bool { return other.Start < r.Start && r.Start < other.End }
	if term == 0 || spared && t.Timeline.Hit(leader, inForce) {
		return Wait{}
	}
	// A member goes on naming a dead leader for a while, so only a write shows that
	// the leader still leads.
	settled, recovered := t.Writes.nextSuccess(r.End)
	limit := t.Timeline.Last
	if !slices.Contains(r.Members, r.Leader) {
		// An election after another fault has started is that fault's.
		limit = t.Timeline.NextRoundStart(r.Start)
	} else if next, found := t.faultOnWorkingLeader(r); found {
		limit = next
	}
	var leaderless Wait
	for _, s := range statuses[first:] {
		switch {
		case s.Time > limit:
			return Wait{}
		case s.Leader == "":
			leaderless.Took = s.Time - r.Start
		case s.Term > term:
			return Wait{s.Time - r.Start, true}
		case s.Term == term && recovered && s.Time > settled:
			return Wait{}
		}
	}
	return leaderless
}

// lately is how long before a round a success shows that writes were getting through.
const lately = 500 * time.Millisecond

// faultOnWorkingLeader finds the first later round that hit r's leader while writes
// were still getting through. An election after that is not r's doing.
func (t *Traffic) faultOnWorkingLeader(r *timeline.Round) (first time.Duration, found bool) {
	for _, later := range t.Timeline.Rounds {
		if later.Start <= r.Start+lately || found && first < later.Start || !slices.Contains(later.Members, r.Leader) {
			continue
		}
		if at, wrote := t.Writes.nextSuccess(later.Start - lately); wrote && at <= later.Start {
			first, found = later.Start, true
		}
	}
	return first, found
}

// catchUps waits for each member of a round to apply all that any had applied at its end.
func (t *Traffic) catchUps(r *timeline.Round) (waits []Wait) {
	statuses := t.Timeline.Statuses
	first := timeline.IndexAfter(statuses, r.End)
	if first == 0 {
		return make([]Wait, len(r.Members))
	}
	applied := t.leadership[r].applied
	for _, name := range r.Members {
		own := t.Timeline.SamplesOf(name).Statuses
		own = own[timeline.IndexAfter(own, r.End):]
		if i := slices.IndexFunc(own, func(s timeline.Status) bool { return s.Applied >= applied }); i >= 0 {
			waits = append(waits, Wait{own[i].Time - r.End, true})
		} else {
			waits = append(waits, Wait{Took: statuses[len(statuses)-1].Time - r.End})
		}
	}
	return waits
}

// leastRecovery is how long errors that end may go on after a fault, and still be its doing.
// It is above etcd's own timeout for a request, which is 7s by default.
const leastRecovery = 10 * time.Second

// outsideFaults counts the measured operations that were under way during no round of a
// fault, for each second of the load in which they came due.
type outsideFaults struct {
	rounds  timeline.Window
	origin  time.Duration
	seconds []struct{ due, errors int64 }
	// ErrorRate is nil until the traffic has been read, and if no operation counts.
	ErrorRate *float64
}

func (o *outsideFaults) place(rounds []timeline.Span) {
	spans := make([]timeline.Span, len(rounds))
	for i, r := range rounds {
		spans[i] = r.Widened(0, 1)
	}
	o.rounds = timeline.NewWindow(spans...)
}

func (o *outsideFaults) second(at time.Duration) int { return int(max(at-o.origin, 0) / time.Second) }

func (o *outsideFaults) add(op *history.Operation) {
	if o.rounds.Overlaps(timeline.Between(op.Due, op.Time+1)) {
		return
	}
	i := o.second(op.Due)
	if missing := i + 1 - len(o.seconds); missing > 0 {
		o.seconds = append(o.seconds, make([]struct{ due, errors int64 }, missing)...)
	}
	o.seconds[i].due++
	if op.Ending != history.Completed {
		o.seconds[i].errors++
	}
}

// recoveryEnd gives the last second of the recovery from a round, whose members served again
// in the second served. Errors that go on from then without a break are part of it, if they
// end in time. Those that do not end may be anything's, and get only the round's own length.
func (o *outsideFaults) recoveryEnd(r *timeline.Round, served int) int {
	limit := int(max(r.Length(), leastRecovery) / time.Second)
	for i := served; i < len(o.seconds) && i <= served+limit; i++ {
		if o.seconds[i].due > 0 && o.seconds[i].errors == 0 {
			return max(i-1, served)
		}
	}
	return served + int(r.Length()/time.Second)
}

// rateOutsideFaults leaves out the recovery from each round. That lasts at least until a
// write has succeeded and the round's members have caught up.
func (t *Traffic) rateOutsideFaults() {
	o := &t.OutsideFaults
	recovering := make([]bool, len(o.seconds))
	for _, r := range t.Timeline.Rounds {
		var took time.Duration
		for _, w := range append(t.catchUps(r), t.recovery(r)) {
			if w.Seen {
				took = max(took, w.Took)
			}
		}
		last := min(o.recoveryEnd(r, o.second(r.End+took)), len(o.seconds)-1)
		for i := o.second(r.End); i <= last; i++ {
			recovering[i] = true
		}
	}
	var due, errors int64
	for i, second := range o.seconds {
		if !recovering[i] {
			due += second.due
			errors += second.errors
		}
	}
	if due > 0 {
		o.ErrorRate = new(float64(errors) / float64(due))
	}
}
