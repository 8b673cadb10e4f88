package results

import (
	"math"
	"time"
)

// seenCompactions gives the times between two scrapes in which a member finished a
// compaction. Nothing else tells of those that real API servers ask for.
func (t *timeline) seenCompactions() window {
	var seen []span
	for _, o := range t.samples {
		for i := 1; i < len(o.scrapes); i++ {
			before, after := &o.scrapes[i-1], &o.scrapes[i]
			if _, restarted := o.restart(before, after); !restarted && after.time-before.time < leastScrapeSilence &&
				before.Compactions != nil && after.Compactions != nil && *after.Compactions > *before.Compactions {
				seen = append(seen, span{before.time, after.time})
			}
		}
	}
	return newWindow(seen...)
}

// compacting gives the times at which the use of the database may have been falling,
// and the seconds by which the compactor's ticks run ahead of the load. It reports false
// if real API servers should have compacted, and were not seen to.
func (t *traffic) compacting() (when window, lead float64, known bool) {
	line, interval := t.timeline, t.timeline.cluster.Compaction
	for _, at := range t.volume.compactions {
		when = append(when, span{at, at + compactionTakes})
	}
	if line.controlPlane == nil || interval == 0 {
		return newWindow(when...), 0, true
	}
	// Their clock started a little before they were ready, and its first tick compacts nothing.
	tick, seen := line.controlPlane.Time, line.seenCompactions()
	if len(seen) > 0 {
		last := seen[len(seen)-1]
		tick = last.start + last.length()/2
	} else if line.load.end-tick > 2*interval+leastScrapeSilence {
		return nil, 0, false
	}
	for _, s := range seen {
		when = append(when, s.widened(compactionTakes, time.Second/2))
	}
	lead = math.Mod((line.load.start - tick).Seconds(), interval.Seconds())
	if lead < 0 {
		lead += interval.Seconds()
	}
	return newWindow(when...), lead, true
}
