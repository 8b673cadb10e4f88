package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/checker"
)

const (
	// nearQuota is the share of the quota from which the database is near it.
	nearQuota = 0.8
	// A projection counts up to horizonFactor times the measured time, and horizon at most.
	horizonFactor, horizon = 10, 24 * time.Hour
	// leastFree is the free space from which a defragmentation is worth its stall,
	// unless a quarter of the quota is less.
	leastFree = 16 << 20
)

// alarmed is when any member reported an alarm, and whether the last that any said had it.
func (d *diagnoser) alarmed(alarm string) (first time.Duration, active, ever bool) {
	for _, s := range d.line.statuses {
		if active = slices.Contains(s.Alarms, alarm); active && !ever {
			first, ever = s.time, true
		}
	}
	return first, active, ever
}

// database raises at most one of quota-exceeded, fragmented and quota-approaching. The
// last two are about how the database was left, so a cure during the run clears them.
func (d *diagnoser) database(projection *Projection) {
	quota := d.line.cluster.Quota
	var fullest view
	var near, fragmented []string
	var waste view
	for _, m := range d.members {
		end, seen := m.viewAt(d.watched.end)
		if !seen || m.outside.contains(d.watched.end) {
			continue
		}
		if end.size > fullest.size {
			fullest = end
		}
		if quota > 0 && float64(end.size) >= nearQuota*float64(quota) {
			near = append(near, m.Name)
		}
		needed := m.neededSpace(end)
		if free := end.size - needed; needed > 0 && free > needed && (free >= leastFree || quota > 0 && free >= quota/4) {
			if fragmented = append(fragmented, m.Name); end.size > waste.size {
				waste = end
			}
		}
	}

	soon := projection != nil && projection.QuotaIn != nil &&
		*projection.QuotaIn <= min(horizonFactor*d.watched.length(), horizon).Seconds()
	_, _, alarmed := d.alarmed("NOSPACE")
	switch {
	case alarmed || d.signals.refusedForSpace > 0:
		d.quotaExceeded(fullest)
	case len(fragmented) > 0 && !soon:
		c := d.raise(FindingFragmented)
		c.members = fragmented
		c.summary = fmt.Sprintf("Most of the database file of %s is free space.", c.who())
		c.note("%s of %s is in use", sizeOf(waste.inUse), sizeOf(waste.size))
		if len(near) > 0 {
			c.explains("the file is at %s of the quota", Ratio.Format(float64(fullest.size)/float64(quota)))
		}
		c.remedy = "Defragment one member at a time, the leader last. The quota counts the whole file."
	case len(near) > 0 || soon:
		c := d.raise(FindingQuotaApproaching)
		c.members, c.summary = near, "The database is nearing its quota"
		c.note("It ended at %s of %s, with %s in use", sizeOf(fullest.size), sizeOf(quota), sizeOf(fullest.inUse))
		if soon {
			c.note("It is projected to reach the quota %s after the load", Seconds.Format(*projection.QuotaIn))
		}
		c.remedy = d.blameWorkload(c, soon) + " Then defragment, or else raise the quota."
	}
}

// neededSpace is the most that was in use since the last compaction but one. The space
// that each compaction frees and the load takes again is not wasted.
func (v *health) neededSpace(end view) int64 {
	var compacted []time.Duration
	for i := 1; i < len(v.scrapes) && v.scrapes[i].time <= end.time; i++ {
		if before, after := v.scrapes[i-1].Compactions, v.scrapes[i].Compactions; before != nil && after != nil && *after > *before {
			compacted = append(compacted, v.scrapes[i].time)
		}
	}
	needed := end.inUse
	if n := len(compacted); n >= 2 {
		for _, w := range v.views {
			if compacted[n-2] <= w.time && w.time <= end.time {
				needed = max(needed, w.inUse)
			}
		}
	}
	return needed
}

