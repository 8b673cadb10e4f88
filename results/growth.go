package results

// BytesPerSecond is the unit of growth, which is below zero for shrinking.
const BytesPerSecond Unit = "bytes-per-second"

var databaseMetrics = []Metric{
	ofStatus("db-in-use.max", Bytes, "The most of the database file that was in use"),
	ofStatus("db-growth", BytesPerSecond, "How fast the database file grew, from the first sample to the last"),
	ofStatus("db-in-use.growth", BytesPerSecond, "How fast the part in use grew"),
	ofStatus("fragmentation", Ratio, "The share of the database file that was free at the end"),
	{Name: "start-time", Unit: Seconds, Doc: "How long the members took to serve a preloaded database, their first election included"},
	{Name: "projected.db-size", Unit: Bytes, Doc: "The size at which the database file is projected to level off, or the quota if it reaches that"},
	{Name: "projected.quota-used", Unit: Ratio, Doc: "That size as a share of the quota"},
	{Name: "projected.quota-in", Unit: Seconds, Doc: "The projected time from the end of the load until the quota is reached; absent if it never is"},
}

// reportGrowth sets one member's figures of the database's growth in a window.
func (t *traffic) reportGrowth(m Metrics, o *samples, w window) {
	for s := range samplesIn(o.statuses, w) {
		if s.DBSize > 0 {
			m.raise("db-in-use.max", float64(s.DBInUse))
			m["fragmentation"] = max(1-float64(s.DBInUse)/float64(s.DBSize), 0)
		}
	}
	// What happens between the rounds of a fault is not the fault's.
	var seconds, size, inUse float64
	for i := 1; i < len(o.statuses); i++ {
		if before, after := o.statuses[i-1], o.statuses[i]; w.covers(before.time, after.time) && before.DBSize > 0 && after.DBSize > 0 {
			seconds += (after.time - before.time).Seconds()
			size += float64(after.DBSize - before.DBSize)
			inUse += float64(after.DBInUse - before.DBInUse)
		}
	}
	if seconds > 0 {
		m["db-growth"], m["db-in-use.growth"] = size/seconds, inUse/seconds
	}
}
