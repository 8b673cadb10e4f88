package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// crashesOf lists the times that a member's process ended by itself.
func (d *Diagnoser) crashesOf(m *member) []history.MemberEvent {
	return slices.DeleteFunc(slices.Clone(d.line.Events), func(e history.MemberEvent) bool {
		return e.Member != m.Name || e.Change != history.MemberCrashed && e.Change != history.MemberDied
	})
}

func (d *Diagnoser) crashLoop() {
	for _, m := range d.members {
		crashes := d.crashesOf(m)
		if m.ranOut {
			crashes = slices.DeleteFunc(crashes, mayBeOfMemory)
		}
		if len(crashes) < 2 && (m.ranOut || !d.keepsRestarting(m)) {
			continue
		}
		c := d.raise(findingCrashLoop)
		// A silence after which the same process went on has another cause.
		exits := slices.DeleteFunc(m.absent(), func(s timeline.Span) bool { return m.cameBack(s) && !m.RestartedIn(s) })
		c.blame(m, slices.Concat(m.Gone().Touching(exits), m.Restarts)...)
		for _, s := range exits {
			if started, slow := m.slowStart(s); slow {
				c.saw(timeline.Ended, m.Name, timeline.Between(s.Start, started+1))
			} else {
				c.sawAbsent(m, s)
			}
		}
		for _, crash := range crashes {
			c.saw(timeline.Ended, m.Name, instant(crash.Time))
		}
		c.summary = fmt.Sprintf("The process of %s keeps exiting.", c.who())
		c.remedy = d.crashRemedy(len(crashes) >= 2)
		if len(crashes) < 2 {
			c.note("%s restarted %s, by its process's start time", m.Name, timesOf(len(m.Restarts)))
			continue
		}
		last := crashes[len(crashes)-1]
		c.stops = c.stops.With(timeline.Between(crashes[0].Time, last.Time+1))
		c.note("%s crashed %s, last with: %s", m.Name, timesOf(len(crashes)), last.Detail)
	}
}

// crashRemedy never advises wiping data that no other member has. logged says that the cause is known.
func (d *Diagnoser) crashRemedy(logged bool) string {
	remedy := "Remove the cause that the member's log gives. "
	if !logged {
		remedy += "If it gives none, look for an OOM kill or a failed liveness probe, " +
			"in the kernel's log or the pod's last state. "
	}
	if 2*len(d.found[findingCrashLoop].members) >= len(d.members) {
		return remedy + "Keep its data directory: no healthy majority is known to hold a copy. " +
			"If that is damaged, restore from a snapshot."
	}
	return remedy + "If its data is damaged, remove the member and add it again with an empty data directory."
}

// keepsRestarting goes by start times alone. Restarts that go round the members are an
// upgrade or follow the leadership, and those of a restore start a new cluster.
func (d *Diagnoser) keepsRestarting(m *member) bool {
	var others []int
	for _, other := range d.members {
		if other != m {
			others = append(others, len(other.Restarts))
		}
	}
	if len(others) == 0 {
		others = []int{len(d.line.Restores)}
	}
	asFollower := slices.DeleteFunc(slices.Clone(m.Restarts), func(s timeline.Span) bool {
		return slices.ContainsFunc(d.elections, func(e timeline.Election) bool { return e.Loser == m.Name && s.Overlaps(e.Span) })
	})
	return len(m.Restarts) >= slices.Min(others)+2 && (slices.Min(others) == slices.Max(others) || len(asFollower) >= 3)
}

// absences reports each silence and restart that no cause explains.
func (d *Diagnoser) absences() {
	for _, m := range d.members {
		if d.raisedFor(findingLearnerStuck, "", m.Name) {
			continue
		}
		var down, frozen timeline.Window
		explained := map[*cause]timeline.Window{}
		for _, s := range m.absent() {
			restarted, c := m.RestartedIn(s), d.stopping(m.Name, s)
			_, slow := m.slowStart(s)
			switch {
			case slow && c != nil && c.id == findingCrashLoop:
				down = append(down, s)
			case c != nil && (!restarted || !c.has(endsNoProcess)):
				c.takeIn(m, s)
				explained[c] = append(explained[c], s)
			// A harness that is far behind is late to ask, too.
			case !restarted && (m.waitedForCPU(s) || d.run.Signals.LateDrop >= max(s.Length(), harmfulDrop)):
			case restarted || !m.cameBack(s) && !m.Blocked.Overlaps(s):
				down = append(down, s)
			default:
				frozen = append(frozen, s)
			}
		}
		for c, when := range explained {
			switch {
			case c.has(causeUnknown):
				c.note("%s did not answer %s", m.Name, d.over(when))
			case c.has(explainsSilence):
				c.explains("%s did not answer %s", m.Name, d.over(when))
			}
		}
		d.memberDown(m, down)
		d.memberUnresponsive(m, frozen)
	}
}

