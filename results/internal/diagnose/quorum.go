package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/results/internal/timeline"
	"github.com/etcdbench/etcdbench/results/internal/traffic"
)

const (
	// compareStep is the step at which the members' states are compared.
	compareStep = 100 * time.Millisecond
	// In an election, all members are without a leader for only a moment.
	leastLeaderless = 1500 * time.Millisecond
)

// led says whether a member that answers at a time has a leader, or with itself set, leads.
func (d *Diagnoser) led(at time.Duration, itself bool) bool {
	return slices.ContainsFunc(d.members, func(m *member) bool {
		v, known := m.ViewAt(at)
		return known && v.Led && (v.Leads || !itself) && !m.Away(at) && !m.Outside.Contains(at) &&
			(!m.Coarse || m.Seen.Contains(at) && !m.Syncing.Contains(at))
	})
}

func (d *Diagnoser) majorityGone(at time.Duration) bool {
	voters, gone := 0, 0
	for _, voter := range d.line.MembersAt(at) {
		if voter.Learner {
			continue
		}
		voters++
		if m := d.byName[voter.Name]; m != nil && m.Away(at) {
			gone++
		}
	}
	// On someone else's cluster, the fault may lie on our way to those members.
	return voters > 1 && 2*gone >= voters && (!d.line.Remote() || !d.led(at, false))
}

func (d *Diagnoser) quorumLost() {
	partial := d.line.Noticed("some-members")
	var gone timeline.Window
	if !partial {
		gone = d.whenever(compareStep, d.majorityGone).AtLeast(min(timeline.LeastSilence, d.watched.Length()))
	}
	leaderless := d.whenever(compareStep, func(at time.Duration) bool {
		return slices.ContainsFunc(d.members, func(m *member) bool { return m.Leaderless.Contains(at) }) && !d.led(at, false)
	}).AtLeast(min(leastLeaderless, d.watched.Length()/2))
	leaderless = slices.DeleteFunc(leaderless, func(s timeline.Span) bool {
		c := d.stopping("", s)
		if c == nil || gone.Overlaps(s) {
			return false
		}
		c.explains("there was no leader %s", d.during(s))
		return true
	})
	lost := gone.With(leaderless...)
	if len(lost) == 0 {
		return
	}
	c := d.raise(findingQuorumLost)
	c.stops = lost
	c.saw(timeline.NoQuorum, "", lost...)
	c.summary = fmt.Sprintf("The cluster had no quorum for %s, and could take no write.", lengthOf(lost.Length()))
	c.remedy = "Bring back a majority of the members, or the links between them. If a majority is lost for good, restore from a snapshot."
	if len(leaderless) > 0 {
		c.note("No member that answered had a leader %s", d.over(leaderless))
	}
	for _, m := range d.members {
		if absent := m.Gone().With(m.Stopped...).Touching(lost); len(absent) > 0 {
			c.members = append(c.members, m.Name)
			c.sawAbsent(m, absent...)
			c.note("%s did not answer %s", m.Name, d.over(absent))
		}
	}
	if len(c.members) == 0 {
		for _, m := range d.members {
			c.members = append(c.members, m.Name)
		}
	}
	unseen := slices.ContainsFunc(d.members, func(m *member) bool {
		return m.Coarse && len(m.Seen.With(m.Silent...).With(m.Stopped...).Touching(lost)) == 0
	})
	switch {
	case d.line.Hindsight() && (partial || unseen):
		c.note("Not every member is covered at that time, so these may only have been cut off from the rest")
	case partial:
		c.note("Not every member was asked, so these may only be cut off from the rest")
	}
}

