package results

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

const (
	// glance is the step at which the members' states are compared.
	glance = 100 * time.Millisecond
	// In an election, all members are without a leader for only a moment.
	leastLeaderless = 1500 * time.Millisecond
	// The leader is unstable after unstableChanges within unstableWithin.
	unstableChanges, unstableWithin = 3, 15 * time.Minute
)

// An election runs from the old leader's last sign of life to the new one's first.
type election struct {
	span
	// loser is empty if only a member's count of leader changes was read.
	loser string
}

func (q *inquiry) findElections() []election {
	var all []election
	var last status
	for _, s := range q.line.statuses {
		switch {
		case s.Leader == "":
		case last.Leader == "" || s.Term > last.Term:
			if last.Leader != "" {
				all = append(all, election{span{last.time, s.time + 1}, last.Leader})
			}
			last = s
		case s.Term == last.Term && (s.member == s.Leader || last.member != last.Leader):
			last = s
		}
	}
	for _, m := range q.members {
		if counted := m.countedElections(); len(q.line.statuses) == 0 && len(counted) > len(all) {
			all = counted
		}
	}
	return slices.DeleteFunc(all, func(e election) bool { return !newWindow(q.watched).overlaps(e.span) })
}

func (v *vitals) countedElections() []election {
	// A count that leaps is taken in only as far as it matters.
	const most = 100
	var all []election
	for i := 1; i < len(v.scrapes); i++ {
		// A new process counts the first leader that it sees.
		if before, after := v.scrapes[i-1].LeaderChanges, v.scrapes[i].LeaderChanges; before != nil && after != nil && *before > 0 {
			for range int(min(*after-*before, most)) {
				all = append(all, election{span: span{v.scrapes[i-1].time, v.scrapes[i].time}})
			}
		}
	}
	return all
}

// voters names those that vote at a time.
func (q *inquiry) voters(at time.Duration) []history.Member {
	members := q.line.cluster.Members
	for _, m := range q.line.memberships {
		if m.Time <= at && !m.Changing {
			members = m.Members
		}
	}
	return slices.DeleteFunc(slices.Clone(members), func(m history.Member) bool { return m.Learner })
}

// whenever returns the watched times at which a condition holds.
func (q *inquiry) whenever(holds func(at time.Duration) bool) window {
	var w window
	for at := q.watched.start; at < q.watched.end; at += glance {
		if holds(at) {
			w = append(w, span{at, at + glance})
		}
	}
	return w.within(q.watched)
}

// led says whether a member that answers at a time has a leader, or with itself set, leads.
func (q *inquiry) led(at time.Duration, itself bool) bool {
	return slices.ContainsFunc(q.members, func(m *vitals) bool {
		v, known := m.viewAt(at)
		return known && v.led && (v.leads || !itself) && !m.gone().contains(at) && !m.outside.contains(at)
	})
}

func (q *inquiry) majorityGone(at time.Duration) bool {
	voters, gone := q.voters(at), 0
	for _, voter := range voters {
		if m := q.member(voter.Name); m != nil && m.gone().contains(at) {
			gone++
		}
	}
	// On someone else's cluster, the fault may lie on our way to those members.
	return len(voters) > 1 && 2*gone >= len(voters) && (!q.line.remote() || !q.led(at, false))
}

func (q *inquiry) quorumLost() {
	partial := q.line.noticed("some-members")
	var gone window
	if !partial {
		gone = q.whenever(q.majorityGone).atLeast(min(leastSilence, q.watched.length()))
	}
	leaderless := q.whenever(func(at time.Duration) bool {
		return slices.ContainsFunc(q.members, func(m *vitals) bool { return m.leaderless.contains(at) }) && !q.led(at, false)
	}).atLeast(min(leastLeaderless, q.watched.length()/2))
	leaderless = slices.DeleteFunc(leaderless, func(s span) bool {
		c := q.stopping("", s)
		if c == nil || gone.overlaps(s) {
			return false
		}
		c.explains("there was no leader %s", q.during(s))
		return true
	})
	lost := gone.with(leaderless...)
	if len(lost) == 0 {
		return
	}
	c := q.raise(FindingQuorumLost)
	c.stops = lost
	c.summary = fmt.Sprintf("The cluster had no quorum for %s, and could take no write.", lengthOf(lost.length()))
	c.remedy = "Bring back a majority of the members, or the links between them. If a majority is lost for good, restore from a snapshot."
	if len(leaderless) > 0 {
		c.note("No member that answered had a leader %s", q.over(leaderless))
	}
	for _, m := range q.members {
		if absent := slices.DeleteFunc(m.gone(), func(s span) bool { return !lost.overlaps(s) }); len(absent) > 0 {
			c.members = append(c.members, m.Name)
			c.note("%s did not answer %s", m.Name, q.over(absent))
		}
	}
	if len(c.members) == 0 {
		for _, m := range q.members {
			c.members = append(c.members, m.Name)
		}
	}
	if partial {
		c.note("Not every member was asked, so these may only be cut off from the rest")
	}
}

