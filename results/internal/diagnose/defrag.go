package diagnose

import (
	"cmp"
	"fmt"

	"github.com/etcdbench/etcdbench/results/internal/metrics"
	"github.com/etcdbench/etcdbench/results/internal/timeline"
)

func (d *Diagnoser) defragStall() {
	for _, m := range d.members {
		when := m.Defragmenting.Within(d.watched)
		if len(when) == 0 {
			continue
		}
		took, _ := m.Growth(timeline.NewWindow(d.watched.Widened(0, grace)), func(s *timeline.Scrape) *float64 { return s.DefragSeconds })
		held := m.Silent.Touching(when)
		// One that has not ended is not timed yet.
		if took == 0 && when.Length() > timeline.LeastScrapeSilence {
			held = when
		}
		if len(held) == 0 && (took < 1 || len(when) > 1) {
			continue
		}
		c := d.raise(findingDefragStall)
		c.blame(m, when...)
		c.note("%s defragmented for %s", m.Name, metrics.Seconds.Format(max(took, held.Length().Seconds())))
		c.summary = fmt.Sprintf("A defragmentation blocked %s.", c.who())
		c.remedy = "Defragment one member at a time, the leader last, and move its clients away first."
	}
}

func needDefragmentations(d *Diagnoser, m *member) gap {
	return unless(d.scraped(m, func(s *timeline.Scrape) *float64 { return cmp.Or(s.Defragmenting, s.DefragSeconds) }), noMetrics)
}