// cutOff finds the members that answered, but were cut off from a working cluster.
func (d *Diagnoser) cutOff() {
	for _, m := range d.members {
		// A log may never say that its member leads.
		alone := d.whenever(compareStep, func(at time.Duration) bool {
			return m.Leaderless.Contains(at) && d.led(at, !m.Logged)
		})
		var apart timeline.Window
		evidenceOf := map[*cause]timeline.Window{}
		for _, s := range alone.With(d.line.LeftBehind(m.Name)...).AtLeast(timeline.LeastSilence) {
			c := d.stopping(m.Name, s)
			switch lost := d.found[findingQuorumLost]; {
			case lost != nil && lost.stops.Overlaps(s.Widened(d.grace(), d.grace())), m.Outside.Overlaps(s):
			case !alone.Overlaps(s) && m.contended.Overlaps(s) && s.Length() < timeline.LeastScrapeSilence:
			case c != nil && c.has(causeUnknown):
				evidenceOf[c] = append(evidenceOf[c], s)
			case c == nil:
				apart = append(apart, s)
			}
		}
		for c, when := range evidenceOf {
			c.note("%s was cut off %s", m.Name, d.over(when))
		}
		if len(apart) == 0 {
			continue
		}
		c := d.raise(findingMemberCutOff)
		c.blame(m, apart...)
		c.saw(timeline.CutOff, m.Name, apart...)
		c.note("%s answered, but had no leader or got no entries %s, while other members went on", m.Name, d.over(apart))
		c.summary = fmt.Sprintf("%s cut off from the rest of the cluster.", c.whoWas())
		c.remedy = "Check the links, firewalls and certificates between the members' peer ports. Until then, keep clients away from a member that has no leader."
	}
}

func (d *Diagnoser) findElections() []timeline.Election {
	all := d.line.Elections()
	for _, m := range d.members {
		if counted := m.CountedElections(); (len(d.line.Statuses) == 0 || m.Coarse) && len(counted) > len(all) {
			if m.Coarse {
				spreadOut(counted)
			}
			all = counted
		}
	}
	return slices.DeleteFunc(all, func(e timeline.Election) bool { return !d.watched.Overlaps(e.Span) })
}

// The leader is unstable after unstableChanges within unstableWithin.
const unstableChanges, unstableWithin = 3, 15 * time.Minute

func (d *Diagnoser) leaderUnstable() {
	unexplained := slices.DeleteFunc(slices.Clone(d.elections), func(e timeline.Election) bool {
		return d.stopping("", e.Span) != nil || d.planned(e)
	})
	unstable := false
	for i := unstableChanges - 1; i < len(unexplained); i++ {
		unstable = unstable || unexplained[i].End-unexplained[i+1-unstableChanges].End <= unstableWithin
	}
	if !unstable {
		return
	}
	c := d.raise(findingLeaderUnstable)
	for _, e := range unexplained {
		c.members = append(c.members, e.Loser)
		c.stops = c.stops.With(e.Span)
		c.saw(timeline.Deposed, e.Loser, e.Span)
	}
	c.summary = fmt.Sprintf("The leader changed %s.", timesOf(len(unexplained)))
	causes := "neither a slow disk nor a slow network explains them"
	if d.line.Hindsight() {
		causes = "nothing that was read explains them"
	}
	c.note("The changes came %s, and %s",
		d.during(timeline.Between(c.stops[0].Start, unexplained[len(unexplained)-1].End)), causes)
	c.remedy = "Look in the old leaders' logs for restarts, pauses, lost links and leadership transfers. " +
		"Each change resets the TTL of every lease."
}

// explainElections lists the leader changes under what caused them.
func (d *Diagnoser) explainElections() {
	counts := map[*cause]int{}
	for _, e := range d.elections {
		counts[d.stopping("", e.Span)]++
	}
	for _, c := range d.causes {
		if counts[c] > 0 && !c.has(causeUnknown) {
			c.explains("the leader changed %s", timesOf(counts[c]))
		}
	}
}

// longBlind is how long /readyz may say ok within one outage. It takes a moment to
// notice an election, and several elections must not add up to a finding.
const longBlind = 5 * time.Second

func (d *Diagnoser) readyButFailing() {
	var blind timeline.Window
	for _, ready := range d.run.ReadyInOutages(d.run.Windows[traffic.WholeRun]) {
		if ready.Length() >= longBlind {
			blind = blind.With(ready...)
		}
	}
	if len(blind) == 0 {
		return
	}
	c := d.raise(findingReadyButFailing)
	c.summary = "The API servers said that they were ready while no write got through."
	c.note("No write through the API succeeded while /readyz said ok, %s", d.over(blind))
	c.remedy = "/readyz only reads from etcd, so it misses this, as it misses a full quota, and so do the load balancers that go by it. " +
		"Alert on the API servers' 5xx answers to writes, and on etcd's alarms."
}

func needReadiness(d *Diagnoser) gap {
	// The probes, and so the checks of /readyz, belong to the main cluster alone.
	if d.line.ControlPlane == nil || d.line.Header.SplitEvents && len(d.line.Readiness) == 0 {
		return inapplicable
	}
	return unless(len(d.line.Readiness) > 0, "/readyz was never read")
}