func (q *inquiry) leaderUnstable() {
	unexplained := slices.DeleteFunc(slices.Clone(q.elections), func(e election) bool { return q.stopping("", e.span) != nil })
	unstable := false
	for i := unstableChanges - 1; i < len(unexplained); i++ {
		unstable = unstable || unexplained[i].end-unexplained[i+1-unstableChanges].end <= unstableWithin
	}
	if !unstable {
		return
	}
	c := q.raise(FindingLeaderUnstable)
	for _, e := range unexplained {
		c.members, c.stops = append(c.members, e.loser), c.stops.with(e.span)
	}
	c.summary = fmt.Sprintf("The leader changed %s.", timesOf(len(unexplained)))
	c.note("The changes came %s, and neither a slow disk nor a slow network explains them",
		q.during(span{c.stops[0].start, unexplained[len(unexplained)-1].end}))
	c.remedy = "Look in the old leaders' logs for restarts, pauses, lost links and moves of the leadership. Each change restarts the clock of every lease."
}

// explainElections lists the leader changes under what caused them.
func (q *inquiry) explainElections() {
	counts := map[*cause]int{}
	for _, e := range q.elections {
		counts[q.stopping("", e.span)]++
	}
	for _, c := range q.causes {
		if counts[c] > 0 && c.id != FindingLeaderUnstable {
			c.explains("the leader changed %s", timesOf(counts[c]))
		}
	}
}

// cutOff finds the members that answered, but had lost touch with a working cluster.
func (q *inquiry) cutOff() {
	for _, m := range q.members {
		alone := q.whenever(func(at time.Duration) bool { return m.leaderless.contains(at) && q.led(at, true) })
		var apart window
		for _, s := range alone.with(q.leftBehind(m)...).atLeast(leastSilence) {
			c := q.stopping(m.Name, s)
			switch lost := q.found(FindingQuorumLost); {
			case lost != nil && lost.stops.overlaps(s.widened(aftershock, aftershock)), m.outside.overlaps(s):
			case !alone.overlaps(s) && m.crowdedOut.overlaps(s) && s.length() < leastScrapeSilence:
			case c != nil && c.id == FindingLeaderUnstable:
				c.note("%s was out of touch %s", m.Name, q.during(s))
			case c == nil:
				apart = append(apart, s)
			}
		}
		if len(apart) == 0 {
			continue
		}
		c := q.raise(FindingMemberCutOff)
		c.members, c.stops = append(c.members, m.Name), c.stops.with(apart...)
		c.note("%s answered, but had no leader or got no entries %s, while other members went on", m.Name, q.over(apart))
		c.summary = fmt.Sprintf("The cluster was out of touch with %s.", c.who())
		c.remedy = "Check the links, firewalls and certificates between the members' peer ports. Until then, keep clients away from a member that has no leader."
	}
}

// leftBehind is when a member kept answering with one commit index, which another had passed.
func (q *inquiry) leftBehind(m *vitals) window {
	var behind window
	var highest uint64
	var last status
	passed := false
	for _, s := range q.line.statuses {
		if s.member != m.Name {
			highest = s.Committed
			continue
		}
		if between := (span{last.time, s.time}); passed && s.Committed == last.Committed && between.length() < leastSilence {
			behind = append(behind, between)
		}
		last, passed = s, highest > s.Committed
	}
	return behind.within(q.watched)
}