func (d *diagnoser) quotaExceeded(end view) {
	c := d.raise(FindingQuotaExceeded)
	c.summary = "The database reached its quota"
	if quota := d.line.cluster.Quota; quota > 0 {
		c.summary += " of " + sizeOf(quota)
	}
	first, active, alarmed := d.alarmed("NOSPACE")
	switch {
	case active:
		c.note("The alarm NOSPACE was on from %s to the end", d.moment(first))
	case alarmed:
		c.note("The alarm NOSPACE was on from %s, and was disarmed", d.moment(first))
	}
	if n := d.signals.refusedForSpace; n > 0 {
		c.note("etcd refused %s writes", Count.Format(float64(n)))
	}
	if end.size > 0 {
		c.note("The file ended at %s, with %s in use", sizeOf(end.size), sizeOf(end.inUse))
	}
	for _, m := range d.members {
		if slices.ContainsFunc(m.statuses, func(s status) bool { return slices.Contains(s.Alarms, "NOSPACE") }) {
			c.members = append(c.members, m.Name)
		}
	}
	c.remedy = d.blameWorkload(c, true) + " Writes come back only after a compaction, a defragmentation of each member, and etcdctl alarm disarm."
}

// blameWorkload ends the summary with the workload that holds most, and returns the remedy
// that suits what it holds. Unless growth is what matters, a workload that added little
// to a large database is not named.
func (d *diagnoser) blameWorkload(c *cause, growing bool) string {
	var start, peak int64
	for _, m := range d.members {
		for i, v := range m.views {
			if peak = max(peak, v.inUse); i == 0 {
				start = max(start, v.inUse)
			}
		}
	}
	held := d.signals.storage.peak
	names := slices.SortedFunc(maps.Keys(held), func(a, b string) int {
		return cmp.Or(cmp.Compare(held[b].total(), held[a].total()), cmp.Compare(a, b))
	})
	// Pages and revisions make the file take up to several times the bytes written.
	if len(names) == 0 || names[0] == "" || 8*held.total() < peak-start || !growing && 10*held.total() < peak {
		c.summary += "."
		if len(names) > 0 {
			c.note("This run's workloads held only %s of it", sizeOf(held.total()))
		}
		return "Delete the keys that are not needed, and compact."
	}
	name, most := names[0], held[names[0]]
	c.workloads = []string{name}
	c.note("%s held %s of live data and %s of history, which is %s of what the workloads held",
		name, sizeOf(most.live), sizeOf(most.history), Ratio.Format(float64(most.total())/float64(held.total())))
	if 2*start > peak {
		c.note("%s was in use before the run", sizeOf(start))
	}
	if most.history > most.live {
		c.summary += fmt.Sprintf(", filled by the history of %s.", name)
		return fmt.Sprintf("Compact more often, or have %s rewrite its objects less.", name)
	}
	c.summary += fmt.Sprintf(", filled by the live data of %s.", name)
	return fmt.Sprintf("Delete or cap the objects of %s: no compaction frees live data.", name)
}

func (d *diagnoser) corruptAlarm() {
	first, _, alarmed := d.alarmed("CORRUPT")
	if !alarmed {
		return
	}
	c := d.raise(FindingCorruptAlarm)
	c.summary = "etcd found that its members hold different data."
	c.note("The alarm CORRUPT was on from %s", d.moment(first))
	c.remedy = "etcdctl alarm list names the member. Remove it, add it again with an empty data directory, and disarm the alarm."
}

func (d *diagnoser) damagedData(excused []checker.Violation) {
	if len(excused) == 0 {
		return
	}
	c := d.raise(FindingDamagedData)
	for _, damage := range d.line.damages {
		c.members = append(c.members, damage.Member)
	}
	var told []checker.Property
	for _, v := range excused {
		if !slices.Contains(told, v.Property) {
			told = append(told, v.Property)
			c.note("%s broke: %s", v.Property, strings.TrimSuffix(v.Summary, "."))
		}
	}
	c.summary = "etcd served wrong data from damaged files."
	c.remedy = "Never start a member on damaged or foreign files: remove it, and add it again with an empty data directory. etcd's corruption checks catch some of this."
}

func (d *diagnoser) staleWatchers(count float64) {
	if count == 0 {
		return
	}
	c := d.raise(FindingStaleWatchers)
	c.summary = "The restore left watchers with a stale view."
	c.note("%s of them went on from a revision that the restored cluster had not reached, and were not told to list again", Count.Format(count))
	c.remedy = "Restore with etcdutl's --bump-revision and --mark-compacted, or restart every API server and controller afterwards."
}
