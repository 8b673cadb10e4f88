package report

import (
	"slices"

	"github.com/etcdbench/etcdbench/results"
)

// memberCharts shows what the members of one cluster said of themselves.
func (a *timeAxis) memberCharts(r *results.Result) []chart {
	return a.chartsOf(r.Trace().Members, r)
}

// chartsOf takes the quota and the faults from r.
func (a *timeAxis) chartsOf(members []results.MemberTrace, r *results.Result) []chart {
	if len(members) == 0 {
		return nil
	}
	return slices.Concat([]chart{a.roles(members)}, a.diskCharts(members, r.Faults), []chart{
		a.plot(timeChart{
			title: "Peer round trip", unit: results.Seconds,
			caption: "etcd takes a reading only every 30s, and each is a moving average.",
		}, eachMember(members, func(m results.MemberTrace) []results.Reading { return m.PeerRTT })...),
		a.database(members, float64(r.Cluster.Quota)),
	}, a.heapCharts(members, r))
}

// heapCharts has one if the scenario looks for a leak.
func (a *timeAxis) heapCharts(members []results.MemberTrace, r *results.Result) []chart {
	if !slices.ContainsFunc(r.Expectations, func(e results.Expectation) bool {
		return e.Metric == "finding.heap-leak" || e.Metric == "heap.growth"
	}) {
		return nil
	}
	return []chart{a.plot(timeChart{
		title: "Go heap", unit: results.Bytes,
		caption: "The size at which Go next collects, by default twice what is alive. A leak lifts the level between faults.",
	}, eachMember(members, func(m results.MemberTrace) []results.Reading { return m.HeapGoal })...)}
}

// A limit that is farOff times the highest reading would press a line flat against a linear axis.
const farOff = 16

type reader func(results.MemberTrace) []results.Reading

// eachMember gives a line to each member, but one to all who come after the ninth.
func eachMember(members []results.MemberTrace, read reader) []series {
	const most = 9
	var lines []series
	for i, m := range members[:min(len(members), most)] {
		lines = append(lines, series{name: m.Name, class: classOf(i), readings: read(m)})
	}
	if len(members) > most {
		lines = append(lines, series{name: "worst of the others", class: classOf(most), readings: together(members[most:], read)})
	}
	return lines
}

func together(members []results.MemberTrace, read reader) (all []results.Reading) {
	for _, m := range members {
		all = append(all, read(m)...)
	}
	return all
}

func (a *timeAxis) database(members []results.MemberTrace, quota float64) chart {
	sizes := func(m results.MemberTrace) []results.Reading { return m.DBSize }
	lines := append(eachMember(members, sizes), series{
		name: "most in use", class: "faint", readings: together(members, func(m results.MemberTrace) []results.Reading { return m.DBInUse }),
	})
	size := highest(together(members, sizes))
	c := timeChart{title: "Database size", caption: "The quota is not known.", unit: results.Bytes}
	if quota > 0 {
		c.caption = "The quota is " + results.Bytes.Format(quota) + "."
	}
	if quota > 0 && size > 0 {
		c.caption = "The largest file reached " + results.Ratio.Format(size/quota) +
			" of the quota of " + results.Bytes.Format(quota) + "."
		if quota > farOff*size {
			c.log = true
			c.caption += " Log scale."
		}
		whole := []results.Reading{{Start: a.start, End: a.end, Value: quota}}
		lines = append(lines, series{name: "quota", class: "plain dashed", readings: whole})
	}
	return a.plot(c, lines...)
}

const (
	notObserved = "not observed"
	blankLane   = "A blank was not observed."
)

func (a *timeAxis) roles(members []results.MemberTrace) chart {
	c := chart{Title: "Who led, and who was down", Caption: "As each member saw it. " + blankLane, Legend: []key{
		{"follower", "following", true}, {"leader", "leading", true},
		{"no leader", "leaderless", true}, {"down or silent", "down", true},
	}}
	var lanes []lane
	for _, m := range members {
		lanes = append(lanes, lane{m.Name, [][]results.Reading{m.Following, m.Leading, m.Leaderless, m.Down}})
	}
	return a.lanes(c, notObserved, lanes)
}

func faultEpisodes(faults []results.Fault) (episodes []episode) {
	for _, f := range faults {
		e := episode{name: f.Name, title: faultTitle(f)}
		for _, r := range f.Rounds {
			if when := (results.Reading{Start: r.Start, End: r.End}); r.Confirmed {
				e.confirmed = append(e.confirmed, when)
			} else {
				e.unconfirmed = append(e.unconfirmed, when)
			}
		}
		episodes = append(episodes, e)
	}
	return episodes
}
