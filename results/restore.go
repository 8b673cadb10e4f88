package results

import "time"

var backupMetrics = []Metric{
	{Name: "snapshot-size", Unit: Bytes, ByFault: true, NeedsFault: true, Doc: "The size of a snapshot"},
	{Name: "snapshot-keys", Unit: Count, ByFault: true, NeedsFault: true, Doc: "The keys that a snapshot holds"},
	{Name: "writes-lost", Unit: Count, ByFault: true, Doc: "Acknowledged writes that a restore undid; absent without a restore"},
	{Name: "stale-watchers", Unit: Count, ByFault: true, Doc: "Watchers that went on with a wrong view after a restore, and were not told; absent without a restore, and with real API servers"},
}

// reportRestores sets the data lost to the restores in one of t.windows. It includes those of
// the warm-up, since the writes are gone all the same.
func (t *traffic) reportRestores(m Metrics, window int) {
	// A count that leaves out what went through real API servers would flatter.
	var noWatchers, noWrites bool
	for i, r := range t.checked.Restores {
		at := time.Duration(r.Time * float64(time.Second))
		if window == wholeRun || t.timeline.faults[window-1].window().contains(at) {
			m["writes-lost"] += float64(r.WritesLost)
			m["stale-watchers"] += float64(r.StaleWatchers)
			noWatchers, noWrites = noWatchers || r.Partial, noWrites || r.Partial && i > 0
		}
	}
	if noWatchers {
		delete(m, "stale-watchers")
	}
	if noWrites {
		delete(m, "writes-lost")
	}
}

// continueRaft makes terms and indices go on after a restore from the highest before it.
// They start again in the restored cluster's new log, whose leader would then pass for a
// deposed one, and whose members for having fallen behind.
func (t *timeline) continueRaft() {
	for i, restore := range t.restores {
		var term, index uint64
		for _, s := range t.statuses[:indexAfter(t.statuses, restore.Time)] {
			term, index = max(term, s.Term), max(index, s.Committed, s.Applied)
		}
		shift := func(statuses []status) {
			if i+1 < len(t.restores) {
				statuses = statuses[:indexAfter(statuses, t.restores[i+1].Time)]
			}
			for j := indexAfter(statuses, restore.Time); j < len(statuses); j++ {
				s := &statuses[j]
				s.Term, s.Committed, s.Applied = s.Term+term, s.Committed+index, s.Applied+index
			}
		}
		shift(t.statuses)
		for _, o := range t.samples {
			shift(o.statuses)
		}
	}
}
