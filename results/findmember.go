package results

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// crashesOf lists the times that a member's process ended by itself.
func (d *diagnoser) crashesOf(m *health) []history.MemberEvent {
	return slices.DeleteFunc(slices.Clone(d.line.events), func(e history.MemberEvent) bool {
		return e.Member != m.Name || e.Change != history.MemberCrashed && e.Change != history.MemberDied
	})
}

func (d *diagnoser) crashLoop() {
	for _, m := range d.members {
		crashes := d.crashesOf(m)
		if len(crashes) < 2 && !d.keepsRestarting(m) {
			continue
		}
		c := d.raise(FindingCrashLoop)
		c.members, c.stops = append(c.members, m.Name), c.stops.with(m.gone()...).with(m.restarts...)
		c.summary = fmt.Sprintf("The process of %s keeps ending.", c.who())
		c.remedy = "Remove the cause that the member's log gives. If its data is damaged, remove the member and add it again with an empty data directory."
		if len(crashes) < 2 {
			c.note("%s started anew %s, by its process's start time", m.Name, timesOf(len(m.restarts)))
			continue
		}
		last := crashes[len(crashes)-1]
		c.stops = c.stops.with(span{crashes[0].Time, last.Time + 1})
		c.note("%s crashed %s, last with: %s", m.Name, timesOf(len(crashes)), last.Detail)
	}
}

// keepsRestarting goes by start times alone. Restarts that go round the members are an
// upgrade or follow the leadership, and those of a restore start a new cluster.
func (d *diagnoser) keepsRestarting(m *health) bool {
	var others []int
	for _, other := range d.members {
		if other != m {
			others = append(others, len(other.restarts))
		}
	}
	if len(others) == 0 {
		others = []int{len(d.line.restores)}
	}
	asFollower := 0
	for _, s := range m.restarts {
		if !slices.ContainsFunc(d.elections, func(e election) bool { return e.loser == m.Name && newWindow(s).overlaps(e.span) }) {
			asFollower++
		}
	}
	return len(m.restarts) >= slices.Min(others)+2 && (slices.Min(others) == slices.Max(others) || asFollower >= 3)
}

var endsNoProcess = []FindingID{FindingSlowDisk, FindingSlowNetwork, FindingDefragStall}

// absences reports each silence and restart that no cause explains.
func (d *diagnoser) absences() {
	for _, m := range d.members {
		var down, frozen window
		explained := map[*cause]window{}
		for _, s := range m.absent() {
			ended := len(m.views) > 0 && m.views[len(m.views)-1].time >= s.end
			restarted, c := newWindow(m.restarts...).overlaps(s), d.stopping(m.Name, s)
			switch {
			case c != nil && (!restarted || !slices.Contains(endsNoProcess, c.id)):
				explained[c] = append(explained[c], s)
			// A harness that is far behind is late to ask, too.
			case !restarted && (m.waitedForCPU(s) || d.signals.lateDrop >= max(s.length(), harmfulDrop)):
			case restarted || !ended && !m.blocked.overlaps(s):
				down = append(down, s)
			default:
				frozen = append(frozen, s)
			}
		}
		for c, when := range explained {
			switch c.id {
			case FindingLeaderUnstable:
				c.note("%s did not answer %s", m.Name, d.over(when))
			case FindingSlowDisk, FindingSlowNetwork, FindingCrashLoop:
				c.explains("%s did not answer %s", m.Name, d.over(when))
			}
		}
		d.memberDown(m, down)
		d.memberUnresponsive(m, frozen)
	}
}

// waitedForCPU says whether a silence was only the worst of a run of late answers.
func (v *health) waitedForCPU(s span) bool {
	around := s.widened(time.Second/2, time.Second/2)
	if v.crawling.overlaps(around) && v.starved.overlaps(around) {
		return true
	}
	return s.length() < leastScrapeSilence && v.starved.overlaps(around) || s.length() < 3*leastSilence/2 && v.mostlyLate.overlaps(around)
}

// absent adds to the silences the restarts that were too quick to be one.
func (v *health) absent() window {
	return v.silent.with(slices.DeleteFunc(slices.Clone(v.restarts), v.silent.overlaps)...)
}

