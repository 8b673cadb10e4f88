package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// needs is what must have been measured before a finding that was not raised reads 0.
// The whole run needs it of every member and workload. A nil part asks for nothing.
type needs struct {
	run      func(*diagnoser) gap
	member   func(*diagnoser, *health) gap
	workload func(*diagnoser, *workload) gap
}

// A gap says why a finding is not judged. That of a member or workload has a %s for the names.
type gap string

const (
	judged gap = ""
	// inapplicable is no doubt: the run has nothing that the finding could be about.
	inapplicable gap = "it does not apply to this run"

	noMetrics  gap = "/metrics of %s was not read for long enough"
	noStatuses gap = "the status of %s was not read for long enough"
)

func unless(enough bool, g gap) gap {
	if enough {
		return judged
	}
	return g
}

func (g gap) of(names ...string) gap {
	if g == judged || g == inapplicable {
		return g
	}
	return gap(fmt.Sprintf(string(g), NamesOf(names...)))
}

// raisedFor says whether a finding was raised, and raisedFor the workload or member if one is given.
func (d *diagnoser) raisedFor(id FindingID, workload, member string) bool {
	c := d.found(id)
	return c != nil && (workload == "" || slices.Contains(c.workloads, workload)) &&
		(member == "" || slices.Contains(c.members, member))
}

// gapOf says what a finding lacks for a workload, a member, or with neither given the run.
func (d *diagnoser) gapOf(kind findingKind, workload, member string) gap {
	if kind.run != nil {
		if g := kind.run(d); g == inapplicable || g != judged && d.found(kind.id) == nil {
			return g
		}
	}
	m, w := d.member(member), d.traffic.byName[workload]
	switch {
	case member != "" && m == nil:
		return inapplicable
	case m != nil && kind.member != nil:
		return kind.member(d, m).of(member)
	case w != nil && kind.workload != nil:
		return kind.workload(d, w).of(workload)
	case (m != nil || w != nil) && d.found(kind.id) != nil:
		return judged
	}
	return d.gapOfAll(kind.needs)
}

// gapOfAll passes over a member that the run itself kept away, unless no other is left.
func (d *diagnoser) gapOfAll(n needs) gap {
	var order []gap
	lacking, applies := map[gap][]string{}, n.member == nil && n.workload == nil
	note := func(g gap, name string) {
		if applies = applies || g != inapplicable; g == judged || g == inapplicable {
			return
		}
		if lacking[g] == nil {
			order = append(order, g)
		}
		lacking[g] = append(lacking[g], name)
	}
	members := slices.DeleteFunc(slices.Clone(d.members), d.keptAway)
	if len(members) == 0 {
		members = d.members
	}
	if n.member != nil {
		for _, m := range members {
			note(n.member(d, m), m.Name)
		}
	}
	if n.workload != nil {
		for _, w := range d.traffic.workloads {
			note(n.workload(d, w), w.Name)
		}
	}
	var reasons []string
	for _, g := range order {
		reasons = append(reasons, string(g.of(lacking[g]...)))
	}
	return cmp.Or(unless(applies, inapplicable), gap(strings.Join(reasons, "; ")))
}

// keptAway says whether a member spent most of the time outside the cluster, or down where
// the run controls that. If it was not meant to be down, another finding says so.
func (d *diagnoser) keptAway(m *health) bool {
	away := m.outside
	if !d.line.remote() {
		away = away.with(m.gone()...)
	}
	return 2*away.within(d.watched).length() > d.watched.length()
}

// unjudged also lists a finding that was raised for one member and not judged for another.
func (d *diagnoser) unjudged() []UnjudgedFinding {
	all := []UnjudgedFinding{}
	for _, kind := range findingKinds {
		if g := d.gapOf(kind, "", ""); g != judged && g != inapplicable {
			all = append(all, UnjudgedFinding{kind.id, string(g)})
		}
	}
	return all
}

// followed says whether readings cover at least half of the time in which a member answered.
func followed[S sample](d *diagnoser, m *health, samples []S, has func(*S) bool) bool {
	// A member gets three seconds to answer, and is asked each second.
	const longestGap = 5 * time.Second
	var seen time.Duration
	var last *S
	for i := range samples {
		if !has(&samples[i]) {
			continue
		}
		if last != nil && samples[i].when()-(*last).when() <= longestGap {
			seen += span{max((*last).when(), d.watched.start), min(samples[i].when(), d.watched.end)}.length()
		}
		last = &samples[i]
	}
	// Up to a second may lie beyond the last reading.
	answering := d.watched.length() - m.silent.with(m.outside...).within(d.watched).length() - time.Second
	return seen > 0 && 2*seen >= answering
}

func (d *diagnoser) scraped(m *health, read func(*scrape) *float64) bool {
	return followed(d, m, m.scrapes, func(s *scrape) bool { return read(s) != nil })
}

func (d *diagnoser) polled(m *health) bool {
	return followed(d, m, m.views, func(*view) bool { return true })
}

func needVerdict(d *diagnoser) gap {
	verdict := d.traffic.checked.Verdict
	return unless(len(d.line.damages) == 0 || verdict != checker.Unknown && verdict != checker.Skipped,
		"the check gave no verdict")
}

func needAlarms(d *diagnoser) gap {
	return unless(len(d.line.statuses) > 0, "only a member's status tells of alarms, and none was read")
}

