package diagnose

import (
	"fmt"
	"slices"

	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

// An election runs from the old leader's last sign of life to the new one's first.
type election struct {
	timeline.Span
	// loser is empty if only a member's count of leader changes was read.
	loser string
}

func (d *Diagnoser) findElections() []election {
	var all []election
	var last timeline.Status
	for _, s := range d.line.Statuses {
		switch {
		case s.Leader == "":
		case last.Leader == "" || s.Term > last.Term:
			if last.Leader != "" {
				all = append(all, election{timeline.Between(last.Time, s.Time+1), last.Leader})
			}
			last = s
		case s.Term == last.Term && (s.Member == s.Leader || last.Member != last.Leader):
			last = s
		}
	}
	for _, m := range d.members {
		if counted := m.countedElections(); len(d.line.Statuses) == 0 && len(counted) > len(all) {
			all = counted
		}
	}
	return slices.DeleteFunc(all, func(e election) bool { return !d.watched.Overlaps(e.Span) })
}

func (m *member) countedElections() []election {
	// A count that leaps is taken in only as far as it matters.
	const most = 100
	var all []election
	for i := 1; i < len(m.Scrapes); i++ {
		// A new process counts the first leader that it sees.
		if before, after := m.Scrapes[i-1].LeaderChanges, m.Scrapes[i].LeaderChanges; before != nil && after != nil && *before > 0 {
			for range int(min(*after-*before, most)) {
				all = append(all, election{Span: timeline.Between(m.Scrapes[i-1].Time, m.Scrapes[i].Time)})
			}
		}
	}
	return all
}

func (d *Diagnoser) leaderUnstable() {
	unexplained := slices.DeleteFunc(slices.Clone(d.elections), func(e election) bool { return d.stopping("", e.Span) != nil })
	unstable := false
	for i := unstableChanges - 1; i < len(unexplained); i++ {
		unstable = unstable || unexplained[i].End-unexplained[i+1-unstableChanges].End <= unstableWithin
	}
	if !unstable {
		return
	}
	c := d.raise(FindingLeaderUnstable)
	for _, e := range unexplained {
		c.members, c.stops = append(c.members, e.loser), c.stops.With(e.Span)
	}
	c.summary = fmt.Sprintf("The leader changed %s.", timesOf(len(unexplained)))
	c.note("The changes came %s, and neither a slow disk nor a slow network explains them",
		d.during(timeline.Between(c.stops[0].Start, unexplained[len(unexplained)-1].End)))
	c.remedy = "Look in the old leaders' logs for restarts, pauses, lost links and moves of the leadership. Each change restarts the clock of every lease."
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