func (d *diagnoser) memberDown(m *health, when window) {
	crashes := d.crashesOf(m)
	if len(crashes) != 1 {
		crashes = nil // More are a crash loop.
	}
	if len(when) == 0 && len(crashes) == 0 {
		return
	}
	if lost := d.found(FindingQuorumLost); len(when) == 0 && lost != nil && slices.Contains(lost.members, m.Name) {
		lost.note("%s ended with: %s", m.Name, crashes[0].Detail)
		return
	}
	c := d.raise(FindingMemberDown)
	c.members, c.stops = append(c.members, m.Name), c.stops.with(when...)
	switch {
	case len(when) == 0:
	case len(m.restarts) == 0:
		c.note("%s did not answer %s", m.Name, d.over(when))
	default:
		c.note("%s was away %s, and came back as a new process", m.Name, d.over(when))
	}
	for _, crash := range crashes {
		c.note("%s ended at %s with: %s", m.Name, d.moment(crash.Time), crash.Detail)
	}
	c.summary = fmt.Sprintf("The cluster had to do without %s.", c.who())
	c.remedy = "Unless this was planned, look for the cause in the member's log and the kernel's. While one is down, the cluster bears one failure less."
}

func (d *diagnoser) memberUnresponsive(m *health, when window) {
	if len(when) == 0 {
		return
	}
	c := d.raise(FindingMemberUnresponsive)
	c.members, c.stops = append(c.members, m.Name), c.stops.with(when...)
	if slices.ContainsFunc(when, m.blocked.overlaps) {
		c.note("%s gave no status %s though its process ran, so it was waiting for its database", m.Name, d.over(when))
	} else {
		c.note("%s did not answer %s, and then went on as the same process", m.Name, d.over(when))
	}
	c.summary = fmt.Sprintf("For a time, %s did not answer.", c.who())
	c.remedy = "Look on its machine for what held the process or its clients' traffic: a paused or moved VM, a frozen container, swapping, a hung disk."
}

// findStarved tells whose trouble late pings were: the member's own, a contended machine's,
// or nobody can say.
func (d *diagnoser) findStarved() {
	const farSooner = 3
	var lag time.Duration
	lagKnown := d.traffic.lag.count > 0 && !d.line.remote()
	if lagKnown {
		lag = d.traffic.lag.quantile(900)
	}
	for _, m := range d.members {
		for _, s := range m.mostlyLate {
			if wider, stopped := m.stoppedAround(s); stopped {
				m.starved, m.heldOff = m.starved.with(wider), true
				continue
			}
			late, pinged := m.lateness(s)
			if !pinged {
				late = leastSilence
			}
			threads, known := m.runnable(s)
			// outdone is set if a member that answered far sooner was in the run queue as much.
			var otherPrompt, outdone bool
			for _, other := range d.members {
				if theirs, pinged := other.lateness(s); pinged && farSooner*theirs < late {
					theirThreads, _ := other.runnable(s)
					otherPrompt, outdone = true, outdone || theirThreads > threads
				}
			}
			switch ours := late < wakeupsPerPing*d.wakeupDelay(m, s); {
			case ours && !known:
				m.unclearLateness = true
			case ours || d.inRunQueue(m, s) && !outdone:
				m.contended = m.contended.with(s)
			case known && lagKnown && threads < 1 && farSooner*lag < late:
				m.starved, m.heldOff = m.starved.with(s), true
			case otherPrompt || lagKnown && lag < latePing/5:
				m.starved = m.starved.with(s)
			default:
				m.unclearLateness = true
			}
		}
	}
}

// starvedAll says whether every member was short of CPU in a way that one load can cause.
func (d *diagnoser) starvedAll() bool {
	return !slices.ContainsFunc(d.members, func(m *health) bool { return len(m.starved) == 0 || m.heldOff })
}

func (d *diagnoser) starvedAlone() {
	if !d.starvedAll() {
		d.blameCPU()
	}
}

func (d *diagnoser) starvedTogether() {
	if !d.starvedAll() {
		return
	}
	if c := d.found(FindingProposalsPending); c != nil {
		c.explains("every member was short of CPU")
		return
	}
	d.blameCPU()
}

func (d *diagnoser) blameCPU() {
	for _, m := range d.members {
		// A process that has just started has its log to replay.
		if !slices.ContainsFunc(m.starved, func(s span) bool { return !newWindow(m.restarts...).overlaps(s.widened(grace, grace)) }) {
			continue
		}
		var pings distribution
		for _, s := range m.statuses {
			if m.starved.contains(s.time) && s.Ping >= m.quickestPing+latePing {
				pings.add(s.Ping)
			}
		}
		c := d.raise(FindingCPUStarved)
		c.members, c.slows = append(c.members, m.Name), c.slows.with(m.starved...)
		c.note("%s was late for pings, which need no disk, %s: those took a median of %s, against %s at best",
			m.Name, d.over(m.starved), lengthOf(pings.quantile(500)), lengthOf(m.quickestPing))
		c.summary = fmt.Sprintf("There was too little CPU for %s.", c.who())
		c.remedy = "Lift the CPU limit, or move other work off the machine. Until then, etcd's disk and peer timings include the wait for the CPU."
	}
}
