package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

func (d *Diagnoser) findElections() []timeline.Election {
	all := d.line.Elections()
	for _, m := range d.members {
		if counted := m.CountedElections(); len(d.line.Statuses) == 0 && len(counted) > len(all) {
			all = counted
		}
	}
	return slices.DeleteFunc(all, func(e timeline.Election) bool { return !d.watched.Overlaps(e.Span) })
}

// The leader is unstable after unstableChanges within unstableWithin.
const unstableChanges, unstableWithin = 3, 15 * time.Minute

func (d *Diagnoser) leaderUnstable() {
	unexplained := slices.DeleteFunc(slices.Clone(d.elections), func(e timeline.Election) bool { return d.stopping("", e.Span) != nil })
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
