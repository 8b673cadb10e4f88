package results

import (
	"slices"
	"sort"
	"time"
)

// wait is how long something took after one round of a fault. If it was not seen
// to happen, took is how long it was looked for.
type wait struct {
	took time.Duration
	seen bool
}

// reportRecovery sets the figures that only a fault has, each for its worst round.
func (t *traffic) reportRecovery(out *figures, f *fault) {
	var failovers, recoveries, catchUps []wait
	for _, r := range f.rounds {
		if !r.confirmed {
			continue
		}
		failovers = append(failovers, t.failover(r))
		if !r.ended {
			continue
		}
		recoveries = append(recoveries, t.recovery(r))
		catchUps = append(catchUps, t.timeline.catchUps(r)...)
	}
	out.endless = map[string]time.Duration{}
	out.reportWorst("failover", failovers)
	out.reportWorst("recovery", recoveries)
	out.reportWorst("catch-up", catchUps)
}

// reportWorst leaves the metric absent if the longest wait never ended, since the
// next longest would flatter.
func (f *figures) reportWorst(name string, waits []wait) {
	var worst wait
	for _, w := range waits {
		if w.took > worst.took || w.took == worst.took && w.seen {
			worst = w
		}
	}
	if worst.seen {
		f.metrics[name] = worst.took.Seconds()
	} else if worst.took > 0 {
		f.endless[name] = worst.took
	}
}

func (t *traffic) recovery(r *round) wait {
	if at, found := t.writes.nextSuccess(r.end); found {
		return wait{at - r.end, true}
	}
	return wait{took: t.writes.last - r.end}
}

// failover looks for a leader in a new term, until the old one has outlived the
// round. The zero wait says that the leader was not lost.
func (t *traffic) failover(r *round) wait {
	statuses := t.timeline.statuses
	first := indexAfter(statuses, r.start)
	var term uint64
	var leader string
	for _, s := range statuses[:first] {
		if s.Leader != "" && s.Term >= term {
			term, leader = s.Term, s.Leader
		}
	}
	// The round may have seen an election that no sample had shown yet.
	if r.leader != "" && r.leader != leader {
		if i := slices.IndexFunc(statuses[first:], func(s status) bool { return s.Leader != "" && s.Term > term }); i >= 0 && statuses[first+i].Leader == r.leader {
			term = statuses[first+i].Term
		}
	}
	if term == 0 || !slices.Contains(r.members, leader) && !slices.Contains(r.members, r.leader) && t.timeline.faultActiveOn(leader, r.start) {
		return wait{}
	}
	// A member goes on naming a dead leader for a while, so only a write shows that
	// the leader still leads.
	settled, recovered := t.writes.nextSuccess(r.end)
	limit := t.timeline.last
	if !slices.Contains(r.members, r.leader) {
		// An election after another fault has started is that fault's.
		limit = t.timeline.nextRoundStart(r.start)
	} else if next, found := t.faultOnWorkingLeader(r); found {
		limit = next
	}
	var leaderless wait
	for _, s := range statuses[first:] {
		switch {
		case s.time > limit:
			return wait{}
		case s.Leader == "":
			leaderless.took = s.time - r.start
		case s.Term > term:
			return wait{s.time - r.start, true}
		case s.Term == term && recovered && s.time > settled:
			return wait{}
		}
	}
	return leaderless
}

// faultOnWorkingLeader finds the first later round that hit r's leader while writes
// were still getting through. An election after that is not r's doing.
func (t *traffic) faultOnWorkingLeader(r *round) (first time.Duration, found bool) {
	const lately = 500 * time.Millisecond
	for later := range t.timeline.rounds {
		if later.start <= r.start+lately || !slices.Contains(later.members, r.leader) || found && first < later.start {
			continue
		}
		if at, wrote := t.writes.nextSuccess(later.start - lately); wrote && at <= later.start {
			first, found = later.start, true
		}
	}
	return first, found
}

// faultActiveOn says whether a round that began before the given time is still on a member
// then. If that member leads, an election is that round's doing.
func (t *timeline) faultActiveOn(member string, at time.Duration) bool {
	for r := range t.rounds {
		if r.start < at && at < r.end && slices.Contains(r.members, member) {
			return true
		}
	}
	return false
}

// nextRoundStart is the first start of any fault's round after the given time, or the
// end of the history.
func (t *timeline) nextRoundStart(since time.Duration) time.Duration {
	next := t.last
	for r := range t.rounds {
		if r.start > since {
			next = min(next, r.start)
		}
	}
	return next
}

func (t *timeline) catchUps(r *round) (waits []wait) {
	for _, member := range r.members {
		waits = append(waits, t.catchUp(member, r.end))
	}
	return waits
}

// catchUp waits for a member to apply all that any had applied at the given time.
func (t *timeline) catchUp(member string, since time.Duration) wait {
	var applied uint64
	before := t.statuses[:indexAfter(t.statuses, since)]
	for _, s := range before {
		applied = max(applied, s.Applied)
	}
	if len(before) == 0 {
		return wait{}
	}
	if o := t.samples[member]; o != nil {
		for _, s := range o.statuses[indexAfter(o.statuses, since):] {
			if s.Applied >= applied {
				return wait{s.time - since, true}
			}
		}
	}
	return wait{took: t.statuses[len(t.statuses)-1].time - since}
}

// indexAfter is the index of the first status that is later than t.
func indexAfter(statuses []status, t time.Duration) int {
	return sort.Search(len(statuses), func(i int) bool { return statuses[i].time > t })
}
