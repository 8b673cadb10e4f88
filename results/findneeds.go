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
	run      func(*inquiry) gap
	member   func(*inquiry, *vitals) gap
	workload func(*inquiry, *workload) gap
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

// names says whether a finding was raised, and names the workload or member if one is given.
func (q *inquiry) names(id FindingID, workload, member string) bool {
	c := q.found(id)
	return c != nil && (workload == "" || slices.Contains(c.workloads, workload)) &&
		(member == "" || slices.Contains(c.members, member))
}

// gapOf says what a finding lacks for a workload, a member, or with neither given the run.
func (q *inquiry) gapOf(kind findingKind, workload, member string) gap {
	if kind.run != nil {
		if g := kind.run(q); g == inapplicable || g != judged && q.found(kind.id) == nil {
			return g
		}
	}
	m, w := q.member(member), q.traffic.byName[workload]
	switch {
	case member != "" && m == nil:
		return inapplicable
	case m != nil && kind.member != nil:
		return kind.member(q, m).of(member)
	case w != nil && kind.workload != nil:
		return kind.workload(q, w).of(workload)
	case (m != nil || w != nil) && q.found(kind.id) != nil:
		return judged
	}
	return q.gapOfAll(kind.needs)
}

// gapOfAll passes over a member that the run itself kept away, unless no other is left.
func (q *inquiry) gapOfAll(n needs) gap {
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
	members := slices.DeleteFunc(slices.Clone(q.members), q.keptAway)
	if len(members) == 0 {
		members = q.members
	}
	if n.member != nil {
		for _, m := range members {
			note(n.member(q, m), m.Name)
		}
	}
	if n.workload != nil {
		for _, w := range q.traffic.workloads {
			note(n.workload(q, w), w.Name)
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
func (q *inquiry) keptAway(m *vitals) bool {
	away := m.outside
	if !q.line.remote() {
		away = away.with(m.gone()...)
	}
	return 2*away.within(q.watched).length() > q.watched.length()
}

// unjudged also lists a finding that was raised for one member and not judged for another.
func (q *inquiry) unjudged() []UnjudgedFinding {
	all := []UnjudgedFinding{}
	for _, kind := range findingKinds {
		if g := q.gapOf(kind, "", ""); g != judged && g != inapplicable {
			all = append(all, UnjudgedFinding{kind.id, string(g)})
		}
	}
	return all
}

// followed says whether readings cover at least half of the time in which a member answered.
func followed[S sample](q *inquiry, m *vitals, samples []S, has func(*S) bool) bool {
	// A member gets three seconds to answer, and is asked each second.
	const longestGap = 5 * time.Second
	var seen time.Duration
	var last *S
	for i := range samples {
		if !has(&samples[i]) {
			continue
		}
		if last != nil && samples[i].when()-(*last).when() <= longestGap {
			seen += span{max((*last).when(), q.watched.start), min(samples[i].when(), q.watched.end)}.length()
		}
		last = &samples[i]
	}
	// Up to a second may lie beyond the last reading.
	answering := q.watched.length() - m.silent.with(m.outside...).within(q.watched).length() - time.Second
	return seen > 0 && 2*seen >= answering
}

func (q *inquiry) scraped(m *vitals, read func(*scrape) *float64) bool {
	return followed(q, m, m.scrapes, func(s *scrape) bool { return read(s) != nil })
}

func (q *inquiry) polled(m *vitals) bool {
	return followed(q, m, m.views, func(*view) bool { return true })
}

func needVerdict(q *inquiry) gap {
	verdict := q.traffic.checked.Verdict
	return unless(len(q.line.damages) == 0 || verdict != checker.Unknown && verdict != checker.Skipped,
		"the check gave no verdict")
}

func needAlarms(q *inquiry) gap {
	return unless(len(q.line.statuses) > 0, "only a member's status tells of alarms, and none was read")
}

func needAlarmsOrWrites(q *inquiry) gap {
	wrote := slices.ContainsFunc(q.traffic.workloads, func(w *workload) bool { return w.tallies[wholeRun].writes > 0 })
	return unless(wrote, needAlarms(q))
}

func needRestore(q *inquiry) gap {
	restores := q.traffic.checked.Restores
	if len(restores) == 0 && len(q.line.restores) == 0 {
		return inapplicable
	}
	partial := slices.ContainsFunc(restores, func(r checker.RestoreReport) bool { return r.Partial })
	return unless(len(restores) > 0 && !partial, "the watchers were not checked after the restore")
}

func needLeadership(q *inquiry) gap {
	return unless(slices.ContainsFunc(q.members, q.polled), "no member's status was read for long enough")
}

func needReadiness(q *inquiry) gap {
	// The probes, and so the checks of /readyz, belong to the main cluster alone.
	if q.line.controlPlane == nil || q.line.header.SplitEvents && len(q.line.readiness) == 0 {
		return inapplicable
	}
	return unless(len(q.line.readiness) > 0, "/readyz was never read")
}

func needStarts(q *inquiry, m *vitals) gap {
	return unless(len(m.starts) > 0 || q.scraped(m, func(s *scrape) *float64 { return s.ProcessStart }), noMetrics)
}

func (q *inquiry) seesDisk(m *vitals) bool {
	return followed(q, m, m.scrapes, func(s *scrape) bool { return s.WALFsync != nil })
}

func needSyncs(q *inquiry, m *vitals) gap { return cmp.Or(unless(q.seesDisk(m), noMetrics), m.diskGap) }

func needRoundTrips(q *inquiry, m *vitals) gap {
	if len(q.members) == 1 && len(q.traffic.workloads) == 0 {
		return inapplicable
	}
	for at, took := range q.clues.quickest {
		through := at.member == "" || at.member == m.Name
		if through && newWindow(q.watched).overlaps(span{at.start, at.start + time.Second}) &&
			took-q.distanceTo(at.member) < slowFloor {
			return judged
		}
	}
	return unless(m.linkRead,
		"no quick request went through %s, and etcd gave no clear reading of a link, which it times every 30s")
}

func needPolls(q *inquiry, m *vitals) gap { return unless(q.polled(m), noStatuses) }

func needPings(q *inquiry, m *vitals) gap {
	return cmp.Or(
		unless(followed(q, m, m.statuses, func(s *status) bool { return s.Ping > 0 }), noStatuses),
		unless(!m.unclearStrain,
			"pings of %s were often late, which may be down to a member's CPU, to this machine's or to the way between"))
}

func needDefragmentations(q *inquiry, m *vitals) gap {
	return unless(q.scraped(m, func(s *scrape) *float64 { return cmp.Or(s.Defragmenting, s.DefragSeconds) }), noMetrics)
}

func needRequests(_ *inquiry, w *workload) gap {
	sum := &w.tallies[wholeRun]
	return unless(sum.calls > 0 || sum.due.all > 0, inapplicable)
}

func needQuota(q *inquiry) gap { return unless(q.line.cluster.Quota > 0, "the quota is not known") }

func needSize(q *inquiry, m *vitals) gap {
	end, seen := m.viewAt(q.watched.end)
	return cmp.Or(needPolls(q, m), unless(seen && end.size > 0, "the size of the database of %s was not read"))
}

func needProposals(q *inquiry, m *vitals) gap {
	return q.needSustained(m, func(s *scrape) *float64 { return s.ProposalsPending })
}

func needSlowWatchers(q *inquiry, m *vitals) gap {
	return q.needSustained(m, func(s *scrape) *float64 { return s.SlowWatchers })
}

// needSustained asks for as many readings as it takes to raise the finding, unless all were zero.
func (q *inquiry) needSustained(m *vitals, read func(*scrape) *float64) gap {
	readings, highest := 0, 0.0
	for i := range m.scrapes {
		if value := read(&m.scrapes[i]); value != nil && q.watched.contains(m.scrapes[i].time) {
			readings, highest = readings+1, max(highest, *value)
		}
	}
	return unless(q.scraped(m, read) && (readings >= leastScrapes || highest == 0), noMetrics)
}

// needWatchers allows for the watchers of others on a shared cluster.
func needWatchers(q *inquiry) gap {
	return unless(q.line.cluster.Shared || q.line.controlPlane != nil || len(q.clues.arrears.events) > 0, inapplicable)
}

func needEvents(q *inquiry, w *workload) gap {
	events, watches := q.clues.arrears.events[w.Name]
	if !watches {
		return inapplicable
	}
	return unless(events > 0, "no event reached the watchers of %s")
}

func needHost(q *inquiry) gap { return cmp.Or(needLag(q), q.hostGap) }

func needLag(q *inquiry) gap {
	if len(q.traffic.workloads) == 0 {
		return inapplicable
	}
	due := slices.ContainsFunc(q.traffic.workloads, func(w *workload) bool { return w.tallies[wholeRun].due.all > 0 })
	return unless(due, "no operation came due")
}

// noticed says whether the run or the observer left a notice with an ID.
func (t *timeline) noticed(id string) bool {
	return slices.ContainsFunc(t.notices, func(n history.Notice) bool { return n.ID == id })
}
