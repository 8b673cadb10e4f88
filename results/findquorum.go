package results

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

const (
	// compareStep is the step at which the members' states are compared.
	compareStep = 100 * time.Millisecond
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

func (d *diagnoser) findElections() []election {
	var all []election
	var last status
	for _, s := range d.line.statuses {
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
	for _, m := range d.members {
		if counted := m.countedElections(); len(d.line.statuses) == 0 && len(counted) > len(all) {
			all = counted
		}
	}
	return slices.DeleteFunc(all, func(e election) bool { return !newWindow(d.watched).overlaps(e.span) })
}

func (v *health) countedElections() []election {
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
func (d *diagnoser) voters(at time.Duration) []history.Member {
	members := d.line.cluster.Members
	for _, m := range d.line.memberships {
		if m.Time <= at && !m.Changing {
			members = m.Members
		}
	}
	return slices.DeleteFunc(slices.Clone(members), func(m history.Member) bool { return m.Learner })
}

// whenever returns the watched times at which a condition holds.
func (d *diagnoser) whenever(holds func(at time.Duration) bool) window {
	var w window
	for at := d.watched.start; at < d.watched.end; at += compareStep {
		if holds(at) {
			w = append(w, span{at, at + compareStep})
		}
	}
	return w.within(d.watched)
}

// led says whether a member that answers at a time has a leader, or with itself set, leads.
func (d *diagnoser) led(at time.Duration, itself bool) bool {
	return slices.ContainsFunc(d.members, func(m *health) bool {
		v, known := m.viewAt(at)
		return known && v.led && (v.leads || !itself) && !m.gone().contains(at) && !m.outside.contains(at)
	})
}

func (d *diagnoser) majorityGone(at time.Duration) bool {
	voters, gone := d.voters(at), 0
	for _, voter := range voters {
		if m := d.member(voter.Name); m != nil && m.gone().contains(at) {
			gone++
		}
	}
	// On someone else's cluster, the fault may lie on our way to those members.
	return len(voters) > 1 && 2*gone >= len(voters) && (!d.line.remote() || !d.led(at, false))
}

func (d *diagnoser) quorumLost() {
	partial := d.line.noticed("some-members")
	var gone window
	if !partial {
		gone = d.whenever(d.majorityGone).atLeast(min(leastSilence, d.watched.length()))
	}
	leaderless := d.whenever(func(at time.Duration) bool {
		return slices.ContainsFunc(d.members, func(m *health) bool { return m.leaderless.contains(at) }) && !d.led(at, false)
	}).atLeast(min(leastLeaderless, d.watched.length()/2))
	leaderless = slices.DeleteFunc(leaderless, func(s span) bool {
		c := d.stopping("", s)
		if c == nil || gone.overlaps(s) {
			return false
		}
		c.explains("there was no leader %s", d.during(s))
		return true
	})
	lost := gone.with(leaderless...)
	if len(lost) == 0 {
		return
	}
	c := d.raise(FindingQuorumLost)
	c.stops = lost
	c.summary = fmt.Sprintf("The cluster had no quorum for %s, and could take no write.", lengthOf(lost.length()))
	c.remedy = "Bring back a majority of the members, or the links between them. If a majority is lost for good, restore from a snapshot."
	if len(leaderless) > 0 {
		c.note("No member that answered had a leader %s", d.over(leaderless))
	}
	for _, m := range d.members {
		if absent := slices.DeleteFunc(m.gone(), func(s span) bool { return !lost.overlaps(s) }); len(absent) > 0 {
			c.members = append(c.members, m.Name)
			c.note("%s did not answer %s", m.Name, d.over(absent))
		}
	}
	if len(c.members) == 0 {
		for _, m := range d.members {
			c.members = append(c.members, m.Name)
		}
	}
	if partial {
		c.note("Not every member was asked, so these may only be cut off from the rest")
	}
}

func (d *diagnoser) leaderUnstable() {
	unexplained := slices.DeleteFunc(slices.Clone(d.elections), func(e election) bool { return d.stopping("", e.span) != nil })
	unstable := false
	for i := unstableChanges - 1; i < len(unexplained); i++ {
		unstable = unstable || unexplained[i].end-unexplained[i+1-unstableChanges].end <= unstableWithin
	}
	if !unstable {
		return
	}
	c := d.raise(FindingLeaderUnstable)
	for _, e := range unexplained {
		c.members, c.stops = append(c.members, e.loser), c.stops.with(e.span)
	}
	c.summary = fmt.Sprintf("The leader changed %s.", timesOf(len(unexplained)))
	c.note("The changes came %s, and neither a slow disk nor a slow network explains them",
		d.during(span{c.stops[0].start, unexplained[len(unexplained)-1].end}))
	c.remedy = "Look in the old leaders' logs for restarts, pauses, lost links and moves of the leadership. Each change restarts the clock of every lease."
}

// explainElections lists the leader changes under what caused them.
func (d *diagnoser) explainElections() {
	counts := map[*cause]int{}
	for _, e := range d.elections {
		counts[d.stopping("", e.span)]++
	}
	for _, c := range d.causes {
		if counts[c] > 0 && c.id != FindingLeaderUnstable {
			c.explains("the leader changed %s", timesOf(counts[c]))
		}
	}
}

// cutOff finds the members that answered, but had lost touch with a working cluster.
func (d *diagnoser) cutOff() {
	for _, m := range d.members {
		alone := d.whenever(func(at time.Duration) bool { return m.leaderless.contains(at) && d.led(at, true) })
		var apart window
		for _, s := range alone.with(d.leftBehind(m)...).atLeast(leastSilence) {
			c := d.stopping(m.Name, s)
			switch lost := d.found(FindingQuorumLost); {
			case lost != nil && lost.stops.overlaps(s.widened(grace, grace)), m.outside.overlaps(s):
			case !alone.overlaps(s) && m.contended.overlaps(s) && s.length() < leastScrapeSilence:
			case c != nil && c.id == FindingLeaderUnstable:
				c.note("%s was out of touch %s", m.Name, d.during(s))
			case c == nil:
				apart = append(apart, s)
			}
		}
		if len(apart) == 0 {
			continue
		}
		c := d.raise(FindingMemberCutOff)
		c.members, c.stops = append(c.members, m.Name), c.stops.with(apart...)
		c.note("%s answered, but had no leader or got no entries %s, while other members went on", m.Name, d.over(apart))
		c.summary = fmt.Sprintf("The cluster was out of touch with %s.", c.who())
		c.remedy = "Check the links, firewalls and certificates between the members' peer ports. Until then, keep clients away from a member that has no leader."
	}
}

// leftBehind is when a member kept answering with one commit index, which another had passed.
func (d *diagnoser) leftBehind(m *health) window {
	var behind window
	var highest uint64
	var last status
	passed := false
	for _, s := range d.line.statuses {
		if s.member != m.Name {
			highest = s.Committed
			continue
		}
		if between := (span{last.time, s.time}); passed && s.Committed == last.Committed && between.length() < leastSilence {
			behind = append(behind, between)
		}
		last, passed = s, highest > s.Committed
	}
	return behind.within(d.watched)
}