func needAlarmsOrWrites(d *diagnoser) gap {
	wrote := slices.ContainsFunc(d.traffic.workloads, func(w *workload) bool { return w.tallies[wholeRun].writes > 0 })
	return unless(wrote, needAlarms(d))
}

func needRestore(d *diagnoser) gap {
	restores := d.traffic.checked.Restores
	if len(restores) == 0 && len(d.line.restores) == 0 {
		return inapplicable
	}
	partial := slices.ContainsFunc(restores, func(r checker.RestoreReport) bool { return r.Partial })
	return unless(len(restores) > 0 && !partial, "the watchers were not checked after the restore")
}

func needLeadership(d *diagnoser) gap {
	return unless(slices.ContainsFunc(d.members, d.polled), "no member's status was read for long enough")
}

func needReadiness(d *diagnoser) gap {
	// The probes, and so the checks of /readyz, belong to the main cluster alone.
	if d.line.controlPlane == nil || d.line.header.SplitEvents && len(d.line.readiness) == 0 {
		return inapplicable
	}
	return unless(len(d.line.readiness) > 0, "/readyz was never read")
}

func needStarts(d *diagnoser, m *health) gap {
	return unless(len(m.starts) > 0 || d.scraped(m, func(s *scrape) *float64 { return s.ProcessStart }), noMetrics)
}

func (d *diagnoser) seesDisk(m *health) bool {
	return followed(d, m, m.scrapes, func(s *scrape) bool { return s.WALFsync != nil })
}

func needSyncs(d *diagnoser, m *health) gap {
	return cmp.Or(unless(d.seesDisk(m), noMetrics), m.diskGap)
}

func needRoundTrips(d *diagnoser, m *health) gap {
	if len(d.members) == 1 && len(d.traffic.workloads) == 0 {
		return inapplicable
	}
	for at, took := range d.signals.quickest {
		through := at.member == "" || at.member == m.Name
		if through && newWindow(d.watched).overlaps(span{at.start, at.start + time.Second}) &&
			took-d.distanceTo(at.member) < slowFloor {
			return judged
		}
	}
	return unless(m.linkRead,
		"no quick request went through %s, and etcd gave no clear reading of a link, which it times every 30s")
}

func needPolls(d *diagnoser, m *health) gap { return unless(d.polled(m), noStatuses) }

func needPings(d *diagnoser, m *health) gap {
	return cmp.Or(
		unless(followed(d, m, m.statuses, func(s *status) bool { return s.Ping > 0 }), noStatuses),
		unless(!m.unclearLateness,
			"pings of %s were often late, which may be down to a member's CPU, to this machine's or to the way between"))
}

func needDefragmentations(d *diagnoser, m *health) gap {
	return unless(d.scraped(m, func(s *scrape) *float64 { return cmp.Or(s.Defragmenting, s.DefragSeconds) }), noMetrics)
}

func needRequests(_ *diagnoser, w *workload) gap {
	sum := &w.tallies[wholeRun]
	return unless(sum.calls > 0 || sum.due.all > 0, inapplicable)
}

func needQuota(d *diagnoser) gap { return unless(d.line.cluster.Quota > 0, "the quota is not known") }

func needSize(d *diagnoser, m *health) gap {
	end, seen := m.viewAt(d.watched.end)
	return cmp.Or(needPolls(d, m), unless(seen && end.size > 0, "the size of the database of %s was not read"))
}

func needProposals(d *diagnoser, m *health) gap {
	return d.needSustained(m, func(s *scrape) *float64 { return s.ProposalsPending })
}

func needSlowWatchers(d *diagnoser, m *health) gap {
	return d.needSustained(m, func(s *scrape) *float64 { return s.SlowWatchers })
}

// needSustained asks for as many readings as it takes to raise the finding, unless all were zero.
func (d *diagnoser) needSustained(m *health, read func(*scrape) *float64) gap {
	readings, highest := 0, 0.0
	for i := range m.scrapes {
		if value := read(&m.scrapes[i]); value != nil && d.watched.contains(m.scrapes[i].time) {
			readings, highest = readings+1, max(highest, *value)
		}
	}
	return unless(d.scraped(m, read) && (readings >= leastScrapes || highest == 0), noMetrics)
}

// needWatchers allows for the watchers of others on a shared cluster.
func needWatchers(d *diagnoser) gap {
	return unless(d.line.cluster.Shared || d.line.controlPlane != nil || len(d.signals.backlog.events) > 0, inapplicable)
}

func needEvents(d *diagnoser, w *workload) gap {
	events, watches := d.signals.backlog.events[w.Name]
	if !watches {
		return inapplicable
	}
	return unless(events > 0, "no event reached the watchers of %s")
}

func needHost(d *diagnoser) gap { return cmp.Or(needLag(d), d.hostGap) }

func needLag(d *diagnoser) gap {
	if len(d.traffic.workloads) == 0 {
		return inapplicable
	}
	due := slices.ContainsFunc(d.traffic.workloads, func(w *workload) bool { return w.tallies[wholeRun].due.all > 0 })
	return unless(due, "no operation came due")
}

// noticed says whether the run or the observer left a notice with an ID.
func (t *timeline) noticed(id string) bool {
	return slices.ContainsFunc(t.notices, func(n history.Notice) bool { return n.ID == id })
}