// takeIn adds an absence that is put down to c. A fault must explain that as well, to explain c.
func (c *cause) takeIn(m *member, s timeline.Span) {
	switch {
	case len(c.episodes) == 0:
	case m.RestartedIn(s):
		c.saw(timeline.Ended, m.Name, s)
	default:
		c.saw(timeline.HeldUp, m.Name, s)
	}
}

// waitedForCPU says whether a silence was only the worst of a run of late answers.
func (m *member) waitedForCPU(s timeline.Span) bool {
	around := s.Widened(time.Second/2, time.Second/2)
	return m.throttled.Includes(timeline.NewWindow(s)) ||
		m.starved.Overlaps(around) && (m.Crawling.Overlaps(around) || s.Length() < timeline.LeastScrapeSilence) ||
		m.MostlyLate.Overlaps(around) && s.Length() < 3*timeline.LeastSilence/2
}

func (m *member) cameBack(absence timeline.Span) bool {
	return len(m.Views) > 0 && m.Views[len(m.Views)-1].Time >= absence.End
}

// slowStart says when the process was started that ended an absence, if that was long before it
// answered. Its exits do not explain that.
func (m *member) slowStart(absence timeline.Span) (started time.Duration, slow bool) {
	if i, _ := slices.BinarySearch(m.Starts, absence.End); i > 0 {
		started = m.Starts[i-1]
	}
	return started, m.cameBack(absence) && absence.Contains(started) && absence.End-started > grace
}

// absent adds to the silences the restarts that were too quick to be one.
func (m *member) absent() timeline.Window {
	return m.Silent.With(slices.DeleteFunc(slices.Clone(m.Restarts), m.Silent.Overlaps)...)
}

func (d *Diagnoser) memberDown(m *member, when timeline.Window) {
	crashes := d.crashesOf(m)
	if len(crashes) != 1 || m.ranOut && mayBeOfMemory(crashes[0]) {
		crashes = nil // More are a crash loop, and memory has its own finding.
	}
	if len(when) == 0 && len(crashes) == 0 {
		return
	}
	if lost := d.found[findingQuorumLost]; len(when) == 0 && lost != nil && slices.Contains(lost.members, m.Name) {
		lost.note("%s ended with: %s", m.Name, crashes[0].Detail)
		lost.saw(timeline.Ended, m.Name, instant(crashes[0].Time))
		return
	}
	c := d.raise(findingMemberDown)
	c.blame(m, when...)
	c.sawAbsent(m, when...)
	switch {
	case len(when) == 0:
	case len(m.Restarts) == 0:
		c.note("%s did not answer %s", m.Name, d.over(when))
	default:
		c.note("%s was down %s, and came back as a new process", m.Name, d.over(when))
	}
	for _, crash := range crashes {
		c.note("%s ended at %s with: %s", m.Name, d.moment(crash.Time), crash.Detail)
		c.saw(timeline.Ended, m.Name, instant(crash.Time))
	}
	c.summary = c.whoWas() + " down."
	if len(c.who().List()) > 1 {
		c.summary = c.whoWas() + " down, each at some time."
	}
	c.remedy = "Unless this was planned, look for the cause in the member's log and the kernel's. " +
		"While it is down, the cluster tolerates one failure fewer."
	var slowest time.Duration
	for _, s := range when {
		if started, slow := m.slowStart(s); slow {
			slowest = max(slowest, s.End-started)
		}
	}
	if slowest > 0 {
		c.note("A new process of %s took %s to answer", m.Name, lengthOf(slowest))
	}
	// Only the run knows when a process was started, and none of these ended by itself.
	if slowest > 0 && len(c.who().List()) == 1 && len(d.crashesOf(m)) == 0 && m.cameBack(when[len(when)-1]) {
		c.summary = fmt.Sprintf("%s was down, and slow to start again.", m.Name)
		c.remedy = "A member reads its database and replays its log before it answers, which takes longer " +
			"on a busy machine or a slow disk. Meanwhile the cluster tolerates one failure fewer."
	}
}

func (d *Diagnoser) memberUnresponsive(m *member, when timeline.Window) {
	if len(when) == 0 {
		return
	}
	c := d.raise(findingMemberUnresponsive)
	c.blame(m, when...)
	c.saw(timeline.Silent, m.Name, when...)
	if slices.ContainsFunc(when, m.Blocked.Overlaps) {
		c.note("%s gave no status %s though its process ran, so it was waiting for its database", m.Name, d.over(when))
	} else {
		c.note("%s did not answer %s, and then went on as the same process", m.Name, d.over(when))
	}
	c.summary = fmt.Sprintf("For a time, %s did not answer.", c.who())
	c.remedy = "Look on its machine for what held the process or its clients' traffic: a paused or moved VM, a frozen container, swapping, a hung disk."
}

func needStarts(d *Diagnoser, m *member) gap {
	return unless(len(m.Starts) > 0 || d.scraped(m, func(s *timeline.Scrape) *float64 { return s.ProcessStart }), noMetrics)
}
