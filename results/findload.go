package results

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A queue of longQueue proposals at each of leastScrapes scrapes in a row does not drain.
const longQueue, leastScrapes = 50, 3

// sustained is when a gauge was at a level or above for leastScrapes in a row, with its peak.
func (v *health) sustained(watched span, level float64, read func(*scrape) *float64) (when window, peak float64) {
	count, highest := 0, 0.0
	for i := range v.scrapes {
		value := read(&v.scrapes[i])
		if value == nil || *value < level || !watched.contains(v.scrapes[i].time) {
			count, highest = 0, 0
			continue
		}
		count, highest = count+1, max(highest, *value)
		// A member that is swamped answers fewer scrapes, so the time that three take will do too.
		s := span{v.scrapes[i+1-min(count, leastScrapes)].time, v.scrapes[i].time}
		if count >= leastScrapes || s.length() >= leastScrapeSilence {
			when, peak = append(when, s), max(peak, highest)
		}
	}
	return newWindow(when...), peak
}

// unexplained lists a symptom under each cause that explains a part of it, and returns the rest.
func (d *diagnoser) unexplained(when window, symptom string) window {
	return slices.DeleteFunc(when, func(s span) bool {
		// A cause that came later did not start it.
		c := d.explaining(span{s.start, min(s.end, s.start+grace)})
		if c != nil && c.id != FindingWatchLagging && !slices.Contains(c.symptoms, symptom) {
			c.explains("%s", symptom)
		}
		return c != nil
	})
}

func (d *diagnoser) proposalsPending() {
	var queued window
	for _, m := range d.members {
		when, peak := m.sustained(d.watched, longQueue, func(s *scrape) *float64 { return s.ProposalsPending })
		symptom := fmt.Sprintf("up to %s proposals waited on %s", Count.Format(peak), m.Name)
		if when = d.unexplained(when, symptom); len(when) == 0 {
			continue
		}
		c := d.raise(FindingProposalsPending)
		c.members, queued = append(c.members, m.Name), queued.with(when...)
		c.note("%s %s", asSentence(symptom), d.over(when))
		c.summary = fmt.Sprintf("Writes queue up on %s.", c.who())
		c.remedy = "No disk, link or member is at fault, so etcd gets more writes than it can apply. Lower the rate, give it more CPU, or move events to an etcd of their own."
	}
	if c := d.found(FindingProposalsPending); c != nil {
		c.slows = queued
	}
}

func (d *diagnoser) requestTooLarge() {
	for _, name := range slices.Sorted(maps.Keys(d.signals.oversized)) {
		c, refused := d.raise(FindingRequestTooLarge), d.signals.oversized[name]
		c.workloads = append(c.workloads, name)
		c.note("%s was refused %s, with up to %s: %s", name, timesOf(int(refused.count)), sizeOf(refused.largest), strings.TrimPrefix(refused.message, "etcdserver: "))
		c.summary = fmt.Sprintf("Writes of %s are too large for etcd.", NamesOf(c.workloads...))
		c.remedy = "Trim or split the objects. Raising max-request-bytes (1.5MiB by default) lets them in, but each then holds up the other writes."
	}
}
